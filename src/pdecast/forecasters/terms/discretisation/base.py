"""A spatial discretisation: derivatives and modes on one grid, with its boundary conditions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy import fft

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.axes import BoundedAxis, PeriodicAxis, Stencil
from pdecast.forecasters.terms.discretisation.band import Band
from pdecast.forecasters.terms.discretisation.boundaries import Boundaries
from pdecast.forecasters.terms.frames import (
    Units,
    copy_cells,
    nearest_valid,
    resample,
    without_gaps,
)
from pdecast.trajectories.grid import Grid

type StateArray = Float[np.ndarray, "batch field *space"]
type Modes = Complex[np.ndarray, "batch field *mode"]
type FieldArray = Float[np.ndarray, "batch *space"]
type Times = Float[np.ndarray, " batch"]
"""In frames since the last one fitted."""
type Axes = tuple[int, ...]
"""The axis of each differentiation: (0, 0, 1) for ∂³/∂x²∂y."""
type Scheme = type[Discretisation]


@dataclass(eq=False)
class Discretisation(ABC):
    """Each scheme is a subclass."""

    scaling: Units
    boundaries: Boundaries
    hidden: bool = False
    """Whether the state holds each moving field's time derivative, after the observed fields."""
    band: Band | None = None
    """The modes that the terms act on, if not all."""

    def __post_init__(self) -> None:
        grid = self.grid = self.scaling.grid
        self.rank, self.observed = len(grid.axes), len(self.scaling.kept)
        self.time_order = 2 if self.hidden else 1
        self.origins = list(range(self.observed))
        """The observed field that each of the state's fields is, or is the velocity of."""
        if self.hidden:
            self.origins += self.scaling.moving.tolist()
        moving = self.scaling.moving.tolist()
        self.targets = list(range(self.observed, len(self.origins))) if self.hidden else moving
        """For each moving field, the one of the state's whose rate its equation gives."""
        self.coordinates = np.ix_(*(axis.points.astype(np.float64) for axis in grid.axes))
        self.bounded = stencils.bounded_axes(grid)
        self.cyclic = [axis - self.rank for axis in range(self.rank) if axis not in self.bounded]
        self._axes = [
            [self._axis(field, axis) for axis in range(self.rank)]
            for field in range(len(self.origins))
        ]
        self._walls = [[a for a in axes if isinstance(a, BoundedAxis)] for axes in self._axes]
        forms = [[wall.stencils for wall in walls] for walls in self._walls]
        self.basis = [forms.index(form) for form in forms]
        """Fields with like boundaries share their modes, so that linear terms can couple them."""

    def __reduce__(self) -> tuple:
        """Copies and pickles leave out the matrices, which are built again."""
        return type(self), (self.scaling, self.boundaries, self.hidden, self.band)

    @staticmethod
    @abstractmethod
    def priority(grid: Grid, hidden: bool) -> int | None:
        """Schemes are tried from the lowest up. None if this one does not suit."""

    @abstractmethod
    def stencil(self, points: stencils.Points) -> Stencil:
        """Its width on a bounded axis, and how it is closed at the walls."""

    def fourier_symbols(self, wavenumbers: stencils.Points, spacing: float) -> tuple[Any, Any]:
        """Those of the first and second derivatives on a periodic axis."""
        return 1j * wavenumbers, -(wavenumbers**2)

    def regridded(self, grid: Grid) -> Self:
        """The same scheme and boundary conditions, on other points in the same box.

        Static fields that the new grid lacks are interpolated.
        """
        old = self.grid
        kinds = [(each.fields, each.periodic, stencils.long_axes(each)) for each in (old, grid)]
        if kinds[0] != kinds[1]:
            raise PdecastError("the grid must have the equation's fields and kinds of axis")
        boundaries = {
            end: condition.regridded(old, grid, *end[1:])
            for end, condition in self.boundaries.items()
        }
        static = {name: resample(each, old.axes, grid.axes) for name, each in old.static.items()}
        grid = without_gaps(replace(grid, static=static | grid.static))
        scaling, band = (
            replace(self.scaling, grid=grid),
            self.band if grid.shape == old.shape else None,
        )
        return replace(self, scaling=scaling, boundaries=boundaries, band=band)

    def with_static(self, static: dict[str, Float[np.ndarray, "*space"]]) -> Self:
        grid = replace(self.grid, static=self.grid.static | static)
        return replace(self, scaling=replace(self.scaling, grid=grid))

    def derivative(
        self,
        function: Callable[[dict[int, FieldArray], dict[str, FieldArray]], FieldArray],
        fields: dict[int, FieldArray],
        stored: dict[str, FieldArray],
        axes: Axes,
    ) -> FieldArray:
        """A derivative of a pointwise function of the state's `fields` and of `stored` ones.

        Each field has its own ghost points. Stored ones obey no condition, and are extrapolated.
        """
        first, *later = dict.fromkeys(axes)
        order, own = axes.count(first), self._axes[min(fields, default=0)]
        if self.scaling.masked:
            # With masked cells copying their neighbours on this axis, nothing diffuses into them.
            fields = {f: copy_cells(u, self._donors[first][f]) for f, u in fields.items()}
        if isinstance(axis := own[first], BoundedAxis):
            wall = self.bounded.index(first)
            extended = {f: self._walls[f][wall].extend(u) for f, u in fields.items()}
            stored = {name: axis.extrapolate(values) for name, values in stored.items()}
            result = axis.differentiate_extended(function(extended, stored), order)
        else:
            result = axis.differentiate(function(fields, stored), order)
        for index in later:
            along = self._free_axes[index] if stored else own[index]
            result = along.differentiate(result, axes.count(index))
        return result

    def periodic_derivative(self, values: FieldArray, axes: Axes) -> FieldArray:
        """With no wall and no mask, it does not matter what the values are a function of."""
        for axis in dict.fromkeys(axes):
            values = self._axes[0][axis].differentiate(values, axes.count(axis))
        return values

    def one_sided_derivative(self, values: FieldArray, axes: Axes) -> FieldArray:
        """For values that have no known boundary conditions."""
        for axis in axes:
            values = self._free_axes[axis].differentiate(values, 1)
        return values

    def inverse_laplacian(self, values: FieldArray, axes: Axes) -> FieldArray:
        """A derivative of ∇⁻² of the values, less their mean."""
        if self.bounded:
            raise PdecastError("the inverse Laplacian needs a periodic grid")
        modes = fft.rfftn(values, axes=self.cyclic) * self._inverse_laplacian
        return fft.irfftn(modes * self.symbol(0, axes), self.grid.shape, self.cyclic)

    def mean(self, values: FieldArray) -> Float[np.ndarray, "batch *ones"]:
        return np.sum(values * self._volumes, axis=tuple(range(-self.rank, 0)), keepdims=True)

    def given(self, name: str, times: Times) -> FieldArray:
        """Between its frames, from the polynomial through the nearest ones."""
        known = self.scaling.given_times
        frames, weights = stencils.interpolation(known, np.clip(times, known[0], known[-1]))
        return np.einsum("bn,bn...->b...", weights, self.grid.given[name][frames])

    def symbol(self, field: int, axes: Axes) -> Complex[np.ndarray, "*mode"]:
        """The factor by which a derivative multiplies each of the field's modes.

        It is real for derivatives of even order.
        """
        return reduce(np.multiply.outer, self.symbols(field, axes))

    def symbols(self, field: int, axes: Axes) -> list[Complex[np.ndarray, " mode"]]:
        """The `symbol`'s factor along each axis."""
        symbols = [axis.symbol(axes.count(i)) for i, axis in enumerate(self._axes[field])]
        if self.cyclic:
            last = self.cyclic[-1]
            symbols[last] = symbols[last][: self.grid.shape[last] // 2 + 1]
        return [each if each.imag.any() else each.real for each in symbols]

    def is_diagonal(self, field: int, source: int, axes: Axes) -> bool:
        """Whether the `symbol` gives all that a derivative of `source` adds to a field's rate."""
        walls = dict(zip(self.bounded, self._walls[source], strict=True))
        if self.scaling.masked or self.basis[field] != self.basis[source]:
            return False
        return not any(wall.pinned for wall in self._walls[field]) and all(
            axes.count(axis) % 2 == 0 and wall.homogeneous and wall.stencils.modes.exact
            for axis, wall in walls.items()
            if axis in axes
        )

    @cached_property
    def wavenumber(self) -> Float[np.ndarray, "*mode"]:
        return np.sqrt(np.abs(sum(self.symbol(0, (axis, axis)) for axis in range(self.rank))))

    def to_modes(self, state: StateArray, fields: Sequence[int] = ()) -> Modes:
        """The state may hold only some of its `fields`."""
        state = self._change_basis(state, fields, to_modes=True)
        return fft.rfftn(state, axes=self.cyclic, norm="ortho") if self.cyclic else state

    def to_cells(self, modes: Modes) -> StateArray:
        if self.cyclic:
            counts = [self.grid.shape[axis] for axis in self.cyclic]
            modes = fft.irfftn(modes, counts, self.cyclic, norm="ortho")
        return self._change_basis(modes.real, (), to_modes=False)

    @cached_property
    def is_constrained(self) -> bool:
        return self.scaling.masked or any(wall.pinned for walls in self._walls for wall in walls)

    def constrain(self, state: StateArray, times: Times, order: int) -> StateArray:
        """Impose pinned ends and the mask, in place, on a state (`order` 0) or its rate (1)."""
        for field, walls in enumerate(self._walls if self.is_constrained else ()):
            for wall in walls:
                for cells, end in wall.pinned:
                    state[:, field][cells] = end.at(times, order)
        return copy_cells(state, self._donors[None]) if self.scaling.masked else state

    def _axis(self, field: int | None, index: int) -> PeriodicAxis | BoundedAxis:
        axis, position = self.grid.axes[index], index - self.rank
        if index not in self.bounded:
            spacing = axis.spacing if len(axis.points) > 1 else 1.0
            wavenumbers = 2 * np.pi * fft.fftfreq(len(axis.points), spacing)
            first, second = self.fourier_symbols(wavenumbers, spacing)
            return PeriodicAxis(first, second, position)
        points = stencils.depths_of(axis)[0]
        if field is None:
            return BoundedAxis.one_sided(points, position)
        ends = tuple(self.boundaries[self.origins[field], index, side] for side in (0, 1))
        if field >= self.observed:
            ends = tuple(end.of_velocity() for end in ends)
        return BoundedAxis(points, ends, position, self.stencil(points))

    def _change_basis(self, state: StateArray, fields: Sequence[int], to_modes: bool) -> StateArray:
        def changed(values: np.ndarray, field: int) -> np.ndarray:
            for wall in self._walls[field]:
                values = wall.change_basis(values, to_modes)
            return values

        if not self.bounded:
            return state
        fields = fields or range(state.shape[1])
        if len({self.basis[field] for field in fields}) == 1:
            return changed(state, fields[0])
        return np.stack([*map(changed, state.swapaxes(0, 1), fields)], axis=1)

    @cached_property
    def _free_axes(self) -> list[PeriodicAxis | BoundedAxis]:
        return [self._axis(None, index) for index in range(self.rank)]

    @cached_property
    def _donors(self) -> dict[int | None, Int[np.ndarray, "field *space"]]:
        """The cells that masked ones copy: indices into each field by axis, or into the state."""
        valid = self.scaling.valid[self.origins]
        by_axis = {axis: nearest_valid(valid, axis) % valid[0].size for axis in range(self.rank)}
        return {None: nearest_valid(valid)} | by_axis

    @cached_property
    def _volumes(self) -> Float[np.ndarray, "*space"]:
        """Each valid cell's share of the domain."""
        widths = [np.ones(count) for count in self.grid.shape]
        for axis in self.bounded:
            points = self.grid.axes[axis].points
            low, high = (self.boundaries[0, axis, side].gap for side in (0, 1))
            faces = [points[0] - low, *(points[1:] + points[:-1]) / 2, points[-1] + high]
            widths[axis] = np.diff(faces)
        volumes = reduce(np.multiply.outer, widths) * self.scaling.valid.all(axis=0)
        return volumes / volumes.sum()

    @cached_property
    def _inverse_laplacian(self) -> Float[np.ndarray, "*mode"]:
        return -1 / np.where(self.wavenumber > 0, self.wavenumber**2, np.inf)
