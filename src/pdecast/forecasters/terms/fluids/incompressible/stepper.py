"""Time steps of a flow's equation by ETDRK4, on a given number of modes."""

from collections import defaultdict
from functools import lru_cache, partial
from math import ceil, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from pdecast.forecasters.terms.expression import Field, split
from pdecast.forecasters.terms.fluids.equation import State
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.galerkin import AtQuadrature, Galerkin
from pdecast.forecasters.terms.fluids.incompressible.library import (
    Advection,
    Summand,
    Upwinding,
    fields_in,
)
from pdecast.forecasters.terms.fluids.incompressible.rates import Rates
from pdecast.forecasters.terms.solve.integrators import ETDRK4

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation

EULER_LIMIT = 1.6
"""The fastest damping times the step. The method is stable up to 2."""


class Stepper:
    def __init__(self, equation: "FlowEquation", galerkin: Galerkin) -> None:
        self.galerkin, self.box, self._equation = galerkin, galerkin.box, equation

        # The stiff terms are each field's own derivatives, which are diagonal in its modes.
        self._steady: list[Summand] = []
        """Beside that diagonal they give only what the walls add, which is as steady as a force."""
        self._explicit: list[Summand] = []
        self._upwinding: list[Summand] = []
        linear: dict[int, Any] = dict.fromkeys(galerkin.spaces, 0 * self.box.plain.laplacian)
        for weight, field, term in equation.summands():
            space, (u, axes) = galerkin.spaces[field], split(term)
            if u == Field(field) and space.is_diagonal(axes):
                linear[field] = linear[field] + weight * space.symbol(axes) * space.free
                self._steady += [(weight, field, term)] if self.box.walls else []
            elif isinstance(term, Upwinding):
                self._upwinding.append((weight, field, term))
            else:
                (self._explicit if fields_in(term) else self._steady).append((weight, field, term))
        self._linear = galerkin.stacked(linear)
        self._rates, self._damping = (
            Rates(galerkin, each, equation.precision) for each in (self._explicit, self._upwinding)
        )
        fields = len(galerkin.spaces) + len(self._upwinding)
        dense = 1 + sum(self.box.modes[axis] for axis in self.box.walls) / 200
        self.work = fields * (2e-4 + 7e-8 * dense * prod(self.box.shape))
        """Of one step. Between walls a transform is a product of matrices."""
        self._step = lru_cache(maxsize=1)(partial(ETDRK4, self._linear[:, None]))

    def __call__(self, state: State, span: float, count: int) -> State | None:
        """After `count` steps, or None if they blow up."""
        step, modes = self._step(span / count), state[None]
        rest, bound = partial(self._rest, self.forcing(state)), 1e6 * (1 + _square(state))
        dampings = ceil(span / count * self._fastest_damping(state) / EULER_LIMIT)
        for _ in range(count):
            modes = step(modes, rest, 0)
            # Upwinding belongs to the grid, so Euler's steps will do, at a quarter of the work.
            for _ in range(dampings):
                modes += span / count / dampings * self._damped(modes[0])
            if not _square(modes) < bound:
                return None
        return self._without_divergence(modes[0], span / count)

    def forcing(self, state: State) -> State:
        """The part of the rate that never changes."""
        galerkin = self.galerkin
        rates = AtQuadrature(galerkin, galerkin.by_field(state)).rates(
            self._steady, galerkin.spaces
        )
        if self.box.walls:
            return galerkin.stacked(rates) - self._linear * state
        return galerkin.stacked(galerkin.projected(rates))

    def turning(self, state: State) -> float:
        """Radians per frame, of the finest mode in the fastest place."""
        count = max(self.galerkin.spaces) + 1
        carried: dict[Components, np.ndarray] = defaultdict(lambda: np.zeros((count, count)))
        for weight, field, term in self._explicit:
            if isinstance(term, Advection):
                carried[term.carrier][field, term.carried] += weight
        speeds = {u: np.abs(np.linalg.eigvals(matrix)).max() for u, matrix in carried.items()}
        return self._fastest(
            state, speeds, [b.turning * b.wavenumbers for b in self.box.plain.bases]
        )

    def _fastest_damping(self, state: State) -> float:
        strengths: dict[Components, float] = defaultdict(float)
        for weight, _, term in self._upwinding:
            assert isinstance(term, Upwinding)
            strengths[term.carrier] = max(strengths[term.carrier], weight)
        pairs = zip(self.box.plain.bases, self.box.grid.axes, strict=True)
        return self._fastest(state, strengths, [a.spacing**3 * b.wavenumbers**4 for b, a in pairs])

    def _fastest(
        self, state: State, weights: dict[Components, float], factors: list[np.ndarray]
    ) -> float:
        """The largest sum of the carriers' components, each times its axis's factor."""
        values = AtQuadrature(self.galerkin, self.galerkin.by_field(state))
        rates = sum(
            weight * factor * np.abs(values.fields[u])
            for carrier, weight in weights.items()
            for u, factor in zip(carrier, np.ix_(*factors), strict=True)
        )
        return float(np.nan_to_num(np.max(rates), nan=1e9))

    def _damped(self, state: State) -> State:
        rates = self._damping(self.galerkin.by_field(state))
        return self.galerkin.stacked(self.galerkin.projected(rates) if self.box.walls else rates)

    def _rest(self, forcing: State, modes: np.ndarray, time: float) -> np.ndarray:
        """The rate, less its diagonal part. Between walls the pressure answers that part too."""
        galerkin = self.galerkin
        rate = galerkin.stacked(self._rates(galerkin.by_field(modes[0])))
        if self.box.walls:
            whole = (self._linear * modes[0] + forcing + rate).astype(rate.dtype, copy=False)
            return (forcing + rate - self._gradient_part(whole))[None]
        return (forcing + rate)[None]

    def _gradient_part(self, state: State) -> State:
        galerkin = self.galerkin
        return state - galerkin.stacked(galerkin.projected(galerkin.by_field(state)))

    def _without_divergence(self, state: State, step: float) -> State:
        """Steps leave a little between walls, in the shape of a gradient that viscosity smoothed.

        That shape is taken off. The plain projection would leave a layer at the wall, which grows.
        """
        if not self.box.walls:
            return state - self._gradient_part(state)
        from scipy.sparse.linalg import LinearOperator, cg

        kind = np.result_type(self._equation.precision, 1j if self.box.fourier else 1.0)
        sharpening: np.ndarray = (1 + step * np.abs(self._linear)).astype(self._equation.precision)

        def operator(factor: np.ndarray) -> LinearOperator:
            def apply(modes: np.ndarray) -> np.ndarray:
                return self._gradient_part(factor * modes.reshape(state.shape)).ravel()

            return LinearOperator((state.size, state.size), apply, dtype=kind)

        gradient = cg(
            operator(1 / sharpening),
            self._gradient_part(state).ravel().astype(kind),
            M=operator(sharpening),
            rtol=1e-4,
            atol=1e-10 * np.linalg.norm(state),
            maxiter=40,
        )[0]
        state = state - gradient.reshape(state.shape) / sharpening
        return state - self._gradient_part(state)


def _square(modes: np.ndarray) -> float:
    return float(np.vdot(modes, modes).real)
