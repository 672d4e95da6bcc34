"""Incompressible flow in a box, pushed by the particles that it carries: PDEBench's recipe.

    u_t + u·∇u = −∇p + ν Δu + s f,  ∇·u = 0,  s_t + u·∇s = 0,  on the unit square, no-slip walls

The force f is steady and differs between runs, but is not a field: a forecaster must infer it.
Nothing diffuses the particles s, so the limiter sets the width of their filaments. The start
slips along the walls, and boundary layers form in the first frames.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.settings import NonNegative, Positive
from pdecast.sources.simulate.base import DivergedError, Equation, Frame, Run
from pdecast.trajectories.grid import Grid

type Cells = Float[np.ndarray, "x y"]
type XFaces = Float[np.ndarray, "x+1 y"]
type YFaces = Float[np.ndarray, "x y+1"]
type Force = Float[np.ndarray, "2 x y"]

# Summed over both axes. Up to here, the limited scheme makes no new extreme of the particles.
COURANT = 0.5
# Third-order Runge-Kutta is stable up to 2.51 on the negative real axis.
DECAY_PER_STEP = 2


@dataclass(frozen=True, kw_only=True)
class IncompressibleNS(Equation):
    fields = ("Vx", "Vy", "particles")
    domain = ((0.0, 1.0), (0.0, 1.0))
    sampling = "cell_means"
    boundary = "wall"

    viscosity: Positive = 0.01
    forcing: NonNegative = 1.0
    """The standard deviation of each component of f."""

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        rng = np.random.default_rng([seed, index])
        start = draw_noise(rng, (3, *grid.shape), slope=2)
        force = self.forcing * draw_noise(rng, (2, *grid.shape), slope=6, above=2.1)
        frames = solve(start, grid, viscosity=self.viscosity, force=force)
        return Run(frames, {"viscosity": self.viscosity})


def draw_noise(
    rng: np.random.Generator, shape: tuple[int, ...], *, slope: float, above: float = 0
) -> Frame:
    """Gaussian fields of unit variance, with amplitude n^−slope at n > `above` waves per box."""
    waves = np.hypot(*np.ix_(*(np.fft.fftfreq(cells, 1 / cells) for cells in shape[1:])))
    amplitude = np.where(waves > above, waves, np.inf) ** -slope
    noise = np.fft.ifft2(amplitude * np.fft.fft2(rng.standard_normal(shape))).real
    return noise / noise.std(axis=(1, 2), keepdims=True)


class Flow(NamedTuple):
    """A state on the staggered grid. Each velocity is zero on the walls that it would cross."""

    u: XFaces
    v: YFaces
    particles: Cells


def solve(start: Frame, grid: Grid, *, viscosity: float, force: Force) -> Iterator[Frame]:
    """Staggered finite volumes, with a projection at each stage of SSP Runge-Kutta 3.

    The start is projected too, so unlike PDEBench's, the first frame is divergence-free.
    """
    flow = _project(Flow(_to_faces(start[0]), _to_faces(start[1].T).T, start[2]), grid)
    while True:
        yield np.stack([_midpoints(flow.u), _midpoints(flow.v.T).T, flow.particles])
        remaining = grid.interval
        while remaining > 0:
            dt = remaining / math.ceil(remaining * _steps_per_time(flow, grid, viscosity, force))
            stage = flow
            for weight in (1, 1 / 4, 2 / 3):
                terms = zip(flow, stage, _rate(stage, grid, viscosity, force), strict=True)
                blend = (old + weight * (new + dt * rate - old) for old, new, rate in terms)
                stage = _project(Flow(*blend), grid)
            flow, remaining = stage, remaining - dt


def _steps_per_time(flow: Flow, grid: Grid, viscosity: float, force: Force) -> float:
    dx, dy = (axis.spacing for axis in grid.axes)
    crossing = np.abs(flow.u).max() / dx + np.abs(flow.v).max() / dy
    # A fluid at rest may be moving fast by the end of the step.
    gathering = np.sqrt(np.abs(flow.particles * force).max() / min(dx, dy))
    decay = 4 * viscosity * (dx**-2 + dy**-2)
    steps = float((crossing + gathering) / COURANT + decay / DECAY_PER_STEP)
    if not math.isfinite(steps):
        raise DivergedError("the flow is no longer finite")
    return steps


def _rate(flow: Flow, grid: Grid, viscosity: float, force: Force) -> Flow:
    """All but the pressure. Each term is written along x, and transposed to act along y."""
    (u, v, s), (dx, dy) = flow, (axis.spacing for axis in grid.axes)
    return Flow(
        _acceleration(u, v, dx, dy, viscosity) + _to_faces(s * force[0]),
        (_acceleration(v.T, u.T, dy, dx, viscosity) + _to_faces((s * force[1]).T)).T,
        _inflow(s, u) / dx + _inflow(s.T, v.T).T / dy,
    )


def _acceleration(u: XFaces, v: YFaces, dx: float, dy: float, viscosity: float) -> XFaces:
    """Central fluxes of momentum, which conserve kinetic energy apart from viscosity."""
    # Mirror images beyond the side walls make the fluid stick to them.
    mirrored = np.hstack([-u[:, :1], u, -u[:, -1:]])[1:-1]
    along = _midpoints(u) ** 2 - viscosity / dx * np.diff(u, axis=0)
    across = _midpoints(mirrored.T).T * _midpoints(v) - viscosity / dy * np.diff(mirrored, axis=1)
    return _between_zeros(-np.diff(along, axis=0) / dx - np.diff(across, axis=1) / dy)


def _inflow(carried: Cells, u: XFaces) -> Cells:
    """Upwind fluxes, from slopes under the MC limiter."""
    jumps = _between_zeros(np.diff(carried, axis=0))
    left, right = jumps[:-1], jumps[1:]
    lowest = np.minimum(np.maximum(left, right), 0)
    highest = np.maximum(np.minimum(left, right), 0)
    to_edge = np.clip((left + right) / 4, lowest, highest)
    upwind = np.where(u[1:-1] > 0, (carried + to_edge)[:-1], (carried - to_edge)[1:])
    return -np.diff(_between_zeros(u[1:-1] * upwind), axis=0)


def _project(flow: Flow, grid: Grid) -> Flow:
    """Remove the divergence. Cosines diagonalise the pressure's Laplacian between walls."""
    from scipy.fft import dctn, idctn

    dx, dy = (axis.spacing for axis in grid.axes)
    kx, ky = (np.sin(np.pi / 2 * np.arange(cells) / cells) for cells in grid.shape)
    laplacian = -((2 * kx[:, None] / dx) ** 2) - (2 * ky / dy) ** 2
    laplacian[0, 0] = np.inf
    divergence = np.diff(flow.u, axis=0) / dx + np.diff(flow.v, axis=1) / dy
    pressure = idctn(dctn(divergence) / laplacian)
    return Flow(
        flow.u - _between_zeros(np.diff(pressure, axis=0)) / dx,
        flow.v - _between_zeros(np.diff(pressure.T, axis=0)).T / dy,
        flow.particles,
    )


def _to_faces(values: Cells) -> XFaces:
    return _between_zeros(_midpoints(values))


def _midpoints(values: Float[np.ndarray, "n m"]) -> Float[np.ndarray, "n-1 m"]:
    return (values[:-1] + values[1:]) / 2


def _between_zeros(inner: Float[np.ndarray, "x-1 y"]) -> XFaces:
    wall = np.zeros_like(inner[:1])
    return np.concatenate([wall, inner, wall])
