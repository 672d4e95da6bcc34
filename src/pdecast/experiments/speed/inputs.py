"""The files that the commands are timed on. No method was tuned on these runs."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from pdecast.sources.simulate.base import record
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.trajectories.subsample import subsample

SEED, CONTEXT = 22, 16


class Input(NamedTuple):
    name: str
    make: Callable[[int], xr.Dataset]
    """From a number of frames, fields over (time, *space)."""


def lawless(shape: tuple[int, ...], smooth: bool) -> Input:
    """Four smooth random fields. In time they are smooth too, or keep 0.9 of the last frame."""

    def make(frames: int) -> xr.Dataset:
        rng, dims = np.random.default_rng(SEED), ("time", *"xyz"[: len(shape)])

        def field() -> np.ndarray:
            shocks = rng.standard_normal((frames, *shape), np.float32)
            widths = (1.5 if smooth else 0, *[4] * len(shape))
            values = ndimage.gaussian_filter(shocks, widths, mode="wrap")
            for frame in range(1, 0 if smooth else frames):
                values[frame] = 0.9 * values[frame - 1] + np.sqrt(1 - 0.9**2) * values[frame]
            return values

        coords = {dim: np.arange(n) / n for dim, n in zip(dims, (frames, *shape), strict=True)}
        return xr.Dataset({name: (dims, field()) for name in "abcd"}, coords)

    return Input("smooth" if smooth else "jittery", make)


def simulated(
    name: str, shape: tuple[int, ...], interval: float, skip: int, finer: int = 1, **physics: Any
) -> Input:
    """One of the studies' equations, from the frame `skip` on."""
    return Input(name, partial(_simulate, name, shape, interval, skip, finer, physics))


def _simulate(
    name: str,
    shape: tuple[int, ...],
    interval: float,
    skip: int,
    finer: int,
    physics: dict[str, Any],
    frames: int,
) -> xr.Dataset:
    family = resolve_name(EQUATIONS[name])(**physics)
    grid = family.grid(tuple(finer * cells for cells in shape), interval)
    run = subsample(record(family.run(0, SEED, grid), skip + frames, grid), shape, family.sampling)
    fields = run.isel(trajectory=0, time=slice(skip, None)).reset_coords(drop=True)
    return fields[list(family.fields)].astype(np.float32)


def of_no_equation(side: int) -> list[Input]:
    """At a side of 128: 128², ten times its cells, and 64³."""
    shapes = [(side, side), (side * 25 // 8,) * 2, (side // 2,) * 3]
    return [lawless(shape, smooth) for smooth in (True, False) for shape in shapes]


def of_flows(side: int) -> list[Input]:
    """At a side of 128, on the grids and frame intervals of the study `benchmark`."""
    square = (side, side)
    return [
        simulated("burgers", (8 * side,), 0.01, 10),
        simulated("diffusion_reaction", square, 0.05, 20),
        simulated("shallow_water", square, 0.01, 20),
        simulated("incompressible_ns", square, 0.005, 100),
        simulated("shear_flow", (side, 2 * side), 0.1, 10, reynolds=(1e4,), widths=(1,)),
        simulated("euler", square, 0.015, 10, finer=2),
    ]


def of_patterns(side: int) -> list[Input]:
    return [
        simulated("burgers", (side,), 0.01, 10, viscosities=(0.1,)),
        simulated("diffusion_reaction", (side, side), 0.05, 20),
    ]
