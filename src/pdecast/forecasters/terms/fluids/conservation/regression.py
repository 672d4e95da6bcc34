"""The weak form of q_t + ∇·flux = source, and the choice of the fluxes and sources in it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from pdecast.forecasters.terms.expression import ONE, Derivative, Expression, Values
from pdecast.forecasters.terms.fit.regression import without_illegal
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance, Coefficient
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.weak import Waves, Windows, grid_error, misfit
from pdecast.forecasters.terms.frames import NormalisedFrames

type Rows = Float[np.ndarray, "window test"]

ZERO = 0 * ONE
MOST_KEPT = 2**19
"""Values of a field over all its frames."""
FAINT = 2.5
"""A viscosity that does less than so many times the grid's error is put down to the grid."""
PENALTY = 5
"""Times the settings' own, since a shock's width leaves errors that many terms could imitate."""


@dataclass(frozen=True)
class Candidate:
    """A term of one field's balance, or of each component's of a vector."""

    fluxes: tuple[tuple[Expression | None, ...], ...] = ()
    """For each field, along each axis."""
    sources: tuple[Expression | None, ...] = ()
    complexity: float = 1.5
    positive: bool = False
    """Whether its coefficient must be, as a viscosity's."""
    faint: bool = False


class Chosen(NamedTuple):
    terms: list[tuple[float, Candidate]]
    residual: float
    """What they leave, as a share of the change."""


