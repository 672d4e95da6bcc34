"""A round dam that breaks in shallow water, with PDEBench's equation and starts.

    h_t + ∇·(hu) = 0,  (hu)_t + ∇·(hu⊗u) + ∇(g h²/2) = 0,  on [−2.5, 2.5]² with open edges

Only the depth is kept, so one frame is not a full state. Only the radius varies, so every run
has close neighbours in any split. PDEBench fills whole cells, which gives it at most 81 different
runs; here a cell holds its exact share of the dam, and no two radii start alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.settings import Positive
from pdecast.sources.simulate.base import Equation, Frame, Run
from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True, kw_only=True)
class ShallowWater(Equation):
    fields = ("h",)
    domain = ((-2.5, 2.5), (-2.5, 2.5))
    sampling = "cell_means"
    boundary = "open"

    gravity: Positive = 1.0
    min_radius: Positive = 0.3
    max_radius: Positive = 0.7

    def __post_init__(self) -> None:
        if self.min_radius >= self.max_radius:
            raise ValueError("min_radius must be below max_radius, or all runs are the same")

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        radius = np.random.default_rng([seed, index]).uniform(self.min_radius, self.max_radius)
        start = 1 + share_inside_disc(grid, radius)
        return Run(solve(start[None], grid, gravity=self.gravity), {"dam_radius": radius})


def share_inside_disc(grid: Grid, radius: float) -> Float[np.ndarray, "x y"]:
    """The exact fraction of each cell that lies within `radius` of the origin."""
    dx, dy = (axis.spacing / radius for axis in grid.axes)
    edges = (np.append(a.points, a.points[-1] + a.spacing) - a.spacing / 2 for a in grid.axes)
    x, y = np.clip(np.meshgrid(*edges, indexing="ij"), -radius, radius) / radius
    # The unit disc's area between the origin and each corner: a rectangle, then a strip under
    # the arc, whose two ends are given as angles from the y axis.
    end = np.arcsin(np.abs(x))
    begin = np.minimum(end, np.arccos(np.abs(y)))
    strip = (end - begin) / 2 + (np.sin(2 * end) - np.sin(2 * begin)) / 4
    area = np.sign(x * y) * (np.abs(y) * np.sin(begin) + strip)
    return np.diff(np.diff(area, axis=0), axis=1) / (dx * dy)


def solve(start: Frame, grid: Grid, *, gravity: float) -> Iterator[Frame]:
    """Release water from rest. Roe's solver with an entropy fix and transverse corrections."""
    pyclaw, riemann = import_clawpack()
    solver = pyclaw.ClawSolver2D(riemann.shallow_roe_with_efix_2D)
    solver.dimensional_split, solver.transverse_waves = False, 2
    at_rest = np.concatenate([start, np.zeros((2, *grid.shape))])
    for state in evolve(solver, at_rest, grid, grav=gravity):
        yield state[:1]
