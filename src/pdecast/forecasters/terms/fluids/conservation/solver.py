"""Finite volumes on a finer grid than the frames', and the way between the two."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from pdecast.forecasters.terms.fluids.conservation.continuity import flux_for
from pdecast.forecasters.terms.fluids.conservation.formulas import Formula
from pdecast.forecasters.terms.fluids.conservation.kernels import ROUNDING
from pdecast.forecasters.terms.fluids.conservation.mesh import Cells, Mesh, blocks
from pdecast.forecasters.terms.fluids.conservation.stepper import Stepper
from pdecast.forecasters.terms.fluids.equation import Frame, Solver, State

if TYPE_CHECKING:
    from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw

RUNS = 5
"""A fit runs a law about so many times over, so its work counts as often against the budget."""
OBSERVER_GAIN = 0.3
"""The share of a missed change in density that is put down to a hidden momentum's error."""


class FiniteVolumes(Solver):
    conservative = True

    def __init__(self, law: "ConservationLaw") -> None:
        self.law, grid = law, law.units.grid
        self.rank, self.factor = len(grid.axes), law.factor
        self._coarse = Mesh(grid.shape, grid.periodic, law.walls, law.momentum)
        self._stepper = Stepper(law, self._coarse, self.factor)
        self._formulas = self._stepper.kernels.formulas

    def coarser(self) -> Solver | None:
        # An odd factor keeps a fine cell at each coarse one's centre.
        law = replace(self.law, refinement=self.factor // 2 | 1)
        return FiniteVolumes(law) if self.factor > 1 else None

    def start(self, frame: Frame) -> State:
        means = self._of(self._formulas.to_conserved, frame)
        state = self._admissible(self._refined(means), means)
        return self._matched(state, means) if self.law.on_points else state

    def observe(self, state: State) -> Frame:
        return self.fields_of(self.sampled(state))

    def fields_of(self, conserved: Cells) -> Frame:
        frame = self._of(self._formulas.to_fields, conserved)
        return np.where((frame < 0) & (frame > -ROUNDING), 0, frame)

    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        if self.law.hidden:
            wanted, units = wanted.copy(), self.law.units
            push = (
                flux_for((wanted - seen)[:1], units.grid, self.law.walls)[0] / units.grid.interval
            )
            wanted[1:] = seen[1:] + OBSERVER_GAIN * push * units.scale[0] / units.scale[1]
        return self._matched(state, self._of(self._formulas.to_conserved, wanted))

    def advance(self, state: State, span: float = 1.0) -> State | None:
        self._stepper.work = 0.0
        new = self._stepper.advance(state, span)
        self.work += RUNS * self._stepper.work
        return new

    def _of(self, formula: Formula, cells: Cells) -> Cells:
        return np.stack(formula(self.law.coefficients, cells))

    def _refined(self, cells: Cells) -> State:
        return self._coarse.refined(cells.astype(self._stepper.dtype), self.factor)

    def sampled(self, state: State) -> Cells:
        """The conserved fields on the frames' cells."""
        within, places = blocks(state, self.factor), [*np.ndindex(*[self.factor] * self.rank)]
        places = [places[len(places) // 2]] if self.law.on_points else places
        return np.mean([within[:, *place] for place in places], axis=0, dtype=np.float64)

    def _matched(self, state: State, wanted: Cells) -> State:
        return self._admissible(state + self._refined(wanted - self.sampled(state)), wanted)

    def _admissible(self, state: State, means: Cells) -> State:
        """Flatten each coarse cell that holds a troubled fine one."""
        if (troubled := self._stepper.troubled(state)).any():
            flat = blocks(troubled, self.factor).any(axis=tuple(range(1 + self.rank)))
            blocks(state, self.factor)[..., flat] = means[:, *[None] * self.rank, flat]
        return state
