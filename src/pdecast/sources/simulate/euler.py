"""Compressible Euler flow from four random constant states, periodic on the unit square.

    ρ_t + ∇·(ρu) = 0,  (ρu)_t + ∇·(ρu⊗u) + ∇p = 0,  E_t + ∇·((E + p)u) = 0,
    E = p/(γ − 1) + ρ|u|²/2

In about one start in fifty, two states fly apart so fast that a step of Roe's solver leaves a
negative pressure. Such a step is taken again with Rusanov's flux, which is conservative too.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Gt
from jaxtyping import Float

from pdecast.sources.simulate.base import DivergedError, Equation, Frame, Run
from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.trajectories.grid import Grid

# Rusanov's flux stays positive up to a Courant number of one half along each axis.
RUSANOV_STEPS = 3


@dataclass(frozen=True, kw_only=True)
class Euler(Equation):
    fields = ("density", "momentum_x", "momentum_y", "energy")
    domain = ((0.0, 1.0), (0.0, 1.0))
    sampling = "cell_means"

    gamma: Annotated[float, Gt(1)] = 1.4

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        start = draw_start(np.random.default_rng([seed, index]), grid, gamma=self.gamma)
        return Run(solve(start, grid, gamma=self.gamma), {"gamma": self.gamma})


def draw_start(rng: np.random.Generator, grid: Grid, *, gamma: float) -> Frame:
    density, pressure = rng.uniform(0.1, 2, size=(2, 2, 2))
    u, v = rng.uniform(-0.75, 0.75, size=(2, 2, 2))
    corner = rng.uniform(0.3, 0.7, size=2)
    energy = pressure / (gamma - 1) + density * (u**2 + v**2) / 2
    quadrants = np.stack([density, density * u, density * v, energy])
    right, above = ((a.points > at).astype(int) for a, at in zip(grid.axes, corner, strict=True))
    return quadrants[:, right[:, None], above]


def solve(
    start: Frame, grid: Grid, *, gamma: float, source: Callable[[Frame, float], None] | None = None
) -> Iterator[Frame]:
    """Roe's solver with an entropy fix and transverse corrections, guarded near vacuum.

    `source` advances a state in place by a given time, and is Strang-split with the flow.
    """
    pyclaw, riemann = import_clawpack()
    solver = pyclaw.ClawSolver2D(riemann.euler_4wave_2D)
    solver.dimensional_split, solver.transverse_waves = False, 2
    if source:
        solver.step_source, solver.source_split = lambda _, state, dt: source(state.q, dt), 2
    roe_step = solver.step_hyperbolic

    def guarded_step(solution: Any) -> None:
        before = solution.state.q.copy("F")
        roe_step(solution)
        accepted = solver.cfl.get_cached_max() <= solver.cfl_max
        if accepted and not _is_physical(solution.state.q):
            for _ in range(RUSANOV_STEPS):
                before += solver.dt / RUSANOV_STEPS * _rusanov_rate(before, grid, gamma)
            solution.state.q = before

    solver.step_hyperbolic = guarded_step
    for frame in evolve(solver, start, grid, gamma=gamma):
        if not _is_physical(frame):
            raise DivergedError("density or pressure is no longer positive")
        yield frame


def _rusanov_rate(frame: Frame, grid: Grid, gamma: float) -> Frame:
    """Not Clawpack's 2D HLLE solver, whose sound speed is NaN in fast, cold gas."""
    pressure = (gamma - 1) * internal_energy(frame)
    sound = np.sqrt(gamma * pressure / frame[0])
    rate = np.zeros_like(frame)
    for number, axis in enumerate(grid.axes):
        velocity = frame[1 + number] / frame[0]
        flux = velocity * frame
        flux[1 + number] += pressure
        flux[3] += velocity * pressure
        speed, dim = np.abs(velocity) + sound, number - 2
        damping = np.maximum(speed, np.roll(speed, -1, dim)) * (np.roll(frame, -1, dim) - frame)
        face_flux = (flux + np.roll(flux, -1, dim) - damping) / 2
        rate -= (face_flux - np.roll(face_flux, 1, dim)) / axis.spacing
    return rate


def internal_energy(frame: Frame) -> Float[np.ndarray, "x y"]:
    return frame[3] - (frame[1] ** 2 + frame[2] ** 2) / (2 * frame[0])


def _is_physical(frame: Frame) -> bool:
    return bool(frame[0].min() > 0 and internal_energy(frame).min() > 0)
