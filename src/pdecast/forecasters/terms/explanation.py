"""The fitted equation and the verdict on it, for people to read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from pdecast.forecasters.terms.equation import PDE, FittedEquation
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.fluids.equation import FluidEquation
from pdecast.forecasters.terms.notation import Written, as_text, in_physical_units, written
from pdecast.forecasters.terms.verdict.judgement import LEAST_UNCERTAIN, Judgement

type Equations = dict[str, dict[str, float]]
type Verdict = Literal["identified", "approximate", "none"]

MOST_ALTERNATIVES = 3
CANCELLED = 0.01
"""Parts have cancelled if their sum is less than this share of them."""


@dataclass(frozen=True)
class Explanation:
    equations: Equations
    """For each field that changes, its terms' coefficients. Empty if no equation fits."""
    unexplained: float
    """The error in predicting each frame from those before, over the change between frames."""
    time_order: int = 1
    """2 if the equations give second time derivatives, as for a wave."""
    noise: float = 0.0
    """The part of `unexplained` that noise in the frames accounts for."""
    between_fronts: bool = False
    """Whether fronts too sharp for the grid were left out, of `unexplained` as well."""
    equation: PDE | None = field(default=None, compare=False, repr=False)
    """The same as a value, to save or to solve."""
    without_equation: tuple[str, ...] = ()
    """The fields that change by no equation found. The others' equations take them as given."""
    estimated: tuple[str, ...] = ()
    """The sources and coefficients that were not stored. They are in the equation's grid."""
    constraints: tuple[str, ...] = ()
    """Equations with no time derivative that the fields obey, such as u_x + v_y = 0."""
    one_riemann_problem: bool = False
    """Whether the frames hold only the waves from one jump, which many laws would give."""
    uncertainty: Equations = field(default_factory=dict)
    """Of each coefficient. If the terms are right, the true one is within about three of these."""
    alternatives: list[Equations] = field(default_factory=list)
    """Other equations that fit as well or better, of the same order in time."""
    doubts: tuple[str, ...] = ()
    """The tests that the equation failed, in words."""
    between_ends: bool = False
    """Whether no boundary conditions were found for it, so that `unexplained` omits the ends."""
    frames_used: int = 0

    @classmethod
    def of(cls, judgement: Judgement, unexplained: float, noise: float = 0.0) -> Self:
        equation = judgement.equation
        equations, constraints, estimated, _ = written_out(equation)
        missed = max(unexplained - noise, noise / 30, LEAST_UNCERTAIN)
        equations, uncertainty = _with_uncertainty(
            equation, equations, judgement.uncertainty, missed
        )
        others: list[Equations] = []
        for each in judgement.alternatives:
            if len(others) < MOST_ALTERNATIVES:
                other = written_out(each).equations
                if isinstance(each, FittedEquation):
                    shares = np.full(len(each.coefficients), min(10 * missed, CANCELLED / 10))
                    other = _with_uncertainty(each, other, shares, missed)[0]
                others += [] if _names(other) in map(_names, [equations, *others]) else [other]
        return cls(
            equations,
            unexplained,
            equation.discretisation.time_order if isinstance(equation, FittedEquation) else 1,
            noise,
            equation=equation,
            estimated=estimated or judgement.estimated,
            constraints=constraints,
            uncertainty=uncertainty,
            alternatives=others,
            doubts=tuple(judgement.doubts),
        )

    @property
    def verdict(self) -> Verdict:
        """`identified` if the terms are stable and enough, and no others fit as well."""
        if not self.equations:
            return "none"
        return "approximate" if self._reasons else "identified"

    @property
    def _reasons(self) -> list[str]:
        further = {
            "many laws fit one Riemann problem": self.one_riemann_problem,
            "a profile that is free in each cell can hide other terms": self.estimated,
            "some fields have no equation": self.without_equation,
        }
        reasons = [*(reason for reason, applies in further.items() if applies), *self.doubts]
        return reasons or (["other terms fit as well"] if self.alternatives else [])

    def __str__(self) -> str:
        return "\n".join(
            [*self._lines(self.equations, self.uncertainty), *self.constraints, *self.remarks()]
        )

    def remarks(self) -> list[str]:
        """All that is printed below the equations."""
        share = _share(self.unexplained)
        if not self.equations:
            if not self.unexplained:
                return ["No equation fits: nothing changes in these frames."]
            cause = (
                "; ".join(self.doubts) or f"the best one leaves {share} of the change unexplained"
            )
            return [f"No equation fits: {cause}."]
        lines = [
            f"No equation fits {name}, so it is taken as given." for name in self.without_equation
        ]
        if self.estimated:
            lines.append(f"Estimated from the frames, in each cell: {', '.join(self.estimated)}.")
        if isinstance(self.equation, FittedEquation) and self.equation.stepping:
            lines.append(f"The frames follow {self.equation.stepping}.")
        remark = f"; noise alone would leave {_share(self.noise)}" if self.noise else ""
        if self.between_fronts:
            remark = ", away from fronts that are too sharp for the grid"
        if self.between_ends:
            remark = ", away from the ends, whose conditions were not found"
        lines.append(f"This leaves {share} of the change unexplained{remark}.")
        if shares := [
            size / abs(self.equations[name][term])
            for name, terms in self.uncertainty.items()
            for term, size in terms.items()
        ]:
            spread = _percent(max(shares))
            lines.append(f"From {self.frames_used} frames, its coefficients are good to {spread}.")
        why = "; ".join(self._reasons) or "its terms are stable, and no others fit as well"
        lines.append(f"The equation is {self.verdict}: {why}.")
        for other in self.alternatives:
            differing = {k: v for k, v in other.items() if v != self.equations.get(k)}
            # Their last digits are not known, so they get three.
            digits = {k: {t: abs(c) / 300 for t, c in v.items()} for k, v in differing.items()}
            lines.append(f"Or: {'; '.join(self._lines(differing, digits))}")
        return lines

    def _lines(self, equations: Equations, uncertainty: Equations) -> list[str]:
        return [
            f"{name}_{'t' * self.time_order} = {as_text(terms, uncertainty.get(name))}"
            for name, terms in equations.items()
        ]


