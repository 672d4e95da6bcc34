"""Shear layers that roll up, with a passive tracer: the Well's recipe, solved with Dedalus.

    u_t + u·∇u = −∇p + Δu/Re,  ∇·u = 0,  s_t + u·∇s = Δs/(Re Sc),  periodic on [0, 1] × [−1, 1]

An under-resolved run shows in the tracer, which leaves the range that it started in. The Well's
Reynolds numbers and thinnest layers need 256 × 512 modes or more.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pdecast.imports import optional
from pdecast.settings import Count, Positive, Some, unkeyed_default
from pdecast.sources.simulate.base import DivergedError, Equation, Frame, Run
from pdecast.trajectories.grid import Grid

# SBDF3 is stable up to 0.63 on the imaginary axis, and the fastest mode turns π per cell.
COURANT = 0.18
# Nothing drives the flow, so no honest speed comes near this multiple of the first.
RUNAWAY = 10


@dataclass(frozen=True, kw_only=True)
class ShearFlow(Equation):
    fields = ("velocity_x", "velocity_y", "pressure", "tracer", "vorticity")
    domain = ((0.0, 1.0), (-1.0, 1.0))
    sampling = "spectral"

    reynolds: Some[Positive] = (1e4, 5e4, 1e5, 5e5)
    schmidt: Some[Positive] = (0.1, 0.2, 0.5, 1, 2, 5, 10)
    layers: Some[Count] = (2, 4)
    blobs: Some[Count] = (2, 3, 4, 5)
    widths: Some[Positive] = (0.25, 0.5, 1, 2, 4)
    in_pairs: bool = unkeyed_default(False)
    """Each Reynolds number goes with the Schmidt number at its place, and not with all of them."""

    def __post_init__(self) -> None:
        if any(count % 2 for count in self.layers):
            raise ValueError("layers must be even, or the flow is not periodic")
        if self.in_pairs and len(self.reynolds) != len(self.schmidt):
            raise ValueError("in_pairs needs as many Schmidt numbers as Reynolds numbers")

    @property
    def starts(self) -> list[tuple[int, int, float]]:
        return sorted(set(itertools.product(self.layers, self.blobs, self.widths)))

    @property
    def fluids(self) -> list[tuple[float, float]]:
        combined = zip if self.in_pairs else itertools.product
        return sorted(set(combined(self.reynolds, self.schmidt)))

    @property
    def distinct_starts(self) -> float:
        return len(self.starts)

    @property
    def distinct_runs(self) -> float:
        return len(self.starts) * len(self.fluids)

    def run(self, index: int, seed: int, grid: Grid) -> Run:
        """Starts come in a seeded order; each round through them shifts the fluids by one."""
        rounds, place = divmod(index, len(self.starts))
        order = np.random.default_rng(seed).permutation(len(self.starts))
        layers, blobs, width = self.starts[order[place]]
        reynolds, schmidt = self.fluids[(place + rounds) % len(self.fluids)]
        start = layered_start(grid, layers=layers, blobs=blobs, width=width)
        frames = solve(start, grid, viscosity=1 / reynolds, diffusivity=1 / (reynolds * schmidt))
        return Run(
            frames,
            {
                "reynolds": reynolds,
                "schmidt": schmidt,
                "layers": layers,
                "blobs": blobs,
                "width": width,
            },
        )


def layered_start(grid: Grid, *, layers: int, blobs: int, width: float) -> Frame:
    """Velocity and tracer of alternating layers, with a ripple across each interface."""
    x, y = np.meshgrid(*(axis.points for axis in grid.axes), indexing="ij")
    along, across = np.full_like(x, 0.5), np.zeros_like(x)
    for layer in range(layers):
        sign = (-1) ** (layer + 1)
        distance = 5 * layers * (y + 1 - (2 * layer + 1) / layers) / width
        along += sign * np.tanh(distance) / 2
        across += sign * 0.1 * np.sin(blobs * np.pi * x) * np.exp(-(distance**2))
    return np.stack([along, across, along])


def solve(
    start: Frame,
    grid: Grid,
    *,
    viscosity: float,
    diffusivity: float,
    scheme: str = "SBDF3",
    substeps: int = 0,
) -> Iterator[Frame]:
    """Evolve (velocity_x, velocity_y, tracer), yielding all of `ShearFlow.fields`.

    The unknown is the stream function, so every frame is divergence-free, the first included,
    and pressure is solved for only when a frame is written. By default the speed sets the
    `substeps` to a frame.
    """
    d3 = optional("dedalus.public")
    coords = d3.CartesianCoordinates("x", "y")
    dist = d3.Distributor(coords, dtype=np.float64)
    # SciPy's transforms cost more to call, and less on large arrays.
    library = "scipy" if math.prod(grid.shape) > 64 * 128 else "fftw"
    bases = tuple(
        d3.RealFourier(coords[axis.name], len(axis.points), bounds, dealias=3 / 2, library=library)
        for axis, bounds in zip(grid.axes, ShearFlow.domain, strict=True)
    )
    stream, tracer, pressure = (dist.Field(bases=bases) for _ in range(3))
    given, drift = dist.VectorField(coords, bases=bases), dist.VectorField(coords)
    given["g"], tracer["g"] = start[:2], start[2]
    drift["g"] = start[:2].mean(axis=(1, 2), keepdims=True)
    velocity = drift + d3.skew(d3.grad(stream))
    vorticity = d3.lap(stream)

    def poisson(unknown: Any, source: Any) -> Any:
        gauge = dist.Field()
        problem = d3.LBVP([unknown, gauge])
        problem.add_equation((d3.lap(unknown) + gauge, source))
        problem.add_equation((d3.integ(unknown), 0))
        return problem.build_solver()

    poisson(stream, -d3.div(d3.skew(given))).solve()
    pressure_solver = poisson(pressure, -d3.div(velocity @ d3.grad(velocity)))

    # Dedalus takes longer over a dot product than over its components.
    dx, dy = (partial(d3.Differentiate, coord=coord) for coord in coords.coords)
    u, v = drift["g"][0].item() - dy(stream), drift["g"][1].item() + dx(stream)
    gauge = dist.Field()
    problem = d3.IVP([stream, tracer, gauge])
    for left, carried in (
        (d3.dt(vorticity) - viscosity * d3.lap(vorticity) + gauge, vorticity),
        (d3.dt(tracer) - diffusivity * d3.lap(tracer), tracer),
    ):
        problem.add_equation((left, -(u * dx(carried) + v * dy(carried))))
    problem.add_equation((d3.integ(stream), 0))
    solver = problem.build_solver(getattr(d3, scheme))

    steps = first_steps = _steps_per_frame(start, grid)
    while True:
        pressure_solver.solve()
        frame = np.stack([*_values(velocity), *map(_values, (pressure, tracer, vorticity))])
        yield frame
        # Whole steps land exactly on the frame time. They never lengthen again, because each
        # change of length refactorises the solver's matrices.
        is_finite = np.isfinite(frame).all()
        if (
            not is_finite
            or (steps := max(steps, _steps_per_frame(frame, grid))) > RUNAWAY * first_steps
        ):
            raise DivergedError(f"the velocity ran away at t = {solver.sim_time:.4g}")
        for _ in range(count := substeps or steps):
            solver.step(grid.interval / count)


def _steps_per_frame(frame: Frame, grid: Grid) -> int:
    cells_per_time = sum(np.abs(frame[i]) / axis.spacing for i, axis in enumerate(grid.axes))
    return max(1, math.ceil(np.max(cells_per_time) * grid.interval / COURANT))


def _values(expression: Any) -> Frame:
    field = expression.evaluate()
    field.change_scales(1)
    return field["g"].copy()
