"""What the equations of fluids have in common, and how a solver of one is used."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.equation import PDE
from pdecast.forecasters.terms.frames import Units, resample
from pdecast.forecasters.terms.notation import Written
from pdecast.trajectories.grid import Grid

type Frame = Float[np.ndarray, "field *space"]
"""In the equation's units, with any hidden fields after the stored ones."""
type State = np.ndarray
"""A solver's own form of a frame, with detail that is too fine for the frame's grid."""


class Solver(ABC):
    work: float = 0.0
    """Rough seconds so far: counted, not timed, so no forecast depends on a machine's load."""
    conservative: bool = False
    """Whether its frames keep totals and signs, so that nothing may be added to them."""

    @abstractmethod
    def start(self, frame: Frame) -> State: ...

    @abstractmethod
    def advance(self, state: State, span: float = 1.0) -> State | None:
        """The state `span` frames later, or None if the solution breaks down."""

    @abstractmethod
    def observe(self, state: State) -> Frame: ...

    @abstractmethod
    def corrected(self, state: State, seen: Frame, wanted: Frame) -> State:
        """The state that is observed as `wanted` in place of `seen`, and keeps its fine detail."""

    def coarser(self) -> "Solver | None":
        """The same on fewer cells of its own, if it has more than the frames."""
        return None


@dataclass(frozen=True, eq=False)
class FluidEquation(PDE):
    units: Units
    """Its `moving` fields are the stored ones. Hidden ones follow."""
    coefficients: Float[np.ndarray, " coefficient"]

    @abstractmethod
    def solver(self) -> Solver: ...

    @abstractmethod
    def written(self) -> Written:
        """In the file's names and units."""

    @abstractmethod
    def completed(self, stored: Frame, rate: Frame | None) -> Frame:
        """Add the hidden fields. Some take the stored ones' change per frame."""

    @property
    def needs_a_rate(self) -> bool:
        """Whether `completed` does."""
        return False

    def within(self, errors: Float[np.ndarray, " field"]) -> Self:
        """With a solver that may save work, as long as it adds little to these errors per frame."""
        return self

    def sampled_otherwise(self) -> Self | None:
        """With means over cells in place of point values or the reverse, if it tells them apart."""
        return None

    @property
    def stored(self) -> Units:
        """The units without the hidden fields."""
        units, count = self.units, len(self.units.moving)
        fields = units.grid.fields[: len(units.grid.fields) - len(units.kept) + count]
        kept, shift, scale = (each[:count] for each in (units.kept, units.shift, units.scale))
        return Units(replace(units.grid, fields=fields), kept, shift, scale, units.moving)

    @property
    def grid(self) -> Grid:
        return self.stored.grid

    def regridded(self, grid: Grid) -> Self:
        """On other points in the same box."""
        old = self.stored.grid
        if (old.fields, old.periodic) != (grid.fields, grid.periodic):
            raise PdecastError("the grid must have the equation's fields and kinds of axis")
        for before, after in zip(old.axes, grid.axes, strict=True):
            ends = np.abs(before.points[[0, -1]] - after.points[[0, -1]])
            if ends.max() > max(before.spacing, after.spacing):
                raise PdecastError(f"the axis {after.name} does not end at the equation's boundary")
        static = {name: resample(each, old.axes, grid.axes) for name, each in old.static.items()}
        grid = replace(self.units.grid, axes=grid.axes, static=static | grid.static)
        return replace(self, units=replace(self.units, grid=grid))

    def check(self) -> None:
        frame = np.ones((len(self.units.kept), *self.units.grid.shape))
        solver = self.solver()
        solver.advance(solver.start(frame), span=1e-9)