class WeakBalance(Values):
    """Expressions on all the frames, tested against windows in time and waves in space."""

    def __init__(
        self, data: NormalisedFrames, toolkit: Toolkit, most_waves: int | None = None
    ) -> None:
        coordinates = np.ix_(*(axis.points for axis in data.grid.axes))
        super().__init__(data.values.swapaxes(0, 1), coordinates, data.grid.static)
        self.data, self.toolkit, self.axes = data, toolkit, range(len(data.grid.axes))
        self.length = min(axis.spacing for axis in data.grid.axes)
        self.coefficients: list[float] = []
        self._faint: dict[int, bool] = {}
        self._waves, self._windows = Waves(data, most_waves), Windows.over(len(data.values))
        self._rows: dict[tuple[Expression, tuple[int, ...]], Rows] = {}
        self._last: tuple[Expression | None, np.ndarray] = None, np.zeros(0)
        """A rate and its integrals over time, as the next test is often of the same rate."""

    def __call__(self, expression: Expression) -> Any:
        """On large frames nothing is kept, as a gas has dozens of slopes."""
        is_small = self.fields[0].size <= MOST_KEPT
        return super().__call__(expression) if is_small else expression.evaluate(self)

    def derivative(self, node: Derivative) -> Any:
        """Of fourth order, and local, so that a shock spoils only its neighbours."""
        (index,) = node.axes
        axis = self.data.grid.axes[index]
        weights = np.array([1, -8, 0, 8, -1]) * self.length / (12 * axis.spacing)
        mode = "wrap" if axis.periodic else "nearest"
        return ndimage.correlate1d(self.cells(node.argument), weights, 1 + index, mode=mode)

    def written_by_user(self) -> Iterator[Candidate]:
        """For one field: a pointwise term as a source, or its derivative as a flux."""
        for term in self.toolkit.terms(self.data):
            inner, axes = (term.argument, term.axes) if isinstance(term, Derivative) else (term, ())
            nodes = (inner, *inner.nodes)
            if not axes and all(
                len(n.axes) == 1 and n.inputs for n in nodes if isinstance(n, Derivative)
            ):
                yield Candidate(sources=(term,), complexity=1)
            elif len(axes) == 1 and term.inputs:  # type: ignore[attr-defined]
                yield Candidate(
                    (tuple(inner if (a,) == axes else None for a in self.axes),), complexity=1
                )

    def change(self, density: Expression, axes: tuple[int, ...] = ()) -> Rows:
        return self._tested(np.tensordot(self._windows.change, self.cells(density), 1), axes)

    def integral(self, rate: Expression | None, axes: tuple[int, ...] = ()) -> Rows:
        """Of a rate's derivative along the axes."""
        if rate is None:
            return 0 * self.integral(ZERO)
        if (rows := self._rows.get((rate, axes))) is None:
            if rate != self._last[0]:
                self._last = rate, np.tensordot(self._windows.integral, self.cells(rate), 1)
            rows = self._rows[rate, axes] = self._tested(self._last[1], axes)
        return rows

    def outflow(self, flux: Sequence[Expression | None], axes: tuple[int, ...] = ()) -> Rows:
        return sum(self.integral(each, (*axes, a)) for a, each in enumerate(flux))  # type: ignore[return-value]

    def column(self, term: Candidate, field: int = 0, axes: tuple[int, ...] = ()) -> Rows:
        """What the term adds to the change of one of its fields."""
        gain = self.integral(term.sources[field] if term.sources else None, axes)
        return gain - self.outflow(term.fluxes[field], axes) if term.fluxes else gain

    def choose(
        self, terms: list[Candidate], columns: list[Rows], target: Rows, change: Rows
    ) -> Chosen:
        matrix = np.nan_to_num(
            np.stack([each.ravel() for each in columns], axis=1), posinf=0, neginf=0
        )
        size = np.linalg.norm(change) + 1e-300
        # One more row, which no term touches, holds what the grid itself gets wrong.
        matrix = np.vstack([matrix, 0 * matrix[:1]])
        floor = size * grid_error(self.data, self.data.moving.tolist())
        goal = np.append(target, floor)
        positive = np.array([term.positive for term in terms])
        penalties = (
            PENALTY * self.data.settings.penalty * np.array([term.complexity for term in terms])
        )
        found = without_illegal(
            self.toolkit.optimizer, matrix, goal, penalties, lambda c: positive & (c < 0)
        )
        residual = float(np.linalg.norm(goal - matrix @ found) / size)
        faint = positive & (found * np.linalg.norm(matrix, axis=0) < FAINT * floor)
        used = np.flatnonzero(found)
        return Chosen(
            [(found[i], replace(terms[i], faint=True) if faint[i] else terms[i]) for i in used],
            residual,
        )

    def law(self, balance: Balance, momentum: Components = ()) -> ConservationLaw:
        """With the coefficients so far."""
        faint = tuple(index for index in range(len(self.coefficients)) if self._faint[index])
        coefficients = np.array(self.coefficients)
        return ConservationLaw(
            self.data.scaling, coefficients, balance, self.length, momentum, faint=faint
        )

    def coefficient(self, value: float, faint: bool = False) -> Coefficient:
        self._faint[len(self.coefficients)] = faint
        self.coefficients.append(value)
        return Coefficient(len(self.coefficients) - 1)

    def added_up(
        self, chosen: Chosen, count: int = 1
    ) -> tuple[list[list[Expression]], list[Expression]]:
        """The flux along each axis and the source, for each of `count` fields."""
        fluxes, sources = [[ZERO for _ in self.axes] for _ in range(count)], [ZERO] * count
        for value, term in chosen.terms:
            factor = self.coefficient(value, term.faint)
            for sums, parts in [*zip(fluxes, term.fluxes, strict=False), (sources, term.sources)]:
                for index, part in enumerate(parts):
                    if part is not None:
                        sums[index] += factor * part
        return fluxes, sources

    def _tested(self, cells: np.ndarray, axes: tuple[int, ...]) -> Rows:
        return self._waves(cells, axes) * self.length ** len(axes)


def best_exponent(
    columns: Callable[[float], list[Rows]], target: Rows, low: float, high: float
) -> float:
    """The one whose columns come closest to the target, to three decimals."""
    from scipy.optimize import minimize_scalar

    def missed(exponent: float) -> float:
        return misfit(np.stack(columns(float(exponent))), target)[0]

    return round(float(minimize_scalar(missed, bounds=(low, high), options={"xatol": 2e-4}).x), 3)
