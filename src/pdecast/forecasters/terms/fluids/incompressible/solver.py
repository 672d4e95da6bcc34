"""Integrate a flow's equation, with no more modes and steps than its tolerance needs."""

from functools import cached_property, lru_cache, partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float
from scipy import fft

from pdecast.forecasters.terms.fluids.equation import Frame, Solver, State
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.bases import DEALIASED
from pdecast.forecasters.terms.fluids.incompressible.galerkin import (
    AtQuadrature,
    FlowState,
    Galerkin,
)
from pdecast.forecasters.terms.fluids.incompressible.library import fields_in
from pdecast.forecasters.terms.fluids.incompressible.space import Cells
from pdecast.forecasters.terms.fluids.incompressible.stepper import Stepper
from pdecast.forecasters.terms.fluids.incompressible.structure import CURL, Diagnostic

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation

REFINEMENT = {2: 4 / 3, 3: 1}
"""The most modes along an axis, for each of the frames' cells."""
MARGIN, FEWEST_WAVES = 1.15, 16
"""A step takes so many times the waves that the state needs, as it may grow finer."""
PADDING = 2.4
"""Points for each wave, if the finest are below the tolerances. What they alias is fainter."""
COURANT = 2.8
"""Radians by which the finest mode may turn in a step. The method is stable up to 2.83."""
USUAL_SUBSTEPS, MOST_SUBSTEPS = 4, 2000


class FlowSolver(Solver):
    def __init__(self, equation: "FlowEquation") -> None:
        self.equation, self.structure, grid = equation, equation.structure, equation.units.grid
        modes = self.structure.modes(grid, REFINEMENT[len(grid.axes)])
        self.galerkin = Galerkin(self.structure, grid, modes)
        self.box = self.galerkin.box
        self._stepper = lru_cache(maxsize=1)(partial(_stepper, equation, self.galerkin))

    def start(self, frame: Frame) -> State:
        return self.galerkin.stacked(self.galerkin.state(frame))

    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        return state + self.galerkin.stacked(self.galerkin.state(wanted - seen, homogeneous=True))

    def advance(self, state: State, span: float = 1.0) -> State | None:
        modes, most = self.modes_for(state), tuple(self.box.modes)
        while True:
            stepper = self._stepper(modes)
            new = self._stepped(stepper, stepper.box.resized(state), span)
            if new is None or modes == most:
                return new
            new = self.box.resized(new)
            if np.all(np.less_equal(self.modes_for(new, spare=False), modes)):
                return new
            modes = tuple(np.maximum(modes, self.modes_for(new)).tolist())

    def observe(self, state: State) -> Frame:
        modes = self.galerkin.by_field(state)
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
        own = [each for each in self.equation.summands() if each[1] in vector]
        force = AtQuadrature(self.galerkin, modes).rates(own, vector)
        return self.galerkin.projections[vector].pressure(list(force.values()))

    def fewest_substeps(self, state: State, share: float = 1) -> int:
        """That give what the usual number does, to within a `share` of the tolerances."""
        stepper = self._stepper(self.modes_for(state))
        state, tolerances = stepper.box.resized(state), self._tolerances(state)
        count = max(USUAL_SUBSTEPS // 2, ceil(stepper.turning(state) / COURANT))
        if count >= USUAL_SUBSTEPS:
            return USUAL_SUBSTEPS
        new, usual = (stepper(state, 1, each) for each in (count, USUAL_SUBSTEPS))
        if new is None or usual is None or np.linalg.norm((new - usual) / tolerances) > share:
            return USUAL_SUBSTEPS
        return count

    def _tolerances(self, state: State) -> Float[np.ndarray, "field *ones"]:
        """They shrink for a vector or scalar that is weaker than the one that was fitted."""
        modes, tolerances = self.galerkin.by_field(state), np.array(self.equation.tolerances)
        for group in self.structure.groups:
            size = np.sqrt(sum(np.vdot(modes[field], modes[field]).real for field in group))
            tolerances[list(group)] *= np.clip(size, 1e-30, 1)
        return self.equation.units.per_field(tolerances[list(modes)])

    def modes_for(self, state: State, spare: bool = True) -> tuple[int, ...]:
        """Along each axis. A periodic one leaves out the waves that are below the tolerances."""
        modes = list(self.box.modes)
        if not (self.box.fourier and self.equation.tolerances and self.equation.is_only_advected):
            return tuple(modes)
        tolerances = self._tolerances(state)
        power = (state.real**2 + state.imag**2 + self._forcing) / tolerances**2
        faint, strong = power.sum(axis=0), np.sum(power * tolerances, axis=0)
        for axis, basis in self.box.fourier.items():
            # Products of strong waves count too, though the state may not hold them yet.
            needed = basis.highest_in(faint)
            waves = max(ceil((MARGIN if spare else 1.03) * needed), 2 * basis.highest_in(strong))
            if spare:  # Up to all that their quadrature points can take.
                points = fft.next_fast_len(ceil(PADDING * max(waves, FEWEST_WAVES)) + 1, real=True)
                waves = max(waves, min(int((points - 1) / PADDING), basis.highest - 1))
            modes[axis] = min(modes[axis], 2 * waves + 1)
        return tuple(modes)

    @cached_property
    def _forcing(self) -> np.ndarray:
        """The squares of what a frame's steady forces add to each mode."""
        state = self.galerkin.by_field(self.start(np.zeros_like(self.equation.units.valid, float)))
        forces = (each for each in self.equation.summands() if not fields_in(each[2]))
        rates = AtQuadrature(self.galerkin, state).rates(forces, state)
        return np.abs(self.galerkin.stacked(rates)) ** 2

    def _stepped(self, stepper: Stepper, state: State, span: float) -> State | None:
        per_frame = max(self.equation.substeps, stepper.turning(state) / COURANT)
        for safety in (1, 3) if span * per_frame < MOST_SUBSTEPS else ():
            self.work += safety * span * per_frame * stepper.work
            if (new := stepper(state, span, safety * ceil(span * per_frame))) is not None:
                return new
        return None


def _stepper(equation: "FlowEquation", whole: Galerkin, modes: tuple[int, ...]) -> Stepper:
    if modes == tuple(whole.box.modes):
        return Stepper(equation, whole)
    paddings = np.where(np.less(modes, whole.box.modes), PADDING, DEALIASED).tolist()
    return Stepper(equation, Galerkin(equation.structure, whole.box.grid, modes, paddings))
