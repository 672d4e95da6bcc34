"""Solving the Euler equations as found, against PyClaw given the true ones, at equal error.

The problem is four states of a gas in a periodic square. The reference is PyClaw's own solution on
a finer grid, so the errors that it shares with the peer count for the peer.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch

from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, TimedCase
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse
from pdecast.sources.simulate.clawpack import evolve, import_clawpack
from pdecast.sources.simulate.euler import Euler, draw_start

GAS, INTERVAL, STEPS = Euler(), 0.012, 15
SCHEMES = ("split", "unsplit", "weno")
"""PyClaw's classic solver, one axis at a time or with transverse waves, and SharpClaw."""
FRAMES, REFERENCE = 2, 16
"""The cells along an axis, for each on which errors are measured."""
LEEWAY = 1.1
"""The peer's grids are a step apart, so it may err this much more than we do."""


def solve_euler(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    side = max(settings.side // 4, 12)
    # Its jumps lie on faces of every grid, so that all solve the same problem.
    start = draw_start(np.random.default_rng(0), GAS.grid((side, side), INTERVAL), gamma=GAS.gamma)
    frames = _means(_by_pyclaw("unsplit", start, REFERENCE), FRAMES * side)
    equation = explain(frames, GAS.grid(frames.shape[2:], INTERVAL)).equation
    if not isinstance(equation, ConservationLaw):
        raise DisagreementError("no conservation law was found")
    law = replace(equation, chaotic=False)  # One solution, like the peer's, and no ensemble.

    def error(values: Series) -> float:
        found, expected = (_means(each[-STEPS:], side)[None] for each in (values, frames))
        return float(nrmse(found, expected).mean())

    def ours() -> Series:
        return solve(law, frames[0], STEPS).values

    errors = {"ours": error(ours())}
    scheme, factor, errors["baseline"] = _fastest_peer(start, error, LEEWAY * errors["ours"])

    def check() -> None:
        mine, theirs = (error(variants[name]()) for name in ("ours", "baseline"))
        if not theirs / LEEWAY <= mine <= 1.5 * theirs:
            raise DisagreementError(f"our error is {mine:.1e}, and PyClaw's is {theirs:.1e}")

    variants: dict[str, Any] = {
        "baseline": partial(_by_pyclaw, scheme, start, factor),
        "ours": ours,
    }
    size = f"{FRAMES * side}² frames, PyClaw {scheme} on {factor * side}²"
    yield TimedCase("solve_euler", size, variants, check, errors=errors)


def _fastest_peer(
    start: np.ndarray, error: Callable[[Series], float], bound: float
) -> tuple[str, int, float]:
    """The scheme and the factor that are soonest within the bound, and their error."""
    least, best = np.inf, None
    for scheme in SCHEMES:
        for factor in range(FRAMES, 3 * REFERENCE // 4):
            began = time.process_time()
            frames = _by_pyclaw(scheme, start, factor)
            if (seconds := time.process_time() - began) > least:
                break
            if (found := error(frames)) <= bound:
                least, best = seconds, (scheme, factor, found)
                break
    if best is None:
        raise DisagreementError("PyClaw reaches our error only near the reference's own grid")
    return best


def _by_pyclaw(scheme: str, start: np.ndarray, factor: int) -> Series:
    """With each of the start's cells split `factor` times along each axis."""
    pyclaw, riemann = import_clawpack()
    solver: Any = (pyclaw.SharpClawSolver2D if scheme == "weno" else pyclaw.ClawSolver2D)(
        riemann.euler_4wave_2D
    )
    if scheme != "weno":
        solver.dimensional_split, solver.transverse_waves = scheme == "split", 2
    cells = start.repeat(factor, axis=1).repeat(factor, axis=2)
    frames = evolve(solver, cells, GAS.grid(cells.shape[1:], INTERVAL), gamma=GAS.gamma)
    return np.stack(list(islice(frames, 1 + STEPS)))


def _means(frames: Series, side: int) -> Series:
    factor = frames.shape[-1] // side
    return frames.reshape(*frames.shape[:2], side, factor, side, factor).mean(axis=(3, 5))
