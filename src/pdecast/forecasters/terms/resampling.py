"""Thin out a very long bounded axis, whose dense modes would cost the square of its length."""

from dataclasses import replace

import numpy as np

from pdecast.forecasters.terms.record import Series
from pdecast.trajectories.grid import Grid

LONGEST_BOUNDED_AXIS = 1100
THINNED_LENGTH = 768


def manageable(grid: Grid) -> Grid:
    """Long axes keep their ends and their stretching. A spline cannot cross a mask."""
    axes = []
    for axis in grid.axes:
        count = len(axis.points)
        if not axis.periodic and count > LONGEST_BOUNDED_AXIS and grid.mask is None:
            places = np.linspace(0, count - 1, THINNED_LENGTH)
            axis = replace(axis, points=np.interp(places, np.arange(count), axis.points))
        axes.append(axis)
    return replace(grid, axes=tuple(axes))


def resample(frames: Series, source: Grid, target: Grid) -> Series:
    for index, (old, new) in enumerate(zip(source.axes, target.axes, strict=True)):
        if old is not new:
            from scipy.interpolate import make_interp_spline  # Slow to import, and seldom needed.

            frames = make_interp_spline(old.points, frames, k=5, axis=2 + index)(new.points)
    return frames
