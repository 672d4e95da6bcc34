"""Backtests: forecasting the context's last frames, to select a method or to blend two.

Errors on those few held-back frames are continued to every lead, as the error to expect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.scores import Frames, nrmse
from pdecast.trajectories.grid import Grid

type Errors = Float[np.ndarray, " lead"]

MOST_HELD_BACK = 4
# The factor on the expected error of each later candidate, so that a near tie goes to the simpler.
SIMPLICITY = 1.03


@dataclass(frozen=True)
class Backtest:
    """How a method did on the held-back frames of one context."""

    name: str
    method: Forecaster
    forecast: Forecast
    errors: Errors

    def skill(self, persistence: "Backtest") -> float:
        baseline = persistence.errors.mean()
        return float(1 - self.errors.mean() / baseline) if baseline else 0.0


def frames_to_hold_back(context: Frames, needed: int) -> int:
    """A quarter of them, within limits, and leaving the `needed` to forecast from."""
    frames = context.shape[1]
    return min(max(frames // 4, 1), MOST_HELD_BACK, frames - needed)


def backtest(name: str, method: Forecaster, context: Frames, held: int, grid: Grid) -> Backtest:
    forecast, scored = method.forecast(context[:, :-held], held, grid), fields_with_data(context)
    errors = nrmse(forecast.values[:, :, scored], context[:, -held:, scored])[0]
    return Backtest(name, method, forecast, errors)


def ranking(tests: Sequence[Backtest], context: Frames, steps: int) -> list[Backtest]:
    """Those that should beat persistence, which is the first, best first; and then persistence.

    They go by the mean error to expect over all `steps`, where a trend may lose its early lead.
    """
    persistence, expected = tests[0], {}
    unrelated = 2**0.5 * relative_spread(context[:, :, fields_with_data(context)])
    for place, test in enumerate(tests):
        runs_away = getattr(test.method, "runs_away", False)
        limit = np.inf if runs_away else max(2 * test.errors[-1], unrelated)
        errors = np.minimum(continued(test.errors, steps), limit)
        expected[test.name] = errors.mean() * SIMPLICITY**place

    def clearly_wins(test: Backtest) -> bool:
        """A narrow win may be luck, so it counts only if it holds at every lead."""
        skill = test.skill(persistence)
        steady = skill > 0.1 and all(test.errors < persistence.errors)
        return (steady or skill > 0.5) and expected[test.name] < expected[persistence.name]

    return [*sorted(filter(clearly_wins, tests), key=lambda t: expected[t.name]), persistence]


def expected_error(test: Backtest, forecast: Forecast, context: Frames) -> Errors:
    """For the `forecast` that the tested method has then made from the whole context."""
    errors = continued(test.errors, forecast.values.shape[1])
    if forecast.step_error is not None and test.forecast.step_error is not None:
        errors = after_refit(errors, test.forecast.step_error[0], forecast.step_error[0])
    scored = fields_with_data(context)
    return saturated(errors, forecast.values[:, :, scored], context[:, :, scored])


@dataclass(frozen=True)
class Blend:
    """A network's forecast and a fitted equation's, with inverse-variance weights at each lead.

    The equation often starts worse, and goes wrong more slowly: its error is taken to grow
    linearly. The network's comes from a backtest.
    """

    network: Forecaster
    equation: Forecaster
    frames: int
    """The fewest that the network forecasts from."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate([self._one(each[None], steps, grid) for each in context])

    def _one(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        ours, theirs = (m.forecast(context, steps, grid) for m in (self.network, self.equation))
        assert theirs.step_error is not None
        if held := frames_to_hold_back(context, self.frames):
            errors = backtest("network", self.network, context, held, grid).errors
        else:  # With no frame to spare, it is taken to be as good as persistence.
            errors = nrmse(context[:, -2:-1], context[:, -1:])[0]
        variance, growth = continued(errors, steps) ** 2, np.arange(1, steps + 1)
        share = variance / (variance + (theirs.step_error[0] * growth) ** 2 + 1e-60)
        if np.any(theirs.held):
            share = np.zeros(steps)
        weight = share.reshape(-1, *[1] * (context.ndim - 2))
        values = ours.values + weight * (theirs.values - ours.values)
        return replace(ours, values=values, by_terms=share[None])


def fields_with_data(context: Frames) -> Bool[np.ndarray, " field"]:
    return ~np.isnan(context[0, -1]).reshape(context.shape[2], -1).all(axis=1)


def continued(errors: Errors, steps: int) -> Errors:
    """As a power of the lead: near 0 for noise, 1 for a wrong rate, 2 for a wrong acceleration."""
    held = len(errors)
    power = 1.0
    if held > 1:
        power = np.polyfit(np.log(np.arange(1, held + 1)), np.log(errors + 1e-30), 1)[0]
    beyond = errors[-1] * (np.arange(held + 1, steps + 1) / held) ** np.clip(power, 0.25, 2)
    return np.concatenate([errors[:steps], beyond])


def after_refit(errors: Errors, step_error_before: float, step_error_now: float) -> Errors:
    """Adjust for a method that fits itself again once it has the held-back frames too.

    A closer fit lowers the errors. A looser one raises them, as far as they did not foresee it.
    """
    closer = min(1.0, (step_error_now + 1e-30) / (step_error_before + 1e-30))
    return errors * max(closer, step_error_now / (errors[0] + 1e-30))


def saturated(errors: Errors, forecast: Frames, context: Frames) -> Errors:
    """No error grows much beyond that between the forecast and an unrelated field."""
    last = np.broadcast_to(context[:, -1:], forecast.shape)
    unrelated = np.hypot(relative_spread(context), nrmse(forecast, last)[0])
    # The first few leads are too close to what was measured to be overruled.
    return np.minimum(errors, np.maximum(1.2 * unrelated, errors[:8].max()))


def relative_spread(context: Frames) -> float:
    """The NRMSE of replacing each field by its mean over space and time."""
    level = np.nanmean(context, axis=(1, *range(3, context.ndim)), keepdims=True, dtype=np.float64)
    return float(np.median(nrmse(np.broadcast_to(level, context.shape), context)))
