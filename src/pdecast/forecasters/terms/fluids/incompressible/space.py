"""A field's modes on a box, and the Leray projection of a vector's."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Inexact
from scipy import linalg

from pdecast.forecasters.terms.discretisation.base import Axes
from pdecast.forecasters.terms.fluids.incompressible.bases import (
    DEALIASED,
    DEGREE,
    Fourier,
    Splines,
    multiply,
    shared_splines,
)
from pdecast.forecasters.terms.fluids.incompressible.walls import Conditions, WallCondition, Walls
from pdecast.trajectories.grid import Grid

type Modes = Inexact[np.ndarray, "... *mode"]
type Cells = Float[np.ndarray, "... *space"]
type AtPoints = Float[np.ndarray, "... *point"]


class Box:
    """The bases that all of a flow's fields share, with so many `modes` along each axis."""

    def __init__(
        self, grid: Grid, walls: Walls, modes: Sequence[int], paddings: Sequence[float] = ()
    ) -> None:
        paddings = paddings or [DEALIASED] * len(modes)
        self.grid, self.walls, self.modes, self.rank = grid, walls, modes, len(modes)
        cyclic = [axis for axis in range(self.rank) if axis not in walls]
        self.fourier = {
            a: Fourier(grid.axes[a], modes[a], a - self.rank, a == cyclic[-1], paddings[a])
            for a in cyclic
        }
        self.plain = Space(self, {})
        """For values that have no known boundary conditions."""
        self.shape = tuple(len(basis.points) for basis in self.plain.bases)
        self.coordinates = np.ix_(*(basis.points for basis in self.plain.bases))

    def splines(self, axis: int, degree: int, fixed: tuple[bool, ...]) -> Splines:
        cells = tuple(self.grid.axes[axis].points.tolist())
        return shared_splines(cells, self.walls[axis], self.modes[axis], degree, fixed)

    @cached_property
    def static(self) -> dict[str, AtPoints]:
        plain = self.plain
        return {name: plain.to_points(plain.from_cells(v)) for name, v in self.grid.static.items()}

    def resized(self, modes: Modes) -> Modes:
        """From a box with more or fewer waves along its periodic axes."""
        for fourier in self.fourier.values():
            modes = fourier.resized(modes)
        return modes

    def inverse_laplacian(self, cells: Cells) -> Cells:
        """The solution that is zero at the walls, or else has no mean."""
        space = Space(self, dict.fromkeys(self.walls, (WallCondition(True),) * 2))
        tested = space.tested(self.plain.to_points(self.plain.from_cells(cells)))
        return space.to_cells(tested * space.inverse_laplacian)

    def mean(self, cells: Cells) -> float:
        modes = self.plain.from_cells(cells)
        modes.flat[1:] = 0
        return float(self.plain.to_cells(modes).flat[0])

    def derivative(self, cells: Cells, axis: int) -> Cells:
        return self.plain.to_cells(self.plain.from_cells(cells), (axis,))


