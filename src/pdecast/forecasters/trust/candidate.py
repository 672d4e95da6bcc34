"""One method's forecast from the whole context, with the error to expect of it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.backtest import (
    MOST_HELD_BACK,
    Backtest,
    Errors,
    History,
    missed,
    per_cell,
    sizes,
    structure_function,
)
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.trust.growth import (
    RECENT,
    after_a_change,
    after_refit,
    continued,
    saturated,
    smoothed,
    unrelated,
    within_lagged,
)
from pdecast.scores import Frames

type Role = Literal["usual", "fallback", "calendar"]
"""A fallback needs no win in its backtest, and has a share only where it is the best.
A cycle of the calendar is known beforehand, so its win is not put down to luck."""

WIN = 0.95
"""Of persistence's error in the backtest."""
LOST = 0.8
"""Of the distance to an unrelated field. A forecast that should err by more says nothing."""


@dataclass(frozen=True)
class Candidate:
    name: str
    values: History
    """From the lead at which it fails, its last sound frame."""
    errors: Errors
    trusted: Bool[np.ndarray, "lead field"]
    """Where it may have a share: it beat persistence, and should still be related to the truth."""
    reach: int
    """The longest lead that it was tested at."""
    sound: int
    """How many frames come before any failure."""
    skill: float
    misses: Float[np.ndarray, "field *space"]
    """As in its backtest."""
    variance: History | None
    """Where in space its errors should lie, if that is asked. Its mean is one."""
    warnings: tuple[str, ...] = ()
    role: Role = "usual"
    spread: Errors | float = 0.0
    """The part of its errors that is from its own ensemble."""


