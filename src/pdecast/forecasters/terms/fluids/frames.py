"""The frames in the units of a fluid's equation, with any hidden fields after the stored ones."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.trajectories.grid import Grid

type Components = tuple[int, ...]
"""The fields that make a vector, one for each axis."""

FEWEST_POINTS, MOST_FIELDS, MOST_FRAMES = 8, 12, 16


def moving_fields(data: NormalisedFrames) -> NormalisedFrames | None:
    """With the fields that never change as static ones. None if no fluid's solver could run."""
    if data.masked or min(data.grid.shape) < FEWEST_POINTS or len(data.moving) > MOST_FIELDS:
        return None
    last, moving = data.physical(data.values[-1:])[0], data.moving
    still = {name: last[f] for f, name in enumerate(data.names) if f not in moving}
    static = {
        name: values
        for name, values in (data.grid.static | still).items()
        if np.isfinite(values).all() and np.ptp(values) > 0
    }
    grid = replace(data.grid, static=static, given={}, mask=None)
    units = data.kept[moving], data.shift[moving], data.scale[moving], np.arange(len(moving))
    return NormalisedFrames(grid, *units, data.values[-MOST_FRAMES:, moving], data.settings)


def rescaled(data: NormalisedFrames, groups: Sequence[Components]) -> NormalisedFrames:
    """The fields of each group share a scale, and keep their zero."""
    physical, shift, scale = data.physical(data.values), data.shift.copy(), data.scale.copy()
    for group in map(list, groups):
        shift[group], scale[group] = 0, np.sqrt(np.mean(physical[:, group] ** 2))
    values = (physical - data.per_field(shift)) / data.per_field(scale)
    return replace(data, shift=shift, scale=scale, values=values)


def with_hidden(
    data: NormalisedFrames, stem: str, values: Series
) -> tuple[NormalisedFrames, Components]:
    """Add a vector that the file lacks, from its `values` in physical units."""
    grid, scale = data.grid, np.sqrt(np.mean(values**2)) or 1.0
    stem = unused(stem, grid)
    names = tuple(f"{stem}{axis.name}" for axis in grid.axes)
    added = np.arange(len(names))
    completed = NormalisedFrames(
        replace(grid, fields=grid.fields + names),
        np.append(data.kept, len(grid.fields) + added),
        np.append(data.shift, 0 * added),
        np.append(data.scale, scale + 0 * added),
        data.moving,
        np.concatenate([data.values, values / scale], axis=1),
        data.settings,
    )
    return completed, tuple((len(data.kept) + added).tolist())


def unused(stem: str, grid: Grid) -> str:
    """`stem`, or else with a number, so that no name that starts with it is taken."""
    taken = {*grid.fields, *grid.static, *(axis.name for axis in grid.axes)}
    endings = ["", *(axis.name for axis in grid.axes)]
    stems = (f"{stem}{number if number > 1 else ''}" for number in count(1))
    return next(each for each in stems if taken.isdisjoint(each + end for end in endings))
