"""FitzHugh-Nagumo patterns that grow out of noise, with PDEBench's equation and starts.

    u_t = D_u Δu + u − u³ − k − v,  v_t = D_v Δv + u − v,  on [−1, 1]² with no-flux walls

The start is independent noise in each cell, so runs depend on the resolution: on a finer grid
the noise averages out sooner, and the patterns emerge later. Solve on 128 × 128 cells to get
PDEBench's statistics.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.settings import NonNegative
from pdecast.sources.simulate.base import DivergedError, Equation, Frame, Run
from pdecast.trajectories.grid import Grid

type FlatState = Float[np.ndarray, " field*x*y"]


@dataclass(frozen=True, kw_only=True)
class DiffusionReaction(Equation):
    fields = ("u", "v")
    domain = ((-1.0, 1.0), (-1.0, 1.0))
    sampling = "cell_means"
    boundary = "wall"

    diffusivity_u: NonNegative = 1e-3
    diffusivity_v: NonNegative = 5e-3
    offset: float = 5e-3
    """The constant k."""

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        start = np.random.default_rng([seed, index]).standard_normal((2, *grid.shape))
        physics = {
            "diffusivity_u": self.diffusivity_u,
            "diffusivity_v": self.diffusivity_v,
            "offset": self.offset,
        }
        return Run(solve(start, grid, **physics), physics)


def solve(
    start: Frame, grid: Grid, *, diffusivity_u: float, diffusivity_v: float, offset: float
) -> Iterator[Frame]:
    """The method of lines: a five-point Laplacian, and RK45 read off at the frame times."""
    from scipy.integrate import RK45

    laplacian = _no_flux_laplacian(grid)

    def rate(time: float, state: FlatState) -> FlatState:
        u, v = state.reshape(2, -1)
        u_rate = diffusivity_u * (laplacian @ u) + u * (1 - u * u) - offset - v
        v_rate = diffusivity_v * (laplacian @ v) + u - v
        return np.concatenate([u_rate, v_rate])

    solver = RK45(rate, 0, start.ravel(), t_bound=np.inf, rtol=1e-4, atol=1e-6)
    yield start
    for number in itertools.count(1):
        time = number * grid.interval
        while solver.t < time:
            solver.step()
            if solver.status == "failed":
                raise DivergedError(f"the solver stalled at t = {solver.t:.4g}")
        yield solver.dense_output()(time).reshape(start.shape)


def _no_flux_laplacian(grid: Grid) -> Any:
    """A sparse matrix that acts on a flattened field."""
    from scipy.sparse import kronsum
    from scipy.sparse.linalg import LaplacianNd

    along_x, along_y = (
        LaplacianNd(axis.points.shape, boundary_conditions="neumann").tosparse() / axis.spacing**2
        for axis in grid.axes
    )
    return kronsum(along_y, along_x, format="dia")
