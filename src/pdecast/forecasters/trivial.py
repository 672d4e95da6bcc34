"""Forecasts that take no skill. A method that cannot beat them has learned nothing."""

import sys
from dataclasses import dataclass

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid


class Persistence:
    """Repeat the last frame."""

    context = 1
    """The most frames that it reads."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast(np.repeat(context[:, -1:], steps, axis=1))


class Linear:
    """Repeat the last change."""

    context = 2

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        last, change = context[:, -1], context[:, -1] - context[:, -2]
        return Forecast(np.stack([last + lead * change for lead in range(1, steps + 1)], axis=1))


@dataclass(frozen=True)
class Mean:
    """Repeat the context's mean, which is hard to beat when frames are mostly weather."""

    context: int = sys.maxsize

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        mean = context[:, -self.context :].mean(axis=1, keepdims=True, dtype=np.float64)
        return Forecast(np.repeat(mean.astype(context.dtype), steps, axis=1))
