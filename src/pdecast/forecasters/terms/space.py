"""The grid as a place to do calculus: one scheme, and each field's edges."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, reduce
from operator import mul

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy import fft

from pdecast.forecasters.terms.axes import BoundedAxis, PeriodicAxis, along
from pdecast.forecasters.terms.closure import Scheme
from pdecast.forecasters.terms.edges import Edge, edge_readings
from pdecast.forecasters.terms.record import Record, copy_cells, nearest_valid
from pdecast.forecasters.terms.stencils import Points
from pdecast.trajectories.grid import Axis, Grid

type State = Float[np.ndarray, "batch field *space"]
type Modes = Complex[np.ndarray, "batch field *mode"]
type Cells = Float[np.ndarray, "batch *space"]
type Orders = tuple[int, ...]
type Edges = Mapping[tuple[int, int, int], Edge]
"""The edge for each field, bounded axis and side: 0 is low and 1 is high."""

SHORTEST_AXIS = 5
LONGEST_POLYNOMIAL_AXIS = 400
"""Beyond this many points, one-sided stencils gain little and their modes are slow to find."""


def long_axes(grid: Grid) -> list[int]:
    """The axes with enough points to differentiate along."""
    return [index for index, count in enumerate(grid.shape) if count >= SHORTEST_AXIS]


def bounded_axes(grid: Grid) -> list[int]:
    return [index for index in long_axes(grid) if not grid.periodic[index]]


def schemes_for(grid: Grid, hidden: bool) -> list[Scheme]:
    walls = [grid.axes[axis] for axis in bounded_axes(grid)]
    if not walls:
        return ["spectral", "second order"]
    long = max(len(wall.points) for wall in walls) > LONGEST_POLYNOMIAL_AXIS
    if not long and not all(map(_is_even, walls)):
        return ["spectral", "mirrored", "second order"]
    # On even points, one-sided stencils make a wave grow at the walls, so they come last.
    return (
        ["mirrored", "second order"] if long or hidden else ["mirrored", "second order", "spectral"]
    )


def read_edges(record: Record) -> dict[str, Edges]:
    """Each of `edge_readings`, applied to every end of every field."""
    readings: dict[str, dict] = defaultdict(dict)
    for axis in bounded_axes(record.grid):
        depths = _depths(record.grid.axes[axis])
        for field, noise in enumerate(record.noise):
            frames = np.moveaxis(record.values[:, field], 1 + axis, -1)
            for side, inward in enumerate((frames, frames[..., ::-1])):
                for name, edge in edge_readings(inward, depths[side], noise).items():
                    readings[name][field, axis, side] = edge
    return {"likeliest": {}, **readings}


class Space:
    """With `hidden`, the state holds each moving field's velocity after the record's fields."""

    def __init__(self, record: Record, scheme: Scheme, edges: Edges, hidden: bool = False) -> None:
        self.record, self.scheme, self.edges, self.hidden = record, scheme, edges, hidden
        self.grid, self.rank = record.grid, len(record.grid.axes)
        self.observed = len(record.kept)
        self.origins = [*range(self.observed), *record.moving * hidden]
        """The record's field that each of the state's fields is, or is the velocity of."""
        self.bounded = bounded_axes(self.grid)
        self.cyclic = [axis - self.rank for axis in range(self.rank) if axis not in self.bounded]
        self.axes = [
            [self._axis(field, axis) for axis in range(self.rank)]
            for field in range(len(self.origins))
        ]
        self._share_modes()

    def _axis(self, field: int, index: int) -> PeriodicAxis | BoundedAxis:
        axis = self.grid.axes[index]
        if index not in self.bounded:
            spacing = axis.spacing if len(axis.points) > 1 else 1.0
            return PeriodicAxis(len(axis.points), spacing, index - self.rank, self.scheme)
        low, high = (self.edges[self.origins[field], index, side] for side in (0, 1))
        edges = (low, high) if field < self.observed else (low.of_velocity(), high.of_velocity())
        return BoundedAxis(_depths(axis)[0], edges, index - self.rank, self.scheme)

    def _share_modes(self) -> None:
        """Fields with like edges share their modes, so that linear terms can couple them."""
        self._walls = [[a for a in axes if isinstance(a, BoundedAxis)] for axes in self.axes]
        forms = [[axis.closure for axis in walls] for walls in self._walls]
        self.basis = [forms.index(form) for form in forms]

    def derivative(self, state: State, fields: tuple[int, ...], orders: Orders) -> Cells:
        """A derivative of the product of `fields`."""
        steps = [(index, order) for index, order in enumerate(orders) if order]
        factors = [state[:, field] for field in fields]
        if steps and self.record.masked:
            # With masked cells copying their neighbours on this axis, nothing diffuses into them.
            factors = [copy_cells(state, self._donors[steps[0][0]][field]) for field in fields]
        axes = self.axes[fields[0]]
        if steps and isinstance(first := axes[steps[0][0]], BoundedAxis):
            index, order = steps.pop(0)
            walls = [self._walls[field][self.bounded.index(index)] for field in fields]
            extended = (wall.extend(u, True) for wall, u in zip(walls, factors, strict=True))
            factors = [first.differentiate_extended(reduce(mul, extended), order)]
        result = reduce(mul, factors)
        for index, order in steps:
            result = axes[index].differentiate(result, order)
        return result

    def potential(self, values: Cells, orders: Orders) -> Cells:
        """A derivative of the inverse Laplacian, on a periodic grid."""
        modes = fft.rfftn(values, axes=self.cyclic) * self._inverse_laplacian
        return fft.irfftn(modes * self.symbol(0, orders), self.grid.shape, self.cyclic)

    def symbol(self, field: int, orders: Orders) -> Complex[np.ndarray, "*mode"]:
        """The factor by which a derivative multiplies each of the field's modes."""
        axes = self.axes[self.basis[field]]
        symbols = [axis.symbol(order) for axis, order in zip(axes, orders, strict=True)]
        if self.cyclic:
            symbols[self.cyclic[-1]] = symbols[self.cyclic[-1]][: self._halved]
        return reduce(np.multiply.outer, symbols)

    def wavenumber(self, field: int) -> Float[np.ndarray, "*mode"]:
        curvatures = (self.symbol(field, tuple(2 * row)) for row in np.eye(self.rank, dtype=int))
        return np.sqrt(np.abs(sum(curvatures)))

    def to_modes(self, state: State) -> Modes:
        state = self._change_basis(state, to_modes=True)
        return fft.rfftn(state, axes=self.cyclic, norm="ortho") if self.cyclic else state

    def to_cells(self, modes: Modes) -> State:
        if self.cyclic:
            counts = [self.grid.shape[axis] for axis in self.cyclic]
            modes = fft.irfftn(modes, counts, self.cyclic, norm="ortho")
        return self._change_basis(modes.real, to_modes=False)

    def constrain(self, state: State, times: Float[np.ndarray, " batch"], order: int) -> State:
        """Impose pinned edges and the mask, in place, on a state (`order` 0) or its rate (1)."""
        for field, end, edge in self._pins:
            state[:, field][end] = edge.at(times, order)
        return copy_cells(state, self._donors[None]) if self.record.masked else state

    def _change_basis(self, state: State, to_modes: bool) -> State:
        if not self.bounded:
            return state
        result = np.empty_like(state)
        for field in range(state.shape[1]):
            values = state[:, field]
            for wall in self._walls[self.basis[field]]:
                modes = wall.closure.modes
                values = along(
                    modes.to_modes if to_modes else modes.to_cells, values, wall.position
                )
            result[:, field] = values
        return result

    @cached_property
    def _pins(self) -> list[tuple[int, tuple, Edge]]:
        def pins() -> Iterator[tuple[int, tuple, Edge]]:
            for field, walls in enumerate(self._walls):
                for wall in walls:
                    for end, edge in zip((0, -1), wall.edges, strict=True):
                        if edge.pinned:
                            yield field, (..., end, *[slice(None)] * (-1 - wall.position)), edge

        return list(pins())

    @cached_property
    def _donors(self) -> dict[int | None, Int[np.ndarray, "field *space"]]:
        valid = self.record.valid[self.origins]
        return {axis: nearest_valid(valid, axis) for axis in (None, *range(self.rank))}

    @cached_property
    def _halved(self) -> int:
        return self.grid.shape[self.cyclic[-1]] // 2 + 1

    @cached_property
    def _inverse_laplacian(self) -> Float[np.ndarray, "*mode"]:
        squared = self.wavenumber(0) ** 2
        return -1 / np.where(squared > 0, squared, np.inf)


def _depths(axis: Axis) -> tuple[Points, Points]:
    """Distances from the low end, and from the high end going back."""
    points = axis.points.astype(np.float64)
    if _is_even(axis):
        # Coordinates stored in float32 or as text would otherwise roughen every derivative.
        points = np.linspace(points[0], points[-1], len(points))
    return points - points[0], points[-1] - points[::-1]


def _is_even(axis: Axis) -> bool:
    even = axis.points[0] + axis.spacing * np.arange(len(axis.points))
    return bool(np.abs(axis.points - even).max() < 2e-3 * axis.spacing)
