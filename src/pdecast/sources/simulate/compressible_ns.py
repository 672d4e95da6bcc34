"""A viscous ideal gas, periodic on the unit square, with PDEBench's equation and random starts.

    ρ_t + ∇·(ρu) = 0,  (ρu)_t + ∇·(ρu⊗u) + ∇p = ∇·τ,  E_t + ∇·((E + p)u) = ∇·(u·τ),
    τ_ij = ρ (η + (ζ + η/3) δ_ij) ∂_j u_i,  E = p/(γ − 1) + ρ|u|²/2

This stress is the one that PDEBench's solver uses, not the Newtonian one: η and ζ are kinematic,
and mixed derivatives are left out. Heat is not conducted, so patterns of density outlive the
flow. At large η the velocity decays to nothing, and its relative errors lose their meaning.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Gt
from jaxtyping import Float

from pdecast.settings import NonNegative, Positive, Some
from pdecast.sources.simulate import euler
from pdecast.sources.simulate.base import DivergedError, Equation, Frame, Run
from pdecast.trajectories.grid import Grid

type Scalars = Float[np.ndarray, "x y"]
type Vectors = Float[np.ndarray, "2 x y"]

WAVES = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
# How much of a cell's velocity one viscous step may replace with its neighbours'. Below one,
# the step is an average, so it can only turn motion into heat and pressure stays positive.
MIXING_PER_STEP = 0.8


@dataclass(frozen=True, kw_only=True)
class CompressibleNS(Equation):
    fields = ("Vx", "Vy", "density", "pressure")
    domain = ((0.0, 1.0), (0.0, 1.0))
    sampling = "cell_means"

    viscosities: Some[NonNegative] = (0.01, 0.1)
    """Values of η = ζ. Their pairs with the Mach numbers are taken in turn."""
    machs: Some[Positive] = (0.1, 1.0)
    gamma: Annotated[float, Gt(1)] = 5 / 3

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        pairs = list(itertools.product(self.machs, self.viscosities))
        mach, viscosity = pairs[index % len(pairs)]
        start = draw_start(np.random.default_rng([seed, index]), grid, mach=mach, gamma=self.gamma)
        frames = solve(start, grid, shear=viscosity, bulk=viscosity, gamma=self.gamma)
        return Run(frames, {"mach": mach, "viscosity": viscosity})


def draw_start(rng: np.random.Generator, grid: Grid, *, mach: float, gamma: float) -> Frame:
    """Random waves on a gas at rest, half the time confined to a window."""
    density, temperature = rng.uniform(0.1, 10, size=2)
    rest = np.array([0, 0, density, density * temperature])[:, None, None]
    velocity = np.stack([_draw_waves(rng, grid) for _ in range(2)])
    velocity *= mach * np.sqrt(gamma * temperature) / np.hypot(*velocity).mean()
    ripples = [level * _draw_ripple(rng, grid) for level in rest[2:]]
    window = _draw_window(rng, grid) if rng.random() < 0.5 else 1
    return rest + window * np.stack([*velocity, *ripples])


def _draw_waves(rng: np.random.Generator, grid: Grid) -> Scalars:
    phases = rng.uniform(0, 2 * np.pi, size=(len(WAVES), len(WAVES)))
    amplitudes = np.exp(1j * phases) / np.sqrt(np.hypot(WAVES[:, None], WAVES))
    along_x, along_y = (np.exp(2j * np.pi * np.outer(a.points, WAVES)) for a in grid.axes)
    return (along_x @ amplitudes @ along_y.T).imag


def _draw_ripple(rng: np.random.Generator, grid: Grid) -> Scalars:
    """A relative change. The rare one that digs a vacuum is redrawn; PDEBench drops that run."""
    while True:
        waves = _draw_waves(rng, grid)
        ripple = rng.uniform(0.01, 0.2) * waves / np.abs(waves).mean()
        if ripple.min() > -1:
            return ripple


def _draw_window(rng: np.random.Generator, grid: Grid) -> Scalars:
    sides = []
    for axis in grid.axes:
        low, high = rng.uniform(0.1, 0.45), rng.uniform(0.55, 0.9)
        sides.append(np.tanh((axis.points - low) / 0.01) - np.tanh((axis.points - high) / 0.01))
    return np.outer(*sides) / 4


def solve(start: Frame, grid: Grid, *, shear: float, bulk: float, gamma: float) -> Iterator[Frame]:
    """The Euler solver, Strang-split with explicit steps of viscosity."""
    velocity, density, pressure = start[:2], start[2], start[3]
    energy = pressure / (gamma - 1) + density * (velocity**2).sum(axis=0) / 2
    conserved = np.stack([density, *density * velocity, energy])
    viscosities = shear + (bulk + shear / 3) * np.eye(2)

    def source(state: Frame, dt: float) -> None:
        _apply_viscosity(state, dt, grid, viscosities)

    for state in euler.solve(conserved, grid, gamma=gamma, source=source):
        yield np.stack(
            [*state[1:3] / state[0], state[0], (gamma - 1) * euler.internal_energy(state)]
        )


def _apply_viscosity(
    state: Frame, duration: float, grid: Grid, viscosities: Float[np.ndarray, "axis component"]
) -> None:
    """Advance the conserved `state` in place, under the stress alone."""
    density = np.ascontiguousarray(state[0])
    if not density.min() > 0:
        raise DivergedError("density is no longer positive")
    velocity = np.ascontiguousarray(state[1:3] / density)
    conductances = {
        dim: viscosity[:, None, None] / axis.spacing**2 * (density + np.roll(density, -1, dim)) / 2
        for dim, axis, viscosity in zip((-2, -1), grid.axes, viscosities, strict=True)
    }

    def inflow(values: Vectors) -> Vectors:
        total = np.zeros_like(values)
        for dim, conductance in conductances.items():
            flux = conductance * (np.roll(values, -1, dim) - values)
            total += flux - np.roll(flux, 1, dim)
        return total

    mixing = np.max(
        sum(each + np.roll(each, 1, dim) for dim, each in conductances.items()) / density
    )
    steps = max(1, math.ceil(duration * mixing / MIXING_PER_STEP))
    dt, squares = duration / steps, np.zeros_like(velocity)
    for _ in range(steps):
        squares += velocity**2
        velocity += dt / density * inflow(velocity)
    state[1:3] = density * velocity
    # The stress's work is the same diffusion applied to u²/2. It is linear, so once is enough.
    state[3] += dt * inflow(squares / 2).sum(axis=0)
