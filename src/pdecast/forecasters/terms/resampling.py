"""Thin out a very long bounded axis, whose dense modes would cost the square of its length."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.record import Record, Series, record_of
from pdecast.trajectories.grid import Grid

LONGEST_CLEAN_AXIS, LONGEST_NOISY_AXIS = 1100, 600
"""Thinning blurs where a wall lies, which matters only if the frames are precise."""


def manageable_record(frames: Series, grid: Grid) -> Record:
    """Long axes keep their ends and their stretching. A spline cannot cross a mask."""
    record = record_of(frames, grid)
    longest = LONGEST_NOISY_AXIS if record.noisy else LONGEST_CLEAN_AXIS
    axes = []
    for axis in grid.axes:
        count = len(axis.points)
        if not axis.periodic and count > longest and grid.mask is None:
            places = np.linspace(0, count - 1, 2 * longest // 3)
            axis = replace(axis, points=np.interp(places, np.arange(count), axis.points))
        axes.append(axis)
    thinned = replace(grid, axes=tuple(axes))
    return (
        record
        if thinned.shape == grid.shape
        else record_of(resample(frames, grid, thinned), thinned)
    )


def resample(frames: Series, source: Grid, target: Grid) -> Series:
    for index, (old, new) in enumerate(zip(source.axes, target.axes, strict=True)):
        if old is not new:
            from scipy.interpolate import make_interp_spline  # Slow to import, and seldom needed.

            frames = make_interp_spline(old.points, frames, k=5, axis=2 + index)(new.points)
    return frames
