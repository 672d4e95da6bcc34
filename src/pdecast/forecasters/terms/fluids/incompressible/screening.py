"""Tell quickly, from the longest waves, which fields could be a vorticity or a stream function."""

from dataclasses import replace
from itertools import product

import numpy as np

from pdecast.forecasters.terms.fluids.frames import physical_fields
from pdecast.forecasters.terms.fluids.incompressible.space import Box
from pdecast.forecasters.terms.fluids.incompressible.structure import KINDS, Guess, curl, uncurled
from pdecast.forecasters.terms.fluids.incompressible.walls import walls_of
from pdecast.forecasters.terms.fluids.weak import Waves, Windows, misfit
from pdecast.forecasters.terms.frames import NormalisedFrames

COARSE_MODES = {2: 48, 3: 16}
"""Along an axis, where a guess is screened or a shape is estimated."""
MOST_LEFT = 0.95
"""Of what the linear terms leave, once advection is added to them."""


def self_advected(data: NormalisedFrames) -> list[Guess]:
    """Those guesses in a plane whose vorticity is seen to be carried by their own velocity.

    That term has a handedness, so it hardly helps with a field that is no flow's.
    """
    small = _coarsened(data)
    grid, frames = small.grid, len(small.values)
    box, waves = Box(grid, walls_of(grid, on_ends=True), grid.shape), Waves(small)
    change, integral = Windows.over(frames)
    axes = range(2)
    pushes = [
        integral @ waves(field, (axis,))
        for field, axis in product(small.values.swapaxes(0, 1), axes)
    ]
    # A steady force drops out of the windows' differences, if there are windows enough.
    steady = integral.sum(axis=1, keepdims=True) * (len(integral) > 2)
    unforced = np.eye(len(steady)) - steady @ np.linalg.pinv(steady)

    guesses: list[Guess] = []
    for field, kind in product(data.moving.tolist(), KINDS):
        velocity = uncurled(box, physical_fields(small, (field,)), kind).swapaxes(0, 1)
        (vorticity,) = curl(box, velocity)
        advection = sum(waves(velocity[axis] * vorticity, (axis,)) for axis in axes)
        own = [waves(vorticity, each) for each in [(), (0,), (1,), (0, 0), (1, 1)]]
        linear = [*pushes, *(integral @ each for each in [*own, *waves(velocity)])]
        columns = unforced @ np.stack([*linear, integral @ advection])
        target = unforced @ change @ waves(vorticity)
        if misfit(columns, target)[0] < MOST_LEFT * misfit(columns[:-1], target)[0]:
            guesses.append(((field,), kind))
    return guesses


def _coarsened(data: NormalisedFrames) -> NormalisedFrames:
    """The longest waves, on their quadrature points. Between walls those include the walls."""
    grid = data.grid
    modes = [min(cells, COARSE_MODES[len(grid.shape)]) for cells in grid.shape]
    box = Box(grid, walls_of(grid, on_ends=False), modes)
    values = [[box.plain.from_cells(field) for field in frame] for frame in data.values]
    axes = tuple(
        replace(axis, points=basis.points)
        for axis, basis in zip(grid.axes, box.plain.bases, strict=True)
    )
    small = replace(grid, axes=axes, static={})
    return replace(data, grid=small, values=box.plain.to_points(np.array(values)), earlier=None)
