"""Small views of large frames. A law that shows in neither is not sought in the whole."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.trajectories.grid import Axis

SIDES = {1: 2048, 2: 64, 3: 20}
"""Of a view, by the number of axes."""


def is_large(data: NormalisedFrames) -> bool:
    shape = data.grid.shape
    return prod(shape) > 4 * SIDES[len(shape)] ** len(shape)


def previews(data: NormalisedFrames) -> Iterator[NormalisedFrames]:
    """Means over blocks, for large features, and a crop where most changes, for small ones."""
    old = data.grid.axes
    sides = [min(count, SIDES[len(old)]) for count in data.grid.shape]
    edges = [np.arange(n + 1) * len(axis.points) // n for axis, n in zip(old, sides, strict=True)]

    def means(values: np.ndarray) -> np.ndarray:
        for index, each in enumerate(edges, -len(old)):
            blocks = np.split(values, each[1:-1], index)
            values = np.stack([block.mean(index) for block in blocks], index)
        return values

    def coarse(axis: Axis, side: int) -> Axis:
        within = (np.arange(side) + 0.5) * len(axis.points) / side - 0.5
        return replace(axis, points=axis.points[0] + axis.spacing * within)

    yield from _view(data, means, list(map(coarse, old, sides)))

    change = means(np.abs(data.values[-1] - data.values[-2]).sum(axis=0))
    crop: list[Any] = [...]
    axes = []
    for axis, side, each, at in zip(
        old, sides, edges, np.unravel_index(change.argmax(), sides), strict=True
    ):
        first = np.clip(each[at] - side // 2, 0, len(axis.points) - side)
        crop.append(slice(first, first + side))
        is_whole = side == len(axis.points)
        axes.append(
            axis if is_whole else replace(axis, points=axis.points[crop[-1]], boundary="open")
        )
    yield from _view(data, lambda values: values[*crop].copy(), axes)


def _view(
    data: NormalisedFrames, shrink: Callable[[np.ndarray], np.ndarray], axes: list[Axis]
) -> Iterator[NormalisedFrames]:
    """If every field still changes in it."""
    static = {name: shrink(values) for name, values in data.grid.static.items()}
    grid = replace(data.grid, axes=tuple(axes), static=static)
    if (view := replace(data, grid=grid, values=shrink(data.values))).change.all():
        yield view
