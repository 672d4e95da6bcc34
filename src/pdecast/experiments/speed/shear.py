"""Solving the shear flow's equation as found, against solvers given the true one, at equal error.

The reference is Dedalus on more modes. The peers take the fewest modes along each axis, and then
the longest steps, with which they err no more than we do.
"""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from itertools import islice, takewhile
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch

from pdecast.experiments.speed.resampling import resampled
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, Seconds, TimedCase
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.fluids.equation import FluidEquation
from pdecast.forecasters.terms.frames import Frame, Series
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse
from pdecast.sources.simulate import shear_flow
from pdecast.sources.simulate.base import DivergedError

logger = logging.getLogger(__name__)

FLOW, INTERVAL, STEPS = shear_flow.ShearFlow(), 0.2, 15
EVOLVED = [0, 1, 3]
"""The velocity and the tracer, on which errors are measured."""
LEEWAY = 1.2
"""A peer's settings are a notch apart, so it may err this much more than we do."""
NOTCHES, LONGER = 16, 1.15
"""A peer's modes go by such parts of the frames' cells, and its steps by this factor."""


class Problem(NamedTuple):
    start: Frame
    viscosity: float
    """It is the tracer's diffusivity too."""


class Effort(NamedTuple):
    modes: tuple[int, ...]
    substeps: int
    """To a frame."""


class Peer(NamedTuple):
    name: str
    run: Callable[[Problem, Effort], tuple[Series, Seconds]]
    """Gives the evolved fields after the start, on its own modes, and its time without set-up."""
    courant: float
    """A number at which it is stable on this flow."""


