"""Where a flow's walls are, and what each field does at them, going by the frames."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.boundaries import AtWall, Inward, half_cell
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.fluids.incompressible.bases import Sides
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.trajectories.grid import Grid

type Walls = dict[int, Sides[float]]
"""For each bounded axis, where its walls are."""
type Conditions = dict[int, Sides[WallCondition]]
"""One field's, for each bounded axis."""

SMALL = 0.35
"""What is less than this at the wall, beside two cells in, counts as zero."""


@dataclass(frozen=True)
class WallCondition:
    fixed: bool = False
    """Whether the field keeps its value, as with no slip. If not, it keeps its slope."""
    value: float | None = None
    """That value, if it is the same all along the wall."""
    slope: float = 0.0
    """Inward, as under a steady flux of heat. It is the same all along the wall."""


def walls_of(grid: Grid, on_ends: bool) -> Walls:
    """On the end points, or else as far out as a cell-centred or Gauss grid has them."""
    walls = {}
    for axis in stencils.bounded_axes(grid):
        low, high = (0 if on_ends else half_cell(d) for d in stencils.depths_of(grid.axes[axis]))
        walls[axis] = (
            float(grid.axes[axis].points[0] - low),
            float(grid.axes[axis].points[-1] + high),
        )
    return walls


def find_walls(data: NormalisedFrames, vector: Components) -> Walls:
    """They are on the end points if far less crosses those than a wall further out would let."""
    walls, on_ends = walls_of(data.grid, False), walls_of(data.grid, True)
    for axis, (low, _) in walls.items():
        first, second = data.grid.axes[axis].points[:2] - low
        sides = _inward(data.values[:, vector[axis]], axis)
        if all(np.std(u[..., 0]) <= 0.3 * (first / second) ** 2 * np.std(u[..., 1]) for u in sides):
            walls[axis] = on_ends[axis]
    return walls


def find_conditions(data: NormalisedFrames, walls: Walls, fields: Components) -> list[Conditions]:
    """For a scalar, or for a vector's components. Those along a wall all slip, or all stick."""
    conditions: list[Conditions] = [{} for _ in fields]
    for axis, (low, high) in walls.items():
        points = data.grid.axes[axis].points.astype(np.float64)
        along = [index for index in range(len(fields)) if index != axis or len(fields) == 1]
        sides = []
        for side, depths in enumerate((points - low, high - points[::-1])):
            near = [
                _NearWall(_inward(data.values[:, f], axis)[side], depths, data.noise[f])
                for f in fields
            ]
            sticks = max(
                (near[index] for index in along), key=lambda each: each.inside.swing
            ).is_held
            fixed = [sticks or index not in along for index in range(len(fields))]
            sides.append([n.held if f else n.free for n, f in zip(near, fixed, strict=True)])
        for condition, *ends in zip(conditions, *sides, strict=True):
            condition[axis] = tuple(ends)
    return conditions


class _Probe(NamedTuple):
    """Some quantity near a wall, and the deviation that noise gives it."""

    series: AtWall
    blur: float

    @property
    def swing(self) -> float:
        """In time."""
        return self._beyond_noise(np.var(self.series, axis=0).mean())

    @property
    def scatter(self) -> float:
        """In time and along the wall."""
        return self._beyond_noise(np.var(self.series))

    @property
    def level(self) -> float:
        """Zero unless it stands well clear of the scatter."""
        level = float(np.median(self.series))
        return level if abs(level) > 3 * self.scatter else 0.0

    def _beyond_noise(self, variance: float) -> float:
        return float(np.sqrt(max(variance - 1.2 * self.blur**2, 0.01 * self.blur**2)))


class _NearWall:
    def __init__(self, frames: Inward, depths: stencils.Points, noise: float) -> None:
        """Of a few polynomials through the nearest cells, the steadiest at the wall is used."""

        def probe(fit: tuple[int, int], at: float, order: int) -> _Probe:
            count, degree = fit
            weights = stencils.point_weights(depths[:count], at, order, degree)
            return _Probe(frames[..., :count] @ weights, noise * float(np.linalg.norm(weights)))

        fits = [(3, 2), (6, 5), (max(6, len(depths) // 3), 3)]
        fit = min(fits, key=lambda fit: np.var(probe(fit, 0, 0).series, axis=0).mean())
        self.value, self.slope = probe(fit, 0, 0), probe(fit, 0, 1)
        self._depth = depths[max(2, fit[0] // 2)] if fit is fits[-1] else depths[2]
        self.inside = probe(fit, self._depth, 0)

    @property
    def is_held(self) -> bool:
        """Whether the value is nearer to being steady than the slope is to being zero."""
        value, slope, inside, depth = self.value, self.slope, self.inside, self._depth
        is_steady = value.swing < min(0.6 * depth * slope.swing, 0.5 * inside.swing)
        return is_steady or value.scatter < min(0.3 * depth * slope.scatter, SMALL * inside.scatter)

    @property
    def free(self) -> WallCondition:
        return WallCondition(slope=self.slope.level)

    @property
    def held(self) -> WallCondition:
        is_uniform = self.value.scatter < SMALL * self.inside.scatter
        return WallCondition(fixed=True, value=self.value.level if is_uniform else None)


def _inward(frames: Series, axis: int) -> Sides[Inward]:
    moved = np.moveaxis(frames, 1 + axis, -1)
    return moved, moved[..., ::-1]
