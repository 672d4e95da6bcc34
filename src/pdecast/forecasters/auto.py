"""The default method: backtest every candidate on the last context frames, and use the best."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdecast.errors import PdecastError
from pdecast.forecasters.backtest import (
    Backtest,
    Blend,
    backtest,
    expected_error,
    frames_to_hold_back,
    ranking,
)
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Linear, Mean, Persistence
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

FEWEST_FRAMES = 3
# The shipped model is not tried once a method has this skill, or outside these sizes.
NEAR_EXACT, FLUID_SKILL = 0.99, 0.3
FEWEST_TO_LEARN_FROM, MOST_VALUES_PER_FRAME = 4, 2**17


class Auto:
    """Its forecast names the `method` that it chose, with its `skill` and `expected_error`."""

    def __init__(
        self, learned: Mapping[str, Forecaster] | None = None, terms: Terms | None = None
    ) -> None:
        self.learned, self.terms = dict(learned or {}), terms or Terms()
        self._needed = max(
            (getattr(each, "frames", 1) for each in self.learned.values()), default=1
        )

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        fewest = max(FEWEST_FRAMES, self._needed + 1)
        if context.shape[1] < fewest:
            raise PdecastError(
                f"too few frames: auto needs {fewest} to test its methods, "
                f"and got {context.shape[1]}"
            )
        return Forecast.concatenate([self._one(each[None], steps, grid) for each in context])

    def _one(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        tests = self._backtests(context, grid)
        for test in ranking(tests, context, steps):
            forecast, skill = test.method.forecast(context, steps, grid), test.skill(tests[0])
            values = np.where(np.isnan(context[:, -1:]), np.nan, forecast.values)
            if _believable(values, context, skill):
                break
        errors = expected_error(test, replace(forecast, values=values), context)
        return Forecast(
            values, method=[test.name], skill=np.array([skill]), expected_error=errors[None]
        )

    def _backtests(self, context: Frames, grid: Grid) -> list[Backtest]:
        held, terms = frames_to_hold_back(context, self._needed), _FittedOnce(self.terms)
        learned = {
            name: replace(each, equation=terms)
            if isinstance(each, Blend) and each.equation == Terms()
            else each
            for name, each in self.learned.items()
        }
        trivial: dict[str, Forecaster] = {
            "persistence": Persistence(),
            "mean": Mean(),
            "linear": Linear(),
        }
        candidates = trivial | learned | {"terms": terms}
        tests = [backtest(*each, context, held, grid) for each in candidates.items()]
        suits = (
            context.shape[1] - held >= FEWEST_TO_LEARN_FROM
            and context[0, 0].size <= MOST_VALUES_PER_FRAME
            and min(grid.shape) > 1
        )
        is_wanted = tests[0].errors.any() and not any(_settles_it(t, tests[0]) for t in tests)
        if suits and is_wanted and shipped.NAME not in candidates:
            tests.append(backtest(shipped.NAME, shipped.shipped_model(), context, held, grid))
        return tests


class _FittedOnce(dict[int, Forecast]):
    """`terms` on the first frames of one context. A blend and `auto` itself ask for the same."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if (frames := context.shape[1]) not in self:
            self[frames] = self.terms.forecast(context, steps, grid)
        return self[frames]


def _settles_it(test: Backtest, persistence: Backtest) -> bool:
    """A fluid's equation may misplace a shock at once, but stays close when the network drifts."""
    is_fluid = test.forecast.is_fluid is not None and test.forecast.is_fluid[0]
    return test.skill(persistence) >= (FLUID_SKILL if is_fluid else NEAR_EXACT)


def _believable(values: Frames, context: Frames, skill: float) -> bool:
    """Whether each field stays finite and near its range; the more skill, the further it may go."""
    cells = (0, 1, *range(3, context.ndim))
    valid = ~np.isnan(context[:, -1:])
    low = np.min(context, axis=cells, keepdims=True, where=valid, initial=np.inf)
    high = np.max(context, axis=cells, keepdims=True, where=valid, initial=-np.inf)
    span = np.maximum(high - low, 0) + 1e-3 * np.where(high >= low, np.abs(high), 0) + 1e-30
    reach = span * 3 / max(1 - skill, 1e-4)
    return bool(np.all((values >= low - reach) & (values <= high + reach) | ~valid))