def solve_shear(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    side = max(settings.side // 2, 16)
    frames, problem = _reference(side)
    equation = explain(frames, FLOW.grid(frames.shape[2:], INTERVAL)).equation
    if not isinstance(equation, FluidEquation):
        raise DisagreementError("no flow was found in the frames")

    def error(values: Series) -> float:
        found = resampled(values, frames.shape[2:])
        return float(nrmse(found[None], frames[None, 1:, EVOLVED]).mean())

    def ours() -> Series:
        return solve(equation, frames[0], STEPS).values[:, EVOLVED]

    errors = {"ours": error(ours())}
    search = _Search(problem, frames, error, LEEWAY * errors["ours"])
    # Of Dedalus's schemes these go the furthest for each evaluation of the terms.
    schemes = [
        Peer(name, partial(_by_dedalus, name), courant)
        for name, courant in [("RK443", 0.7), ("SBDF3", 0.27)]
    ]
    modes = search.fewest_modes(schemes[0])
    rivals = {"baseline": schemes}
    if find_spec("exponax"):
        rivals["exponax"] = [Peer("exponax", _by_exponax, 0.9)]
    else:
        logger.warning("solve_shear leaves out exponax, which is not installed")

    variants: dict[str, Callable[[], object]] = {"ours": ours}
    size = f"{side}×{2 * side} frames;{modes[0]}×{modes[1]} modes"
    for name, peers in rivals.items():
        peer, effort = search.fastest(peers, modes)
        variants[name] = partial(_seconds_of, peer, problem, effort)
        errors[name] = search.trial(peer, effort)[0]
        size += f";{peer.name} in {effort.substeps} steps"

    def check() -> None:
        mine, theirs = error(ours()), errors["baseline"]
        if not theirs / LEEWAY <= mine <= 3 * theirs:
            raise DisagreementError(f"our error is {mine:.1e}, and Dedalus's is {theirs:.1e}")

    yield TimedCase("solve_shear", size, variants, check, errors=errors)


def _reference(side: int) -> tuple[Series, Problem]:
    """A coarser grid gets a smoother flow. At a side of 64 the Reynolds number is 10⁴."""
    grid, viscosity = FLOW.grid((side, 2 * side), INTERVAL), 1e-4 * (64 / side) ** 2
    start = shear_flow.layered_start(grid, layers=2, blobs=2, width=64 / side)
    finer = 3 * side // 2, 4 * side  # The layers are thin only across the flow.
    run = _dedalus_frames("RK443", Problem(start, viscosity), Effort(finer, max(side // 2, 16)))
    frames = resampled(np.stack(list(islice(run, 1 + STEPS))), grid.shape)
    return frames, Problem(frames[0, EVOLVED], viscosity)


class _Search:
    """For a peer's least effort, one notch at a time."""

    def __init__(
        self, problem: Problem, frames: Series, error: Callable[[Series], float], bound: float
    ) -> None:
        self._problem, self._frames, self._error, self._bound = problem, frames, error, bound
        self.trial = cache(self._trial)

    def fewest_modes(self, peer: Peer) -> tuple[int, ...]:
        """They serve every peer, as all keep the same Fourier modes without aliasing."""
        cells = np.array(self._frames.shape[2:])
        notch, modes = np.maximum(cells // NOTCHES, 2), cells // [2, 1]
        while not self._holds(peer, self._effort(modes, peer.courant)):
            if np.all((modes := modes + notch) >= 3 * cells // 2 + notch):
                raise DisagreementError("Dedalus reaches our error only on the reference's grid")
        for less in np.diag(notch):
            while np.all(modes - less > notch):
                if not self._holds(peer, self._effort(modes - less, peer.courant)):
                    break
                modes = modes - less
        return tuple(modes.tolist())

    def fastest(self, peers: list[Peer], modes: tuple[int, ...]) -> tuple[Peer, Effort]:
        """Each with its longest steps."""
        found = []
        for peer in peers:
            counts = {self._effort(modes, peer.courant * LONGER**n) for n in range(-3, 8)}
            efforts, safe = sorted(counts, reverse=True), self._effort(modes, peer.courant)
            holds, at = partial(self._holds, peer), efforts.index(safe)
            held = [*takewhile(holds, efforts[at:])] or [*islice(filter(holds, efforts[at::-1]), 1)]
            found += [(peer, effort) for effort in held[-1:]]
        if not found:
            raise DisagreementError(f"{peers[0].name} does not reach our error")
        return min(found, key=lambda each: self.trial(*each)[1])

    def _effort(self, modes: Any, courant: float) -> Effort:
        nx, ny = map(int, modes)
        speeds = nx * np.abs(self._frames[:, 0]) + ny / 2 * np.abs(self._frames[:, 1])
        return Effort((nx, ny), ceil(INTERVAL * speeds.max() / courant))

    def _holds(self, peer: Peer, effort: Effort) -> bool:
        return self.trial(peer, effort)[0] <= self._bound

    def _trial(self, peer: Peer, effort: Effort) -> tuple[float, float]:
        """The error and the seconds."""
        with suppress(DivergedError), np.errstate(all="ignore"):
            values, seconds = peer.run(self._problem, effort)
            return self._error(values), seconds.value
        return np.inf, np.inf


def _seconds_of(peer: Peer, problem: Problem, effort: Effort) -> Seconds:
    return peer.run(problem, effort)[1]


def _dedalus_frames(scheme: str, problem: Problem, effort: Effort) -> Iterator[Frame]:
    return shear_flow.solve(
        resampled(problem.start, effort.modes),
        FLOW.grid(effort.modes, INTERVAL),
        viscosity=problem.viscosity,
        diffusivity=problem.viscosity,
        scheme=scheme,
        substeps=effort.substeps,
    )


def _by_dedalus(scheme: str, problem: Problem, effort: Effort) -> tuple[Series, Seconds]:
    run = _dedalus_frames(scheme, problem, effort)
    frames = list(islice(run, 1, 2))  # Its first steps factorise its matrices.
    began = time.perf_counter()
    frames += islice(run, STEPS - 1)
    seconds = (time.perf_counter() - began) * STEPS / (STEPS - 1)
    return np.stack(frames)[:, EVOLVED], Seconds(seconds)


def _by_exponax(problem: Problem, effort: Effort) -> tuple[Series, Seconds]:
    """By its ETDRK4, in single precision. Its own steppers have square boxes and no tracer."""
    os.environ["PJRT_NPROC"] = "1"  # JAX sizes its pool of threads by this.
    import jax
    from exponax.etdrk import ETDRK4
    from jax import numpy as jnp

    shape = nx, ny = tuple(3 * modes // 2 for modes in effort.modes)
    mx, my = np.ix_(np.fft.fftfreq(nx, 1 / nx), np.arange(ny // 2 + 1))
    kept = (3 * np.abs(mx) < nx) & (3 * my < ny)
    dx, dy = 2j * np.pi * mx * kept, 1j * np.pi * my * kept
    laplacian = (dx**2 + dy**2).real
    to_velocity = np.stack([-dy, dx]) / np.where(laplacian < 0, laplacian, np.inf)
    start = resampled(problem.start, shape)
    drift = start[:2].mean(axis=(1, 2), keepdims=True)

    def fields(state: Any) -> Any:
        """The state is the modes of the vorticity and the tracer."""
        velocity = jnp.fft.irfft2(to_velocity * state[0], shape) + drift
        return jnp.concatenate([velocity, jnp.fft.irfft2(state[1:], shape)])

    def advection(state: Any) -> Any:
        u, v, s = fields(state)
        shear, normal, along, across = jnp.fft.rfft2(
            jnp.stack([u * v, v * v - u * u, u * s, v * s])
        )
        vorticity = (dy**2 - dx**2) * shear - dx * dy * normal
        return jnp.stack([vorticity, -dx * along - dy * across])

    linear = jnp.asarray(problem.viscosity * laplacian[None] + 0j)
    stepper = ETDRK4(INTERVAL / effort.substeps, linear, advection)

    def frame(state: Any, _: None) -> tuple[Any, Any]:
        state = jax.lax.fori_loop(0, effort.substeps, lambda _, q: stepper.step_fourier(q), state)
        return state, fields(state)

    u, v, s = np.fft.rfft2(start)
    first = jnp.asarray(np.stack([dx * v - dy * u, kept * s]))
    run = jax.jit(lambda q: jax.lax.scan(frame, q, length=STEPS)[1]).lower(first).compile()
    began = time.perf_counter()
    return np.asarray(run(first)), Seconds(time.perf_counter() - began)
