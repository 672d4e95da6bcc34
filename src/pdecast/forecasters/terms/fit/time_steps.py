"""Find the time steps of the solver that made the frames, from the error that they left."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.expression import Expression, Field, split
from pdecast.forecasters.terms.fit.candidate import Candidate, best_of
from pdecast.forecasters.terms.fit.develop import Developer
from pdecast.forecasters.terms.fit.refine import Linearised, gauss_newton
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.solve.stepping import METHODS, Stepping

MOST_STEPS = {1: 400, 2: 32, 3: 8, 4: 8}
"""By the method's order. Many more leave too little error to matter."""


def with_stepping(best: Candidate, terms: list[Expression], developer: Developer) -> Candidate:
    """The equation as some solver stepped it, if that is clearly better."""
    plain = developer.stripped(best, terms)
    probe = _Probe(plain, developer)
    found: dict[float, Stepping] = {}
    for left, stepping in filter(None, map(probe.calibrated, _first_guesses(plain))):
        found.setdefault(round(left, 6), stepping)  # Some methods coincide on some equations.
    for _, stepping in sorted(found.items())[:2]:
        new = plain.stepped(stepping)
        rivals = [new, *map(new.moved, developer.other_schemes(new))]
        new = developer.refine(
            best_of(gauss_newton(each, developer.optimizer) for each in rivals), terms
        )
        if new.length and new.finite and not new.exact and stepping.steps > 2:
            again = _Probe(new.stepped(None), developer).calibrated(stepping)
            if again and again[1] != stepping:
                new = gauss_newton(new.stepped(again[1]), developer.optimizer)
        if new.beats(best, margin=1 if best.equation.stepping else 3):
            best = new
        if best.exact:
            break
    return best


def _first_guesses(plain: Candidate) -> Iterator[Stepping]:
    """Each method, with the fewest steps at which it would be stable."""
    stiffness = np.abs(plain.stepper.linear).sum(axis=1).max()
    linear = (split(term) for _, term in plain.equation.summands())
    orders = sorted({len(axes) for u, axes in linear if isinstance(u, Field)})
    # L may hold all the linear terms, all from the diffusion up, or only the highest.
    splits = sorted({*orders[:1], *[order for order in orders if order > 1][:1], *orders[-1:]})
    for name, method in METHODS.items():
        if (steps := max(1, int(np.ceil(stiffness / method.limit)))) <= MOST_STEPS[method.order]:
            lowest = splits if method.limit == np.inf else [0]
            yield from (Stepping(name, steps, stiff_from) for stiff_from in lowest)


class _Probe:
    """Compares a method's error with the part of a residual that no tuning would remove."""

    def __init__(self, smooth: Candidate, developer: Developer) -> None:
        self._smooth, self._linear = smooth, Linearised(smooth)
        # The steps' error may have misled the choice of the scheme in space.
        shifts = [self._shift(smooth.moved(each)) for each in developer.other_schemes(smooth)]
        free = np.nan_to_num(np.vstack([self._linear.effects, *shifts]), posinf=0, neginf=0)
        self._basis = np.linalg.qr(free.T)[0]
        self._left = self._beyond_tuning(self._linear.residual)

    def calibrated(self, stepping: Stepping) -> tuple[float, Stepping] | None:
        """The share of the residual that it leaves, with the number of steps that leaves least.

        None if it leaves much. The error falls as a power of the number, which gives the next try.
        """
        order, tried = METHODS[stepping.method].order, dict[Stepping, float]()
        while stepping not in tried and len(tried) < 4 and stepping.steps <= MOST_STEPS[order]:
            error = self._beyond_tuning(self._shift(self._smooth.stepped(stepping)))
            tried[stepping] = float(np.linalg.norm(self._left + error) / np.linalg.norm(self._left))
            factor = -(error @ self._left) / (error @ error)
            if not factor * np.linalg.norm(error) > 0.7 * np.linalg.norm(self._left):
                if tried[stepping] < 10:
                    break
                factor = 3.0**-order  # Steps far too long say nothing of shorter ones.
            stepping = replace(
                stepping, steps=max(1, round(stepping.steps / factor ** (1 / order)))
            )
        close = [(left, each) for each, left in tried.items() if left < 0.75]
        return min(close, key=lambda pair: pair[0], default=None)

    def _shift(self, other: Candidate) -> Vector:
        return self._linear.rows(other.residuals)[0] - self._linear.residual

    def _beyond_tuning(self, rows: Vector) -> Vector:
        return rows - self._basis @ (self._basis.T @ rows)
