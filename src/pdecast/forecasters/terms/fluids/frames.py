"""The frames in the units of a fluid's equation, with any hidden fields after the stored ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np

from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.trajectories.grid import Grid

type Components = tuple[int, ...]
"""The fields that make a vector, one for each axis."""

FEWEST_POINTS, MOST_FIELDS, MOST_FRAMES = 8, 12, 16


def moving_fields(data: NormalisedFrames) -> NormalisedFrames | None:
    """With the fields that never change as static ones. None if no fluid's solver could run."""
    if data.masked or len(data.moving) > MOST_FIELDS:
        return None
    last, still = (
        data.physical(data.values[-1:])[0],
        np.setdiff1d(range(len(data.kept)), data.moving),
    )
    static = data.grid.static | {data.names[f]: last[f] for f in still}
    static = {name: values for name, values in static.items() if np.ptp(values) > 0}
    grid = replace(data.grid, static=static, given={}, mask=None)
    data = _squeezed(without(replace(data, grid=grid, values=data.values[-MOST_FRAMES:]), still))
    return data if min(data.grid.shape, default=0) >= FEWEST_POINTS else None


def without(data: NormalisedFrames, fields: Collection[int]) -> NormalisedFrames:
    if not len(fields):
        return data
    rest = [f for f in range(len(data.kept)) if f not in fields]
    kept, shift, scale = (each[rest] for each in (data.kept, data.shift, data.scale))
    moving, values = np.arange(len(rest)), data.values[:, rest]
    return replace(data, kept=kept, shift=shift, scale=scale, moving=moving, values=values)


def _squeezed(data: NormalisedFrames) -> NormalisedFrames:
    """Without the axes along which nothing varies, as in a plane wave."""
    grid, space = data.grid, range(-len(data.grid.axes), 0)
    arrays = [data.values[-1], data.values, *grid.static.values()]
    varies = [any(np.ptp(a, axis).max() > 1e-6 * np.ptp(a) for a in arrays) for axis in space]
    line = (..., *(np.s_[:] if each else 0 for each in varies))
    static = {name: values[line] for name, values in grid.static.items()}
    grid = replace(grid, axes=tuple(compress(grid.axes, varies)), static=static)
    return replace(data, grid=grid, values=data.values[line])


def rescaled(data: NormalisedFrames, groups: Sequence[Components]) -> NormalisedFrames:
    """The fields of each group share a scale, and keep their zero."""
    shift, scale, values = data.shift.copy(), data.scale.copy(), data.values.copy()
    for group in map(list, groups):
        physical = physical_fields(data, group)
        shift[group], scale[group] = 0, np.linalg.norm(physical) / np.sqrt(physical.size)
        physical /= scale[group[0]]
        values[:, group] = physical
    return replace(data, shift=shift, scale=scale, values=values)


def physical_fields(data: NormalisedFrames, fields: Sequence[int]) -> Series:
    """Only these, in their own units."""
    values = data.values.take(fields, axis=1)
    values *= data.per_field(data.scale.take(fields))
    values += data.per_field(data.shift.take(fields))
    return values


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
