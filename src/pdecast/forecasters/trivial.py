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
        return _repeated(context[:, -1:].copy(), steps)


class Linear:
    """Repeat the last change."""

    context = 2

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        last, change = context[:, -1:], context[:, -1:] - context[:, -2:-1]
        leads = np.arange(1, steps + 1, dtype=context.dtype).reshape(-1, *[1] * (context.ndim - 2))
        values = leads * change
        return Forecast(np.add(values, last, out=values))


@dataclass(frozen=True)
class Mean:
    """Repeat the context's mean, which is hard to beat when frames are mostly weather."""

    context: int = sys.maxsize

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        mean = context[:, -self.context :].mean(axis=1, keepdims=True, dtype=np.float64)
        return _repeated(mean.astype(context.dtype), steps)


def _repeated(frame: Frames, steps: int) -> Forecast:
    """A view, which takes no memory and cannot be written to."""
    return Forecast(np.broadcast_to(frame, (len(frame), steps, *frame.shape[2:])))
