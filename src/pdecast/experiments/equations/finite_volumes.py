"""Reference solutions with shocks, by PyClaw's Roe solvers on a finer grid than is stored."""

from itertools import islice

import numpy as np

from pdecast.experiments.equations.solvers import CONTEXT, STEPS, Box, FieldValues, Reference
from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.trajectories.grid import Axis, Grid


def by_finite_volumes(
    riemann_solver: str,
    box: Box,
    start: dict[str, FieldValues],
    *,
    interval: float,
    skip: int = 0,
    **constants: float,
) -> Reference:
    """The conserved fields' means over the stored cells, each of which holds `box.finer` a side."""
    pyclaw, riemann = import_clawpack()
    rank = len(box.points)
    solver = getattr(pyclaw, f"ClawSolver{rank}D")(getattr(riemann, riemann_solver))

    def grid(points: list[FieldValues]) -> Grid:
        axes = (Axis(name, x, "periodic") for name, x in zip("xy", points, strict=False))
        return Grid(tuple(axes), interval, tuple(start))

    def means(values: FieldValues, axes: int) -> FieldValues:
        for axis in range(values.ndim - axes, values.ndim):
            blocks = (*values.shape[:axis], -1, box.finer, *values.shape[axis + 1 :])
            values = values.reshape(blocks).mean(axis + 1)
        return values

    # The box's points are the cells' corners, so the stored cells are the same for any `finer`.
    halves = [(x[1] - x[0]) / 2 for x in box.points]
    centres = [x + half for x, half in zip(box.points, halves, strict=True)]
    shift = np.exp(1j * np.tensordot(halves, box.k, axes=1))
    first = np.stack([box.apply(shift, each) for each in start.values()])
    states = evolve(solver, first, grid(centres), **constants)
    frames = [means(state, rank) for state in islice(states, skip, skip + CONTEXT + STEPS)]
    return Reference(np.stack(frames), grid([means(x, 1) for x in centres]))
