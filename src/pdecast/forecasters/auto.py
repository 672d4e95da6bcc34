"""The default method: backtest every candidate on the last context frames, and use the best."""

from collections.abc import Callable, Mapping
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
from pdecast.forecasters.invariants import with_obstacles, with_signs_and_totals
from pdecast.forecasters.statistical.dmd import Dmd
from pdecast.forecasters.statistical.seasonal import Seasonal
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trivial import Linear, Mean, Persistence
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

FEWEST_FRAMES = 3
# The shipped model is not tried once a method has this skill, or outside these sizes.
NEAR_EXACT, FLUID_SKILL = 0.99, 0.3
FEWEST_TO_LEARN_FROM, MOST_VALUES_PER_FRAME = 4, 2**17
# From fewer frames, `dmd` and `seasonal` can pass the short backtest and still fail soon after it.
LONG_RECORD = 24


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
        """By the best method. If its rollout fails, the next goes on from the last good frame."""
        tests, known, errors = self._backtests(context, grid), context, np.zeros(0)
        order, used, warnings = ranking(tests, context, steps), list[Backtest](), list[str]()
        for place, test in enumerate(order):
            part = _sound_part(test, tests[0], context, known, steps - len(errors), grid)
            if part.expected_error is not None:
                used.append(test)
                warnings += part.warnings[0] if part.warnings else []
                inherited = errors[-1] if len(errors) else 0
                errors = np.append(errors, np.hypot(part.expected_error[0], inherited))
                known = np.concatenate([known, part.values], axis=1)
            if len(errors) == steps:
                break
            heir = order[place + 1].name
            warnings.append(f"{test.name} fails at t+{len(errors) + 1}; {heir} goes on from there")
        return Forecast(
            known[:, -steps:],
            method=[used[0].name],
            skill=np.array([used[0].skill(tests[0])]),
            expected_error=errors[None],
            warnings=[warnings],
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
        seen, further = context.shape[1] - held, dict[str, Callable[[], Forecaster]]()
        is_small = context[0, 0].size <= MOST_VALUES_PER_FRAME and min(grid.shape) > 1
        if seen >= FEWEST_TO_LEARN_FROM and is_small:
            further[shipped.NAME] = shipped.shipped_model
        if context.shape[1] >= LONG_RECORD:
            further |= {"dmd": Dmd, "seasonal": Seasonal}
        if tests[0].errors.any() and not any(_settles_it(test, tests[0]) for test in tests):
            new = (name for name in further if name not in candidates)
            tests += [backtest(name, further[name](), context, held, grid) for name in new]
        return tests


class _FittedOnce(dict[int, Forecast]):
    """`terms` on the first frames of one context. A blend and `auto` itself ask for the same."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if (frames := context.shape[1]) not in self:
            self[frames] = self.terms.forecast(context, steps, grid)
        return self[frames]


def _sound_part(
    test: Backtest, persistence: Backtest, context: Frames, known: Frames, steps: int, grid: Grid
) -> Forecast:
    """The frames after `known` up to any failure, with their expected error if there are any."""
    forecast = test.method.forecast(known, steps, grid)
    values = np.where(np.isnan(context[:, -1:]), np.nan, forecast.values)
    held = 0 if forecast.held is None else forecast.held[0]
    if not (good := min(_believable(values, known, test.skill(persistence)), steps - held)):
        return Forecast(values[:, :0])
    values = with_obstacles(values[:, :good], context)
    # An equation that holds knows better than the frames whether a sign or a total will last.
    if not _settles_it(test, persistence):
        values = with_signs_and_totals(values, context, grid)
    forecast = replace(forecast, values=values)
    return replace(forecast, expected_error=expected_error(test, forecast, context)[None])


def _settles_it(test: Backtest, persistence: Backtest) -> bool:
    """A fluid's equation may misplace a shock at once, but stays close when the network drifts."""
    is_fluid = test.forecast.is_fluid is not None and test.forecast.is_fluid[0]
    return test.skill(persistence) >= (FLUID_SKILL if is_fluid else NEAR_EXACT)


def _believable(values: Frames, context: Frames, skill: float) -> int:
    """How many frames stay finite and near each field's range; the more skill, the less near."""
    cells = (0, 1, *range(3, context.ndim))
    valid = ~np.isnan(context[:, -1:])
    low = np.min(context, axis=cells, keepdims=True, where=valid, initial=np.inf)
    high = np.max(context, axis=cells, keepdims=True, where=valid, initial=-np.inf)
    span = np.maximum(high - low, 0) + 1e-3 * np.where(high >= low, np.abs(high), 0) + 1e-30
    reach = span * 3 / max(1 - skill, 1e-4)
    near = ((values >= low - reach) & (values <= high + reach) | ~valid).all(
        axis=(0, *range(2, values.ndim))
    )
    # One that runs away is wrong well before it shows.
    return len(near) if near.all() else int(near.argmin()) // 2