class Assessor:
    """Judges forecasts from one context, by their backtests and by persistence's."""

    def __init__(self, context: Frames, persistence: Backtest, steps: int, intervals: bool) -> None:
        self._intervals = intervals
        self._leap = np.full(context.shape[2], np.inf)
        """The last error of any backtest so far that shows a change of the law."""
        self._context, self._past, self._test = context, context[0], persistence
        self._measured = structure_function(self._past)
        values = np.broadcast_to(self._past[-1].astype(np.float64), (steps, *context.shape[2:]))
        limit = np.maximum(unrelated(values, self._past), self._measured.max(axis=0))
        errors = np.minimum(continued(self._measured, steps), limit)
        variance = np.broadcast_to(_pattern(persistence.misses[None]), values.shape)
        trusted, reach = np.ones(errors.shape, bool), len(self._measured)
        self.persistence = Candidate(
            "persistence", values, errors, trusted, reach, steps, 0.0, persistence.misses, variance
        )

    def skill(self, test: Backtest) -> float:
        return test.skill(self._test, self._context)

    def wins(self, test: Backtest) -> Bool[np.ndarray, "lead field"]:
        ours, theirs = map(smoothed, test.beside(self._test))
        return ours < WIN * theirs

    def candidate(
        self, name: str, forecast: Forecast, test: Backtest, role: Role = "usual"
    ) -> Candidate:
        past, skill, wins = self._past, self.skill(test), self.wins(test)
        values = np.where(np.isnan(past[-1]), np.nan, forecast.values[0].astype(np.float64))
        steps, held = len(values), 0 if forecast.held is None else forecast.held[0]
        sound = min(_believable(values, past, skill), steps - held)
        values[sound:] = values[sound - 1] if sound else past[-1]

        errors, apart = self._from_backtest(values, forecast, test, role)
        spread = 0.0 if forecast.spread is None else sizes(forecast.spread[0])
        errors, limit = np.hypot(errors, spread), unrelated(values, past)
        variance = _variance(test, apart, forecast, errors) if self._intervals else None
        trusted = wins[np.minimum(np.arange(steps), len(wins) - 1)]
        if role == "fallback":  # It does not move, so it stays no nearer than it has been.
            errors = np.maximum(errors, np.sqrt(np.mean(sizes(past[-RECENT:] - values[0]) ** 2, 0)))
            trusted[len(wins) :] = True
        else:
            trusted &= np.logical_and.accumulate(errors < LOST * limit)
        own = test.errors[test.origin]
        self._leap = np.minimum(self._leap, np.where(after_a_change(own, 1)[0], own[-1], np.inf))
        if forecast.step_error is None:  # Nothing shows how it has taken a change of the law.
            trusted &= own[-1] < self._leap / 3

        errors = saturated(errors, np.maximum(limit, 1.2 * test.pooled(test.errors).max(axis=0)))
        if sound < steps:
            last = np.concatenate([past[-1:], values[:sound]])[-2:]
            since = self._while_held(last, steps - sound)
            errors[sound:] = np.hypot(since, errors[sound - 1] if sound else 0)
        return Candidate(
            name,
            values,
            errors,
            trusted,
            reach=len(wins),
            sound=sound,
            skill=skill,
            misses=test.misses,
            variance=variance,
            warnings=tuple(forecast.warnings[0] if forecast.warnings else ()),
            role=role,
            spread=spread,
        )

    def _while_held(self, last: History, steps: int) -> Errors:
        """The error of holding the last frame, which may be changing faster than the context."""
        change = sizes(last[-1:] - last[:1]) * np.arange(1, steps + 1)[:, None]
        limit = 2**0.5 * unrelated(last[-1:], self._past)
        return np.maximum(self.persistence.errors[:steps], saturated(change, limit))

    def _from_backtest(
        self, values: History, forecast: Forecast, test: Backtest, role: Role
    ) -> tuple[Errors, History]:
        """The errors to expect, and a time-lagged ensemble: the backtest's forecast less this one.

        The two have other coefficients, other starting states and often other terms.
        """
        ours, theirs = test.beside(self._test)
        now, then = (np.linalg.norm(each, axis=0) for each in (self._measured[: len(ours)], theirs))
        # As if the frames had changed as much at its origins as they do at the latest.
        measured, lag = smoothed(ours) * np.where(then > 0, now / (then + 1e-300), 1), test.origin
        changed = after_a_change(test.errors[lag], len(measured))
        later = test.lagged.values[0, lag:][: len(values)]
        distance = missed(later, values[: len(later)])
        apart = np.where(np.isnan(values), np.nan, 0)
        apart[lag:] = distance[: len(apart[lag:])]

        if forecast.step_error is not None and test.lagged.step_error is not None:
            ratio = (forecast.step_error[0] + 1e-30) / (test.lagged.step_error[0] + 1e-30)
            measured = np.maximum(after_refit(measured, ratio), min(ratio, 1) * changed)
            return within_lagged(measured, min(ratio, 1) * sizes(apart), lag), apart
        errors = within_lagged(np.maximum(measured, changed), sizes(apart), lag)
        if len(ours) <= MOST_HELD_BACK and role != "calendar":
            # With no law to go by, it misses ever more of the change.
            leads = np.arange(1, len(values) + 1)[:, None] / len(ours)
            share = np.minimum(ours[-1] / (theirs[-1] + 1e-300) * np.sqrt(leads), 1) * (leads > 1)
            errors = np.maximum(errors, share * sizes(values - self._past[-1]))
        # Its own first frames must also lie near what the backtest's forecast has for them.
        first = sizes(distance[:lag])
        excess = first - 3 * continued(measured, 2 * lag)[lag:][: len(first)]
        floor = np.maximum.accumulate(excess)[np.minimum(np.arange(len(values)), len(first) - 1)]
        return np.maximum(errors, floor), apart


def _variance(test: Backtest, apart: History, forecast: Forecast, errors: Errors) -> History:
    """Where the backtest missed, where the lagged forecast parts, and where the ensemble does."""
    variance = (_pattern(test.misses[None]) + _pattern(apart**2)) / 2
    if forecast.spread is None:
        return variance
    share = per_cell((sizes(forecast.spread[0]) / (errors + 1e-300)) ** 2, apart)
    return variance + share * (_pattern(forecast.spread[0] ** 2) - variance)


def _pattern(squares: History) -> History:
    """With a mean of one in each frame and field, or else all ones."""
    mean = per_cell(sizes(np.sqrt(squares)) ** 2, squares)
    return np.where(mean > 0, squares / (mean + 1e-300), 1)


def _believable(values: History, context: History, skill: float) -> int:
    """How many frames stay finite and near each field's range; the more skill, the less near."""
    cells = (0, *range(2, context.ndim))
    valid = ~np.isnan(context[-1:])
    low = np.min(context, axis=cells, keepdims=True, where=valid, initial=np.inf)
    high = np.max(context, axis=cells, keepdims=True, where=valid, initial=-np.inf)
    span = np.maximum(high - low, 0) + 1e-3 * np.where(high >= low, np.abs(high), 0) + 1e-30
    reach = span * 3 / max(1 - skill, 1e-4)
    near = (values >= low - reach) & (values <= high + reach) | ~valid
    return int(np.cumprod(near.reshape(len(near), -1).all(axis=1)).sum())
