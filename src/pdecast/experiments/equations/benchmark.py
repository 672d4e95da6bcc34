"""Measurements on a set of equations. Each yields the rows of a table."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pdecast.experiments.equations.sindy import Sindy
from pdecast.experiments.equations.solvers import CONTEXT, STEPS, Box, Reference
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Persistence
from pdecast.scores import Frames, nrmse
from pdecast.trajectories.grid import Grid

type Measurement = dict[str, str | float]
type Problems = Sequence[Callable[[], Reference]]

NEGLIGIBLE = 1e-5
"""Errors below this count as equal."""


def accuracy(equations: Problems, noise: float) -> Iterator[Measurement]:
    """`auto`'s true and expected errors. Any noise is in the later frames too, as in a file."""
    for equation in equations:
        solution = equation()
        frames = with_noise(solution.frames[None], noise)
        forecast = _timed(Auto(), frames, solution.grid)[0]
        errors = nrmse(forecast.values, frames[:, CONTEXT:])[0]
        expected = forecast.diagnostics["expected_error"][0]
        held = _timed(Persistence(), frames, solution.grid)[0]
        ratio = max(errors[7], NEGLIGIBLE) / max(expected[7], NEGLIGIBLE)
        yield {
            "equation": equation.__name__,
            "noise": noise,
            "method": forecast.diagnostics["method"][0],
            "t+8": errors[7],
            "expected": expected[7],
            "within 3×": "yes" if 1 / 3 <= ratio <= 3 else "no",
            "t+32": errors[31],
            "persistence t+32": nrmse(held.values, frames[:, CONTEXT:])[0, 31],
        }


def against_pysindy(equations: Problems, noise: float) -> Iterator[Measurement]:
    """Errors against the clean frames, and `terms`'s whole time over PySINDy's fitting time."""
    for equation in equations:
        solution = equation()
        frames, truth = with_noise(solution.frames[None], noise), solution.frames[None, CONTEXT:]
        ours, seconds = _timed(Terms(), frames, solution.grid)
        theirs = _timed(sindy := Sindy(), frames, solution.grid)[0]
        row: Measurement = {"equation": equation.__name__, "noise": noise}
        for lead in (8, 32):
            for name, forecast in [("terms", ours), ("PySINDy", theirs)]:
                row[f"{name} t+{lead}"] = nrmse(forecast.values, truth)[0, lead - 1]
        yield row | {"time ratio": seconds / sindy.seconds}


def cost() -> Iterator[Measurement]:
    """`auto`'s processor time on two problems, and on about ten times their points."""
    for problem, sizes in [(burgers, (1024, 10240)), (reaction, (128, 400))]:
        times = []
        for size in sizes:
            solution = problem(size)
            frames = solution.frames[None]
            forecast, seconds = _timed(Auto(), frames, solution.grid)
            times.append(seconds)
            yield {
                "field × grid": " × ".join(map(str, frames.shape[2:])),
                "t+32": nrmse(forecast.values, frames[:, CONTEXT:])[0, 31],
                "seconds": seconds,
                "over the small grid": seconds / times[0],
            }


def with_noise(frames: Frames, share: float) -> Frames:
    """Add white noise: `share` times each field's deviation in the context."""
    spread = frames[:, :CONTEXT].std(axis=(0, 1, *range(3, frames.ndim)), keepdims=True)
    return frames + share * spread * np.random.default_rng(0).standard_normal(frames.shape)


def _timed(forecaster: Forecaster, frames: Frames, grid: Grid) -> tuple[Forecast, float]:
    started = time.process_time()
    forecast = forecaster.forecast(frames[:, :CONTEXT], STEPS, grid)
    return forecast, time.process_time() - started


def burgers(points: int) -> Reference:
    box = Box(2 * np.pi, points)
    start, linear = {"u": np.sin(box.x[0]) + np.cos(3 * box.x[0]) / 3}, [-0.02 * box.k2]
    return box.solve(start, linear, lambda u: [-u * box.d(u)], interval=0.03, substeps=20)


def reaction(side: int) -> Reference:
    box = Box(2, side, side)
    return box.solve(
        {"u": box.random(0, 6), "v": box.random(1, 6)},
        [1 - 1e-3 * box.k2, -1 - 5e-3 * box.k2],
        lambda u, v: [-(u**3) - v, u],
        interval=0.05,
        substeps=2,
        skip=4,
    )
