"""Smooth frames on a few of their points, where it is quick to see that no equation fits."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.trajectories.grid import Axis

FEWEST_POINTS, LEAST_SAVING = 32, 4
MOST_CURVATURE = 1.2
"""Of a second difference to the field's deviation. A wave of six points has about this much."""


def thumbnail(data: NormalisedFrames) -> NormalisedFrames | None:
    """On evenly strided points that still resolve the fields and their change. None if many."""
    grid = data.grid
    if data.original or not data.is_large:
        return None
    last = data.values[-1]
    fields = [*last, *(last[f] - data.values[-2, f] for f in data.moving), *grid.static.values()]
    fields += [each[-1] for each in grid.given.values()]
    strides = [_longest_stride(fields, index, axis) for index, axis in enumerate(grid.axes)]
    if prod(strides) < LEAST_SAVING:
        return None
    at: Any = (..., *(np.s_[::stride] for stride in strides))
    grid = replace(
        grid,
        axes=tuple(replace(a, points=a.points[s]) for a, s in zip(grid.axes, at[1:], strict=True)),
        mask=None if grid.mask is None else grid.mask[at],
        static={name: each[at] for name, each in grid.static.items()},
        given={name: each[at] for name, each in grid.given.items()},
    )
    small = replace(data, grid=grid, values=data.values[at].copy(), earlier=None, original=data)
    return small if small.valid.all(axis=0).any() else None


def _longest_stride(fields: list[np.ndarray], index: int, axis: Axis) -> int:
    count, sizes = len(axis.points), [each.std() for each in fields]
    for stride in range(count // FEWEST_POINTS, 1, -1):
        if axis.periodic and count % stride:
            continue
        lines = (each[*[np.s_[:]] * index, ::stride] for each in fields)
        curvatures = (np.sqrt(np.mean(np.diff(each, 2, axis=index) ** 2)) for each in lines)
        if all(c <= MOST_CURVATURE * size for c, size in zip(curvatures, sizes, strict=True)):
            return stride
    return 1
