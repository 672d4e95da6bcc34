"""A context as a few series of numbers, and the choice among a method's variants by backtest."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator

import numpy as np
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.backtest import ABRUPT
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.norms import sizes
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type Amplitudes = Float[np.ndarray, "time pattern"]
"""Of the context's principal patterns, about its mean, strongest first."""
type Variants = Iterator[tuple[Hashable, Amplitudes]]

FEWEST_FRAMES, MOST_FRAMES, LONGEST_BACKTEST = 3, 512, 32
EXACT_WORK = 2**26
FLAWLESS = 1e-7
"""With less relative error, one test is evidence enough."""
SIMPLICITY = 1.02
"""The factor on the error of each later variant, so that a near tie goes to the simpler."""


def principal_series(rows: Amplitudes) -> tuple[Amplitudes, Float[np.ndarray, " pattern"]]:
    """The left singular vectors and the singular values that are more than rounding."""
    if rows.size * len(rows) < EXACT_WORK or rows.shape[1] < len(rows):
        square, floor = np.linalg.qr(rows.T, mode="r").T, 1e-12
        left, strengths, _ = np.linalg.svd(square, full_matrices=False)
    else:  # The method of snapshots is ten times faster, and keeps half the digits.
        (powers, left), floor = np.linalg.eigh(rows @ rows.T), 1e-7
        left, strengths = left[:, ::-1], np.sqrt(np.maximum(powers[::-1], 0))
    rank = max(1, int(np.sum(strengths > floor * strengths[0])))
    return left[:, :rank], strengths[:rank] + 1e-300


class Statistical(ABC):
    name: str

    @abstractmethod
    def variants(self, series: Amplitudes, steps: int, grid: Grid) -> Variants:
        """Each one's name and forecast, the simplest first."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if context.shape[1] < FEWEST_FRAMES:
            raise PdecastError(
                f"too few frames: {FEWEST_FRAMES} are needed, not {context.shape[1]}"
            )
        members = [self._one(each[-MOST_FRAMES:], steps, grid) for each in context]
        used = [{self.name: min(context.shape[1], MOST_FRAMES)}]
        return Forecast.concatenate([Forecast(each[None], frames_used=used) for each in members])

    def _one(
        self, frames: Float[np.ndarray, "time field *space"], steps: int, grid: Grid
    ) -> np.ndarray:
        cells = frames.reshape(*frames.shape[:2], -1)
        mean = cells.mean(axis=0, dtype=np.float64)
        swing = cells - mean
        swing[:, np.isnan(mean)] = 0
        # Each field counts alike, whatever its units.
        size = np.sqrt(np.mean(sizes(swing) ** 2, axis=0))[:, None] + 1e-300
        flat = np.divide(swing, size, out=swing).reshape(len(cells), -1)
        left, strengths = principal_series(flat)
        later = self._best(left * strengths, steps, grid) / strengths @ left.T @ flat
        values = later.reshape(steps, *mean.shape)
        values *= size
        values += mean
        for field in np.flatnonzero(np.fmin.reduce(cells, axis=(0, 2)) == 0):
            np.maximum(values[:, field], 0, out=values[:, field])
        return values.reshape(steps, *frames.shape[1:]).astype(frames.dtype, copy=False)

    def _best(self, series: Amplitudes, steps: int, grid: Grid) -> Amplitudes:
        """The variant that errs least from a few origins. The choice does not depend on `steps`."""
        finals = dict(self.variants(series, steps, grid))
        longest = int(np.clip(len(series) // 4, 1, LONGEST_BACKTEST))
        tests = {
            origin: dict(self.variants(series[:-origin], origin + 1, grid))
            for origin in {longest, max(1, longest // 2)}
        }
        # An early origin may leave too few frames for any of the variants.
        tests = {origin: test for origin, test in tests.items() if test.keys() & finals.keys()}
        best, least = np.zeros((steps, series.shape[1])), np.inf
        for name, forecast in finals.items():
            runs = {origin: test.get(name) for origin, test in tests.items()}
            error = _log_error(runs, series, forecast[0]) if runs else 0
            if error < least - np.log(SIMPLICITY) and np.isfinite(forecast[0]).all():
                best, least = forecast, error
        return best


def _log_error(
    runs: dict[int, Amplitudes | None], series: Amplitudes, first: Float[np.ndarray, " pattern"]
) -> float:
    """Of a variant with these runs, each to one frame past the series, and this `first` frame."""
    made = {origin: run for origin, run in runs.items() if run is not None}
    errors = [_rms(run[:-1] - series[-origin:]) for origin, run in made.items()]
    if len(made) < len(runs) and not min(errors, default=np.inf) < FLAWLESS * _rms(series):
        return np.inf
    # A fit may go wrong only once it has all the frames.
    jump = _rms(made[min(made)][-1] - first)
    error = np.mean(np.log(errors))
    return float(max(error, np.log(jump)) if jump > ABRUPT * min(errors) else error)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2))) + 1e-300
