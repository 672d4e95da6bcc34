"""Where a flow's walls are, and what each field does at them, going by the frames."""

from dataclasses import dataclass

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
    """Whether the field keeps its value, as with no slip. If not, nothing diffuses through."""
    value: float | None = None
    """That value, if it is the same all along the wall."""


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
            near = [_NearWall(_inward(data.values[:, f], axis)[side], depths) for f in fields]
            sticks = max((near[index] for index in along), key=lambda each: each.swing).is_held
            fixed = [sticks or index not in along for index in range(len(fields))]
            sides.append(
                [n.held if f else WallCondition() for n, f in zip(near, fixed, strict=True)]
            )
        for condition, *ends in zip(conditions, *sides, strict=True):
            condition[axis] = tuple(ends)
    return conditions


class _NearWall:
    def __init__(self, frames: Inward, depths: stencils.Points) -> None:
        """With the value and the slope at the wall, from the polynomial that holds it steadiest."""
        fits = (
            [
                frames[..., :count] @ stencils.point_weights(depths[:count], 0, order)
                for order in (0, 1)
            ]
            for count in (3, 6)
        )
        self.value, slope = min(fits, key=lambda fit: _swing(fit[0]))
        self.rise, self.inside = slope * depths[1], frames[..., 2]
        self.swing = _swing(self.inside)

    @property
    def is_held(self) -> bool:
        """Whether the value is nearer to being steady than the slope is to being zero."""
        is_steady = _swing(self.value) < min(_swing(self.rise), 0.5 * self.swing)
        return is_steady or self.value.std() < min(0.5 * self.rise.std(), SMALL * self.inside.std())

    @property
    def held(self) -> WallCondition:
        scatter, level = np.std(self.value), float(np.median(self.value))
        if scatter > SMALL * np.std(self.inside):
            return WallCondition(fixed=True)
        return WallCondition(fixed=True, value=level if abs(level) > 2 * scatter else 0.0)


def _inward(frames: Series, axis: int) -> Sides[Inward]:
    moved = np.moveaxis(frames, 1 + axis, -1)
    return moved, moved[..., ::-1]


def _swing(series: AtWall) -> float:
    return float(np.sqrt(np.var(series, axis=0).mean()))
