"""Integrate a flow's equation by ETDRK4, with more modes than its frames have cells."""

from collections import defaultdict
from functools import cache, partial
from math import ceil, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from pdecast.forecasters.terms.expression import Derivative, Field
from pdecast.forecasters.terms.fluids.equation import Frame, Solver, State
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.galerkin import (
    AtQuadrature,
    FlowState,
    Galerkin,
)
from pdecast.forecasters.terms.fluids.incompressible.library import Advection, Upwinding
from pdecast.forecasters.terms.fluids.incompressible.space import Cells
from pdecast.forecasters.terms.fluids.incompressible.structure import CURL, Diagnostic
from pdecast.forecasters.terms.solve.integrators import ETDRK4

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation

REFINEMENT = {2: 4 / 3, 3: 1}
COURANT = 2.5
"""Radians by which the finest mode may turn in a step. The method is stable up to 2.8."""
FEWEST_SUBSTEPS, MOST_SUBSTEPS = 4, 2000


class FlowSolver(Solver):
    def __init__(self, equation: "FlowEquation") -> None:
        self.equation, self.structure, grid = equation, equation.structure, equation.units.grid
        modes = self.structure.modes(grid, REFINEMENT[len(grid.axes)])
        self.galerkin = galerkin = Galerkin(self.structure, grid, modes)
        self.box, self.fields = galerkin.box, list(galerkin.spaces)

        # The stiff terms are each field's own derivatives, which are diagonal in its modes.
        self._stiff, self._explicit = [], []
        linear: dict[int, Any] = dict.fromkeys(self.fields, 0 * self.box.plain.laplacian)
        for weight, field, term in equation.summands():
            space = galerkin.spaces[field]
            u, axes = (term.argument, term.axes) if type(term) is Derivative else (term, ())
            if u == Field(field) and space.is_diagonal(axes):
                linear[field] = linear[field] + weight * space.symbol(axes) * space.free
                self._stiff.append((weight, field, term))
            else:
                self._explicit.append((weight, field, term))
        self._linear = np.stack(list(linear.values()))
        self._step = cache(partial(ETDRK4, self._linear[:, None]))

    def start(self, frame: Frame) -> State:
        return self._stacked(self.galerkin.state(frame))

    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        return state + self._stacked(self.galerkin.state(wanted - seen, homogeneous=True))

    def advance(self, state: State, span: float = 1.0) -> State | None:
        substeps = ceil(span * max(FEWEST_SUBSTEPS, self._turning(state) / COURANT))
        for count in (substeps, 3 * substeps) if substeps < MOST_SUBSTEPS else ():
            self.work += count * len(self.fields) * (2e-4 + 7e-8 * prod(self.box.shape))
            step, modes = self._step(span / count), state[None]
            for _ in range(count):
                modes = step(modes, self._rest, 0)
                if not np.abs(modes).max() < 1e3 * (1 + np.abs(state).max()):
                    break
            else:
                return self._without_divergence(modes[0], span / count)
        return None

    def observe(self, state: State) -> Frame:
        modes = self.by_field(state)
        frame = np.empty((len(self.equation.units.kept), *self.box.grid.shape))
        for field, space in self.galerkin.spaces.items():
            frame[field] = space.to_cells(modes[field])
        for field, diagnostic in self.structure.diagnostics.items():
            frame[field] = self.diagnosed(diagnostic, modes, frame) + diagnostic.offset
        return frame

    def diagnosed(self, diagnostic: Diagnostic, modes: FlowState, frame: Frame) -> Cells:
        """Without its offset."""
        vector, spaces = diagnostic.vector, self.galerkin.spaces
        if diagnostic.kind == "pressure":
            values = diagnostic.factor * self.pressure(vector, modes)
            for weight, each in zip(diagnostic.energies, self.structure.vectors, strict=False):
                values += weight * np.sum(frame[list(each)] ** 2, axis=0)
            anchor = diagnostic.anchor
            return values - (self.box.mean(values) if anchor is None else values.flat[anchor])
        a, b = CURL[len(vector)][diagnostic.component]
        u, v = vector[a], vector[b]
        values = spaces[v].to_cells(modes[v], (a,)) - spaces[u].to_cells(modes[u], (b,))
        if diagnostic.kind == "stream":
            values = self.box.inverse_laplacian(values)
        return diagnostic.factor * values

    def pressure(self, vector: Components, modes: FlowState) -> Cells:
        own = [each for each in self._stiff + self._explicit if each[1] in vector]
        force = AtQuadrature(self.galerkin, modes).rates(own, vector)
        return self.galerkin.projections[vector].pressure(list(force.values()))

    def _rest(self, modes: np.ndarray, time: float) -> np.ndarray:
        """The rate, less its diagonal part. Between walls the pressure answers that part too."""
        galerkin, state, summands = self.galerkin, self.by_field(modes[0]), self._explicit
        if self.box.walls:
            summands = summands + self._stiff
        rate = galerkin.projected(AtQuadrature(galerkin, state).rates(summands, self.fields))
        if self.box.walls:
            return (self._stacked(rate) - self._linear * self._stacked(state))[None]
        return self._stacked(rate)[None]

    def _projected(self, state: State) -> State:
        return self._stacked(self.galerkin.projected(self.by_field(state)))

    def _without_divergence(self, state: State, step: float) -> State:
        """Steps leave a little between walls, in the shape of a gradient that viscosity smoothed.

        That shape is taken off. The plain projection would leave a layer at the wall, which grows.
        """
        if not self.box.walls:
            return self._projected(state)
        from scipy.sparse.linalg import LinearOperator, cg

        def gradient_part(modes: State) -> np.ndarray:
            return (modes - self._projected(modes)).ravel()

        def operator(factor: np.ndarray) -> LinearOperator:
            shape, size = state.shape, state.size
            return LinearOperator(
                (size, size), lambda y: gradient_part(factor * y.reshape(shape)), dtype=state.dtype
            )

        sharpening = 1 + step * np.abs(self._linear)
        tiny = 1e-10 * np.linalg.norm(state)
        gradient = cg(
            operator(1 / sharpening),
            gradient_part(state),
            M=operator(sharpening),
            rtol=1e-4,
            atol=tiny,
            maxiter=40,
        )[0]
        return self._projected(state - gradient.reshape(state.shape) / sharpening)

    def _turning(self, state: State) -> float:
        """Radians per frame, of the finest mode in the fastest place."""
        values, count = AtQuadrature(self.galerkin, self.by_field(state)), max(self.fields) + 1
        carried: dict[Components, np.ndarray] = defaultdict(lambda: np.zeros((count, count)))
        damping = 0.0
        for weight, field, term in self._explicit:
            if isinstance(term, Advection):
                carried[term.carrier][field, term.carried] += weight
            elif isinstance(term, Upwinding):
                damping = max(damping, weight * (np.pi * REFINEMENT[self.box.rank]) ** 3)
        finest = np.ix_(*(basis.wavenumbers for basis in self.box.plain.bases))
        turning = sum(
            np.hypot(np.abs(np.linalg.eigvals(matrix)).max(), damping)
            * k
            * np.abs(values.fields[u])
            for carrier, matrix in carried.items()
            for u, k in zip(carrier, finest, strict=True)
        )
        return float(np.nan_to_num(np.max(turning), nan=1e9))

    def by_field(self, state: State) -> FlowState:
        return dict(zip(self.fields, state, strict=True))

    def _stacked(self, state: FlowState) -> State:
        return np.stack([state[field] for field in self.fields])