class Space:
    """One field's modes. It may be the component of a vector along the axis `across`."""

    def __init__(self, box: Box, conditions: Conditions, across: int | None = None) -> None:
        self.rank, self._fourier = box.rank, box.fourier
        self._ends = {axis: conditions.get(axis, (WallCondition(),) * 2) for axis in box.walls}
        self._splines = {
            axis: box.splines(axis, DEGREE + (axis == across), tuple(end.fixed for end in ends))
            for axis, ends in self._ends.items()
        }
        self.bases: list[Any] = [(box.fourier | self._splines)[axis] for axis in range(box.rank)]
        self.free: Bool[np.ndarray, "*mode"] = _outer([basis.free for basis in self.bases])

    def from_cells(self, cells: Cells, homogeneous: bool = False) -> Modes:
        """A difference of two states obeys the `homogeneous` conditions."""
        for axis, ends in self._ends.items():
            widths = [(int(index == axis - self.rank),) * 2 for index in range(-cells.ndim, 0)]
            values = [0 if homogeneous else end.value or 0 for end in ends]
            cells = np.pad(cells, widths, constant_values=values)
        for axis, ends in self._ends.items():
            known = tuple(end.fixed if homogeneous else end.value is not None for end in ends)
            cells = multiply(self._splines[axis].from_cells(known), cells, axis - self.rank)
        return self._analysed(cells)

    def to_cells(self, modes: Modes, axes: Axes = ()) -> Cells:
        values = self._synthesised(modes, axes, on_cells=True)
        for axis, splines in self._splines.items():
            values = multiply(splines.at_cells(axes.count(axis)), values, axis - self.rank)
        return values

    def to_points(self, modes: Modes, axes: Axes = ()) -> AtPoints:
        values = self._synthesised(modes, axes, on_cells=False)
        for axis, splines in self._splines.items():
            values = multiply(splines.at_points(axes.count(axis)), values, axis - self.rank)
        return values

    def tested(self, values: AtPoints, axes: Axes = ()) -> Modes:
        """The modes of a derivative of the values. Between walls it is taken by parts."""
        for axis, splines in self._splines.items():
            values = multiply(splines.tests(axes.count(axis)), values, axis - self.rank)
        return self.along_periodic(self._analysed(values), axes)

    def adjoint(self, modes: Modes) -> AtPoints:
        """The weights on any values that give the real inner product of these modes with theirs."""
        for fourier in self._fourier.values():
            modes = fourier.adjoint(modes)
        for axis, splines in self._splines.items():
            modes = multiply(splines.tests(0).T, modes, axis - self.rank)
        return modes

    def along_periodic(self, modes: Modes, axes: Axes) -> Modes:
        """Differentiate along those of the axes that are periodic."""
        for axis in self._fourier.keys() & axes:
            modes = multiply(self._fourier[axis].symbol(axes.count(axis)), modes, axis - self.rank)
        return modes

    def is_diagonal(self, axes: Axes) -> bool:
        return not any(axes.count(axis) % 2 for axis in self._splines)

    def differentiated(self, modes: Modes, axes: Axes) -> Modes:
        """For a derivative that `is_diagonal`."""
        for axis, splines in self._splines.items():
            for _ in range(axes.count(axis) // 2):
                modes = multiply(splines.second, modes, axis - self.rank)
        if len(axes) == 2 and axes[0] in self._splines:
            return modes + self._inflows[axes[0]]
        return self.along_periodic(modes, axes)

    @cached_property
    def _inflows(self) -> dict[int, Modes]:
        """What the slopes at each axis's walls add to the second derivative along it."""
        uniform = [basis.uniform for basis in self.bases]
        return {
            a: _outer(
                [*uniform[:a], each.inflow([end.slope for end in self._ends[a]]), *uniform[a + 1 :]]
            )
            for a, each in self._splines.items()
        }

    @cached_property
    def laplacian(self) -> Float[np.ndarray, "*mode"]:
        return np.sum([self.symbol((axis, axis)) for axis in range(self.rank)], axis=0)

    @cached_property
    def inverse_laplacian(self) -> Float[np.ndarray, "*mode"]:
        return 1 / np.where(self.free & (self.laplacian < 0), self.laplacian, np.inf)

    def symbol(self, axes: Axes) -> Modes:
        return _outer([basis.symbol(axes.count(axis)) for axis, basis in enumerate(self.bases)])

    def _analysed(self, values: np.ndarray) -> Modes:
        for fourier in reversed(self._fourier.values()):
            values = fourier.analyse(values)
        return values

    def _synthesised(self, modes: Modes, axes: Axes, on_cells: bool) -> np.ndarray:
        modes = self.along_periodic(modes, axes)
        for fourier in self._fourier.values():
            modes = fourier.synthesise(modes, on_cells)
        return modes


class Leray:
    """The nearest vector without divergence, by fast diagonalisation of the pressure's equation."""

    def __init__(self, box: Box, components: Sequence[Space]) -> None:
        self._plain, self._components, self._rank = box.plain, components, box.rank
        self._slopes, self._values, self._shapes = {}, {}, {}
        """By axis: from a component to its part of the divergence, and on to the pressure."""
        stiff, heavy = [], []
        for axis, across in enumerate(component.bases for component in components):
            if axis in box.fourier:
                self._slopes[axis] = across[axis].symbol(1)
                stiff.append(np.abs(self._slopes[axis]) ** 2)
                heavy.append(np.ones(len(stiff[-1])))
                continue
            along, plain = components[axis - 1].bases[axis], box.plain.bases[axis]
            slope, value = plain.inner(across[axis], 0, 1)[:-1], plain.inner(along, 0, 0)[:-1]
            free = slope * across[axis].free, value * along.free
            stiffness, mass = (each @ each.T for each in free)
            unit = len(mass) / np.trace(stiffness)
            shares, shapes = linalg.eigh(unit * stiffness, unit * stiffness + mass)
            self._slopes[axis], self._values[axis] = shapes.T @ slope, shapes.T @ value
            self._shapes[axis] = np.pad(shapes, [(0, 1), (0, 0)])
            stiff.append(np.where(shares > 1e-11, shares / unit, 0))
            heavy.append(np.where(shares < 1 - 1e-11, 1 - shares, 0))
        poisson = sum(_outer([*heavy[:a], stiff[a], *heavy[a + 1 :]]) for a in range(box.rank))
        self._inverse = 1 / np.where(poisson > 0, poisson, np.inf)

    def __call__(self, vector: Sequence[Modes]) -> list[Modes]:
        multiplier, projected = self._multiplier(vector), []
        for axis, (space, modes) in enumerate(zip(self._components, vector, strict=True)):
            push = multiplier
            for other, factors in self._factors(axis):
                push = multiply(factors.conj().T, push, other - self._rank)
            projected.append(modes - (push * space.free if self._values else push))
        return projected

    def pressure(self, force: Sequence[Modes]) -> Cells:
        """Its gradient is what the projection takes from the force."""
        modes = -self._multiplier(force)
        for axis, shapes in self._shapes.items():
            modes = multiply(shapes, modes, axis - self._rank)
        return self._plain.to_cells(modes)

    def _factors(self, axis: int) -> list[tuple[int, np.ndarray]]:
        return list((self._values | {axis: self._slopes[axis]}).items())

    def _multiplier(self, vector: Sequence[Modes]) -> Modes:
        divergence: Any = 0
        for axis, modes in enumerate(vector):
            for other, factors in self._factors(axis):
                modes = multiply(factors, modes, other - self._rank)
            divergence = divergence + modes
        return divergence * self._inverse.astype(divergence.real.dtype, copy=False)


def _outer(factors: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(np.multiply.outer, factors)
