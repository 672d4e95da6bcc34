"""Choose the terms for one vector or scalar of a flow, with a source where the frames show one."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from pdecast.forecasters.terms.expression import Expression, Field, complexity
from pdecast.forecasters.terms.fit.regression import Vector, without_illegal
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.galerkin import (
    AtQuadrature,
    FlowState,
    History,
)
from pdecast.forecasters.terms.fluids.incompressible.library import Advection, FlowTerms, Term
from pdecast.forecasters.terms.fluids.incompressible.structure import Reading
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.weak import Windows

type Rows = Float[np.ndarray, "time test *column"]

MOST_TESTS, FEWEST_TESTS = 450, 12
SMOOTHINGS = 4
PENALTY = 3
"""Times the settings' own, since whole terms are few and each should count."""
NEGLIGIBLE = 1e-5
BATCH = 2**16
"""So many modes are worked on at once, which the cache holds."""


@dataclass(frozen=True, eq=False)
class Selection:
    """The terms of one vector's or scalar's equation."""

    fields: Components
    terms: list[Term]
    coefficients: Vector
    residual: float
    """The share of the change, in weak form, that they do not give."""
    profiles: dict[str, Float[np.ndarray, "*space"]] = field(default_factory=dict)
    """Static fields that were estimated along with them."""


class Weighted(NamedTuple):
    coefficients: Vector
    """For each of the regression's terms, mostly zero."""
    weights: Float[np.ndarray, " test"]
    residual: float


