"""What the PyClaw generators share."""

import contextlib
import functools
import itertools
import logging
import math
import tempfile
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from pdecast.imports import optional
from pdecast.sources.simulate.base import DivergedError, Frame
from pdecast.trajectories.grid import Grid


@functools.cache
def import_clawpack() -> tuple[ModuleType, ModuleType]:
    """PyClaw and its Riemann solvers, without the side effects of importing them.

    The import overwrites pyclaw.log in the current folder and takes over the root logger.
    """
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        contextlib.chdir(scratch),
    ):
        pyclaw, riemann = optional("clawpack.pyclaw"), optional("clawpack.riemann")
    root.handlers[:] = handlers
    root.setLevel(level)
    logging.getLogger("pyclaw.solver").setLevel(logging.WARNING)
    return pyclaw, riemann


def evolve(solver: Any, start: Frame, grid: Grid, **constants: float) -> Iterator[Frame]:
    """Step a PyClaw solver with the MC limiter, shortening steps to land on each frame time."""
    pyclaw, _ = import_clawpack()
    dimensions = [
        pyclaw.Dimension(
            axis.points[0] - axis.spacing / 2,
            axis.points[-1] + axis.spacing / 2,
            len(axis.points),
            name=axis.name,
        )
        for axis in grid.axes
    ]
    edges = {"periodic": pyclaw.BC.periodic, "wall": pyclaw.BC.wall, "open": pyclaw.BC.extrap}
    solver.bc_lower = [edges[axis.boundary] for axis in grid.axes]
    solver.bc_upper = list(solver.bc_lower)
    solver.limiters = pyclaw.limiters.tvd.MC
    # The default first step is so long that it can break the state before it is rejected.
    solver.dt = solver.dt_initial = min(axis.spacing for axis in grid.axes) / 100

    solution = pyclaw.Solution(len(start), pyclaw.Domain(dimensions))
    solution.state.problem_data.update(constants)
    solution.state.q[...] = start
    yield start
    for number in itertools.count(1):
        time = number * grid.interval
        solver.evolve_to_time(solution, time)
        # On NaN, PyClaw rejects step after step and then returns as if it had arrived.
        if not math.isclose(solution.t, time, rel_tol=1e-9):
            raise DivergedError(f"the solver stalled at t = {solution.t:.4g}")
        yield solution.state.q.copy()
