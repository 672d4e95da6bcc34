"""Backtests: forecasting the context's last frames from those before them.

An origin is counted by the frames that it holds back. No origin depends on the steps asked for.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.norms import Errors, History, errors_of, missed, sizes
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

MOST_HELD_BACK, LONGEST_REACH = 4, 32
FEWEST_LEFT = 8
LEAST_POWER = 0.7
"""An error that grows at all does so by at least this power of the lead."""
ABRUPT = 50
"""A change or an error that grows by this factor at once shows that something new has begun."""


def frames_to_hold_back(frames: int, needed: int) -> int:
    """The origin that every method is tested at. It leaves the `needed` to forecast from."""
    return min(max(frames // 4, 1), MOST_HELD_BACK, frames - needed)


def far_origins(frames: int, needed: int) -> list[int]:
    """Those that a long record allows besides. The first is the one to take, if only one."""
    reach = min((frames - max(FEWEST_LEFT, needed)) // 2, LONGEST_REACH)
    if reach < 2 * MOST_HELD_BACK:
        return []
    return [
        reach,
        3 * reach // 4,
        reach // 2,
        *(each for each in (2 * reach, 3 * reach) if each <= frames // 2),
    ]


@dataclass(frozen=True)
class Backtest:
    """How a method did on the held-back frames of one context."""

    errors: Mapping[int, Errors]
    """From each origin."""
    lagged: Forecast
    """From `origin`. It may go on past the context."""
    origin: int
    misses: Float[np.ndarray, "field *space"]
    """The mean square of that forecast's error in each cell."""

    @classmethod
    def of(
        cls,
        method: Forecaster,
        context: Frames,
        steps: int,
        grid: Grid,
        origin: int,
        others: Collection[int] = (),
    ) -> "Backtest":
        """With a lagged forecast of `steps` frames, which are no fewer than `origin`."""
        lagged = method.forecast(context[:, :-origin], steps, grid)
        residuals = missed(lagged.values[0, :origin], context[0, -origin:])
        errors = {origin: sizes(residuals)}
        test = cls(errors, lagged, origin, np.mean(np.square(residuals, out=residuals), axis=0))
        return test.extended(method, context, grid, others)

    def extended(
        self, method: Forecaster, context: Frames, grid: Grid, origins: Collection[int]
    ) -> "Backtest":
        errors = dict(self.errors)
        for origin in set(origins) - errors.keys():
            truth = context[0, -origin:][:LONGEST_REACH]
            values = method.forecast(context[:, :-origin], len(truth), grid).values[0]
            errors[origin] = errors_of(values, truth)
        return Backtest(errors, self.lagged, self.origin, self.misses)

    def pooled(self, origins: Collection[int]) -> Errors:
        """Over some of its origins. The later one is, the more it counts."""
        reach = max(len(self.errors[origin]) for origin in origins)
        squares, weights = np.zeros((reach, len(self.misses))), np.zeros((reach, 1))
        for origin in sorted(origins):
            errors = self.errors[origin]
            squares[: len(errors)] += errors**2 / np.sqrt(origin)
            weights[: len(errors)] += 1 / np.sqrt(origin)
        return np.sqrt(squares / weights)

    def beside(self, persistence: "Backtest") -> tuple[Errors, Errors]:
        """Its errors, and persistence's from the same origins."""
        return self.pooled(self.errors), persistence.pooled(self.errors)

    def skill(self, persistence: "Backtest", scale: Float[np.ndarray, " field"]) -> float:
        """1 − its error / persistence's, with each field's divided by its `scale`."""
        ours, theirs = (np.mean(each / scale) for each in self.beside(persistence))
        return float(1 - ours / theirs) if theirs else 0.0


def structure_function(frames: History) -> Errors:
    """Persistence's errors at every lead that the frames allow, from its latest origins."""
    ages = np.unique(np.linspace(0, np.clip(len(frames) // 3, 3, 64), 8).astype(int))
    ends = len(frames) - 1 - ages

    def at(lead: int) -> np.ndarray:
        pairs = ends[ends >= lead]
        squares = [sizes(frames[end, None], frames[end - lead])[0] ** 2 for end in pairs]
        return np.sqrt(np.average(squares, axis=0, weights=1 / np.sqrt(4 + ages[: len(pairs)])))

    errors = np.stack([at(lead) for lead in range(1, min(len(frames), LONGEST_REACH + 1))])
    # A field that has only just begun to move will go on.
    changes = sizes(frames[-5:][1:], frames[-5:][:-1])
    has_started = changes[-1] > ABRUPT * changes.min(axis=0)
    leads = np.arange(1, len(errors) + 1)[:, None]
    return np.maximum(errors, has_started * changes[-1] * leads**LEAST_POWER)