class Regression:
    """The weak form of some `fields`' equation. Its test functions are their strongest modes.

    A vector's have no divergence, so the pressure drops out.
    """

    def __init__(
        self, reading: Reading, history: History, fields: Components, toolkit: Toolkit
    ) -> None:
        self.data, structure = reading
        self.galerkin, self.states = history
        self.fields, self.toolkit = fields, toolkit
        library = FlowTerms(self.data.grid, structure.vectors, structure.scalars)
        absent = {Field(f) for f in structure.diagnostics}
        more = [t for t in toolkit.terms(self.data) if absent.isdisjoint((t, *t.nodes))]
        self.terms = [*library.of(fields), *(((f, term),) for f in fields for term in more)]
        self._viscous = [self.terms.index(term) for term in library.viscous(fields)]
        self._penalties = (
            PENALTY
            * self.data.settings.penalty
            * np.array([_complexity(term[0][1]) for term in self.terms])
        )

        widest = max(axis.spacing for axis in self.data.grid.axes)
        spaces = {f: self.galerkin.spaces[f] for f in fields}
        self._smoothers = {f: s.free / (1 - widest**2 * s.laplacian) for f, s in spaces.items()}
        self._tests = [self._strongest(field) for field in fields]
        self.values: Rows = np.stack([self.rows(state) for state in self.states])

    @cached_property
    def features(self) -> Rows:
        rows = []
        for state in self.states:
            values = AtQuadrature(self.galerkin, state)
            rows.append(np.stack([self._feature(values, term) for term in self.terms], axis=-1))
        return np.nan_to_num(np.stack(rows), posinf=0, neginf=0)

    def smoothed(self, state: FlowState) -> FlowState:
        """Between walls, without the errors that derivatives have at a wall."""
        for _ in range(SMOOTHINGS if self.galerkin.box.walls else 0):
            state = self.galerkin.projected({f: state[f] * s for f, s in self._smoothers.items()})
        return state

    def rows(self, state: FlowState) -> Float[np.ndarray, "... test"]:
        state = self.smoothed(state)
        picked = [
            state[f].reshape(*state[f].shape[: -self.galerkin.box.rank], -1)[..., at]
            for f, at in zip(self.fields, self._tests, strict=True)
        ]
        tests = np.concatenate(picked, axis=-1)
        return np.concatenate([tests.real, tests.imag], -1) if np.iscomplexobj(tests) else tests

    def test_functions(self) -> Iterator[Float[np.ndarray, "test field *point"]]:
        """A few at a time: the weights on a force that give the `rows` of its projection."""
        galerkin, like = self.galerkin, self.states[0][self.fields[0]]
        places = np.concatenate([n * like.size + at for n, at in enumerate(self._tests)])
        batches = np.array_split(places, len(places) * like.size // BATCH + 1)
        for unit, batch in product((1, 1j) if np.iscomplexobj(like) else (1,), batches):
            modes = np.zeros((len(batch), len(self.fields), *like.shape), like.dtype)
            modes.reshape(len(batch), -1)[np.arange(len(batch)), batch] = unit
            free = {f: galerkin.spaces[f].free * modes[:, n] for n, f in enumerate(self.fields)}
            smooth = self.smoothed(galerkin.projected(free))
            yield np.stack([galerkin.spaces[f].adjoint(smooth[f]) for f in self.fields], axis=1)

    def windowed(self, windows: Windows) -> tuple[Rows, Rows]:
        """The features, and the change that they should add up to."""
        return np.tensordot(windows.integral, self.features, 1), windows.change @ self.values

    def solve(self, features: Rows, change: Rows) -> Weighted:
        """Iteratively reweighted: modes that are too fast or too fine for the frames count less."""
        order = min(6, len(self.values) // 2)
        squares = np.diff(self.values, order, axis=0) ** 2 + 1e-60
        for _ in range(3):
            by_test = squares.mean(axis=0)
            weights = (by_test + np.median(by_test[by_test > 1e-20 * by_test.max()])) ** -0.5
            columns = (features * weights[:, None]).reshape(change.size, -1)
            coefficients = self.select(columns, (change * weights).ravel())
            squares = (change - features @ coefficients) ** 2 + 1e-60
        residual = np.sqrt(np.sum(squares * weights**2) / np.sum((change * weights) ** 2 + 1e-60))
        return Weighted(coefficients, weights, float(residual))

    def select(self, columns: Float[np.ndarray, "row term"], target: Vector) -> Vector:
        """A viscosity that would make the finest modes grow is struck from the candidates."""
        second, fourth = self._viscous

        def illegal(found: Vector) -> np.ndarray:
            struck = np.zeros(len(found), bool)
            struck[[second, fourth]] = found[second] < 0 and not found[fourth], found[fourth] > 0
            return struck

        found = without_illegal(self.toolkit.optimizer, columns, target, self._penalties, illegal)
        effects = np.abs(found) * np.linalg.norm(columns, axis=0)
        return found * (effects > NEGLIGIBLE * np.linalg.norm(target))

    def selection(self, fit: Weighted) -> Selection:
        used = np.flatnonzero(fit.coefficients)
        return Selection(
            self.fields, [self.terms[i] for i in used], fit.coefficients[used], fit.residual
        )

    def _feature(self, values: AtQuadrature, term: Term) -> Float[np.ndarray, " test"]:
        """Zero, not rounding, for a gradient or for a term with none of the tested modes."""
        rate = values.rates([(1, *part) for part in term], self.fields)
        rows = self.rows(self.galerkin.projected(rate))
        return rows * (
            np.abs(rows).max() > 1e-7 * max(np.abs(each).max() for each in rate.values())
        )

    def _strongest(self, field: int) -> Int[np.ndarray, " test"]:
        free = self._smoothers[field] ** 2 if self.galerkin.box.walls else 1
        steps = zip(self.states, self.states[1:], strict=False)
        power = free * reduce(np.add, (np.abs(a[field] - b[field]) ** 2 for a, b in steps))
        noise = 2 * len(self.states) * self.data.noise[field] ** 2 / self.data.values[0, 0].size
        count = np.clip(
            np.sum(power > max(10 * noise, 1e-12 * power.max())), FEWEST_TESTS, MOST_TESTS
        )
        return np.argsort(-power, axis=None)[:count]


def _complexity(expression: Expression) -> float:
    return 1.0 if isinstance(expression, Advection) else complexity(expression)
