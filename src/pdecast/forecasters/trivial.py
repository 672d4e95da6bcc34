"""Forecasts that take no skill. A method that cannot beat them has learned nothing."""

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid


class Persistence:
    """Repeat the last frame."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast(np.repeat(context[:, -1:], steps, axis=1))


class Linear:
    """Repeat the last change."""

    runs_away = True
    """Its error grows without bound, where others' stops at that of an unrelated field."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        last, change = context[:, -1], context[:, -1] - context[:, -2]
        return Forecast(np.stack([last + lead * change for lead in range(1, steps + 1)], axis=1))


class Mean:
    """Repeat the context's mean, which is hard to beat when frames are mostly weather."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        mean = context.mean(axis=1, keepdims=True, dtype=np.float64).astype(context.dtype)
        return Forecast(np.repeat(mean, steps, axis=1))
