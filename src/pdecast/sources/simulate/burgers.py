"""Viscous Burgers, with PDEBench's equation and starts.

    u_t + (u²/2)_x = (ν/π) u_xx,  periodic on (0, 1)

Shocks are about ν/π wide, so at small ν it is the limiter that sets their shape. At large ν a
start with zero mean decays to nothing, and relative errors lose their meaning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.settings import Positive, Some
from pdecast.sources.simulate.base import Equation, Frame, Run
from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True, kw_only=True)
class Burgers(Equation):
    fields = ("u",)
    domain = ((0.0, 1.0),)
    sampling = "cell_means"

    viscosities: Some[Positive] = (0.001, 0.002, 0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 1.0, 2.0)
    """Values of ν, taken in turn."""

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        start = draw_start(np.random.default_rng([seed, index]), grid.axes[0].points)
        viscosity = self.viscosities[index % len(self.viscosities)]
        return Run(solve(start[None], grid, viscosity=viscosity), {"viscosity": viscosity})


def draw_start(rng: np.random.Generator, x: Float[np.ndarray, " x"]) -> Float[np.ndarray, " x"]:
    """Two random sine waves, now and then rectified or confined to a window."""
    first, second = rng.integers(1, 5, size=2)
    u = np.zeros_like(x)
    for waves in (2 * first,) if first == second else (first, second):
        u += rng.uniform() * np.sin(2 * np.pi * (waves * x + rng.uniform()))
    if rng.random() < 0.1:
        u = np.abs(u)
    u *= rng.choice([-1, 1])
    if rng.random() < 0.1:
        left, right = rng.uniform(0.1, 0.45), rng.uniform(0.55, 0.9)
        u *= (np.tanh((x - left) / 0.01) - np.tanh((x - right) / 0.01)) / 2
    return u


def solve(start: Frame, grid: Grid, *, viscosity: float) -> Iterator[Frame]:
    """Limited finite volumes for the flux, Strang-split with exact three-point diffusion."""
    pyclaw, riemann = import_clawpack()
    cells, spacing = grid.shape[0], grid.axes[0].spacing
    decay = viscosity / np.pi * (2 / spacing * np.sin(np.pi * np.fft.rfftfreq(cells))) ** 2

    def diffuse(solver: Any, state: Any, dt: float) -> None:
        state.q[0] = np.fft.irfft(np.fft.rfft(state.q[0]) * np.exp(-decay * dt), n=cells)

    solver = pyclaw.ClawSolver1D(riemann.burgers_1D)
    solver.step_source, solver.source_split = diffuse, 2
    # A slow flow would otherwise take steps too long for the splitting.
    solver.dt_max = spacing
    return evolve(solver, start, grid, efix=True)
