"""The flux without curl that accounts for a change in density: a momentum that was not stored."""

from collections.abc import Collection

import numpy as np
from jaxtyping import Float
from scipy import fft, ndimage

from pdecast.forecasters.terms.frames import Series
from pdecast.trajectories.grid import Axis, Grid

type Changes = Float[np.ndarray, "time *space"]
type End = tuple[int, int]
"""An axis, and its side: 0 is low and 1 is high."""

CELL_MEAN = np.array([11, -93, 802, 802, -93, 11]) / 1440
"""From the six nearest faces."""


def flux_for(changes: Changes, grid: Grid, walls: Collection[End] = ()) -> Series:
    """The m with ∇·m = −change."""
    lost, inner = _lost(changes, grid, walls), changes.copy()
    for (index, side), each in lost.items():
        inner.swapaxes(1, 1 + index)[:, [-side]] += each.swapaxes(1, 1 + index)

    potential, fluxes = _inverse_laplacian(-inner, grid), []
    for index, axis in enumerate(grid.axes):
        lines = potential.swapaxes(1, 1 + index)
        ends = lines[:, [-1, 0] if axis.periodic else [0, -1]]
        faces = np.diff(lines, axis=1, prepend=ends[:, :1], append=ends[:, 1:]) / axis.spacing
        for side, sign in enumerate((-1, 1)):
            if (index, side) in lost:
                faces[:, [-side]] = sign * axis.spacing * lost[index, side].swapaxes(1, 1 + index)
        fluxes.append(_cell_means(faces, axis).swapaxes(1, 1 + index))
    return np.stack(fluxes, axis=1)


def _lost(changes: Changes, grid: Grid, walls: Collection[End]) -> dict[End, Changes]:
    """What the box loses, shared among the cells at its open ends by how much they change."""
    space, least = tuple(range(1, changes.ndim)), 1e-12 * np.abs(changes).max() + 1e-300
    ends = [
        (a, side) for a, periodic in enumerate(grid.periodic) for side in (0, 1) if not periodic
    ]
    shares = {
        end: np.abs(np.take(changes, [-end[1]], 1 + end[0])) + least
        for end in ends
        if end not in walls
    }
    whole = sum(each.sum(axis=space, keepdims=True) for each in shares.values())
    return {end: -each / whole * changes.sum(space, keepdims=True) for end, each in shares.items()}


def _cell_means(faces: Changes, axis: Axis) -> Changes:
    """Along the first space axis."""
    if axis.periodic:
        return ndimage.correlate1d(faces[:, :-1], CELL_MEAN, 1, mode="wrap", origin=-1)
    return ndimage.correlate1d(faces, CELL_MEAN, 1, mode="nearest", origin=-1)[:, :-1]


def _inverse_laplacian(values: Changes, grid: Grid) -> Changes:
    """By three-point differences, with no flux through a boundary."""
    cyclic = [1 + axis for axis, periodic in enumerate(grid.periodic) if periodic]
    bounded = [1 + axis for axis, periodic in enumerate(grid.periodic) if not periodic]
    rates = sum(np.ix_(*map(_decay_rates, grid.axes)))
    modes = fft.fftn(fft.dctn(values, axes=bounded), axes=cyclic) / -np.where(rates, rates, np.inf)
    return fft.idctn(fft.ifftn(modes, axes=cyclic).real, axes=bounded)


def _decay_rates(axis: Axis) -> Float[np.ndarray, " mode"]:
    phases = np.linspace(0, np.pi if axis.periodic else np.pi / 2, len(axis.points), endpoint=False)
    return (2 * np.sin(phases) / axis.spacing) ** 2