def written_out(equation: PDE) -> Written:
    if isinstance(equation, FluidEquation):
        return equation.written()
    assert isinstance(equation, FittedEquation)
    return written(equation)


def _names(equations: Equations) -> list[set[str]]:
    return [set(terms) for terms in equations.values()]


def _with_uncertainty(
    equation: PDE, equations: Equations, shares: Vector, missed: float
) -> tuple[Equations, Equations]:
    """The terms as they are written, and their uncertainties, given each coefficient's as a share.

    A term may hold several coefficients, and is left out if these cancel. One that holds none,
    such as a pressure's, is as uncertain as the share of the change that is `missed`.
    """
    parts = list(_parts(equation, equations))
    kept: Equations = {name: {} for name in equations}
    uncertainty: Equations = {name: {} for name in equations}
    for index, (name, terms) in enumerate(equations.items()):
        for term, value in terms.items():
            sizes = np.abs([part[index].get(term, 0.0) for part in parts])
            spread = float(sizes @ shares) or missed * abs(value)
            if abs(value) > min(3 * spread, CANCELLED * sizes.sum()):
                kept[name][term], uncertainty[name][term] = value, spread
    return kept, uncertainty


def _parts(equation: Any, equations: Equations) -> Iterator[list[dict[str, float]]]:
    """What each coefficient adds to the terms of each equation."""
    for alone in np.diag(equation.coefficients):
        if isinstance(equation, FittedEquation):
            yield [*in_physical_units(equation.with_coefficients(alone)).values()]
        else:
            moved = replace(equation, coefficients=equation.coefficients + 1e-3 * alone)
            pairs = zip(written_out(moved).equations.values(), equations.values(), strict=True)
            yield [{t: 1e3 * (new.get(t, c) - c) for t, c in old.items()} for new, old in pairs]


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 1, fractional=False, trim='-')}%"


def _share(share: float) -> str:
    if share > 0.995:
        return "all"
    return f"{100 * share:.2g}%" if share > 1e-4 else f"{share:.0e}"
