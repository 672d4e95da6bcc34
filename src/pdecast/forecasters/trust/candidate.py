"""One method's forecast from the whole context, with the error to expect of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.backtest import MOST_HELD_BACK, Backtest, structure_function
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.norms import Errors, History, errors_of, missed, per_cell, sizes
from pdecast.forecasters.trust.growth import (
    RECENT,
    Climate,
    after_a_change,
    after_refit,
    continued,
    saturated,
    smoothed,
    within_lagged,
)
from pdecast.scores import Frames, epsilon_of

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
        self._past, self._test, self._climate = context[0], persistence, Climate(context[0])
        recent = context[:, -2 * persistence.origin :]
        self._scale = sizes(recent[0]).max(axis=0) + epsilon_of(recent)[0]
        self._measured = structure_function(self._past)
        values = np.broadcast_to(self._past[-1], (steps, *context.shape[2:]))
        limit = np.maximum(self._climate.distance(values), self._measured.max(axis=0))
        errors = np.minimum(continued(self._measured, steps), limit)
        variance = np.broadcast_to(_pattern(persistence.misses[None]), values.shape)
        trusted, reach = np.ones(errors.shape, bool), len(self._measured)
        self.persistence = Candidate(
            "persistence", values, errors, trusted, reach, steps, 0.0, persistence.misses, variance
        )

    def skill(self, test: Backtest) -> float:
        return test.skill(self._test, self._scale)

    def wins(self, test: Backtest, by: float = WIN) -> Bool[np.ndarray, "lead field"]:
        ours, theirs = map(smoothed, test.beside(self._test))
        return ours < by * theirs

    def candidate(
        self, name: str, forecast: Forecast, test: Backtest, role: Role = "usual"
    ) -> Candidate:
        past, skill, wins = self._past, self.skill(test), self.wins(test)
        values, steps = forecast.values[0], forecast.values.shape[1]
        held = 0 if forecast.held is None else forecast.held[0]
        sound = min(self._believable(values, skill), steps - held)
        if sound < steps or not np.array_equal(np.isnan(values[-1]), np.isnan(past[-1])):
            values = np.where(np.isnan(past[-1]), np.nan, values)
            values[sound:] = values[sound - 1] if sound else past[-1]

        errors = self._from_backtest(values, forecast, test, role)
        spread = 0.0 if forecast.spread is None else sizes(forecast.spread[0])
        errors, limit = np.hypot(errors, spread), self._climate.distance(values)
        variance = _variance(values, forecast, test, errors) if self._intervals else None
        trusted = wins[np.minimum(np.arange(steps), len(wins) - 1)]
        if role == "fallback":  # It does not move, so it stays no nearer than it has been.
            errors = np.maximum(errors, np.sqrt(np.mean(sizes(past[-RECENT:], values[0]) ** 2, 0)))
            trusted[len(wins) :] = True
        else:
            trusted &= np.logical_and.accumulate(errors < LOST * limit)
        own = test.errors[test.origin]
        self._leap = np.minimum(self._leap, np.where(after_a_change(own, 1)[0], own[-1], np.inf))
        if forecast.step_error is None:  # Nothing shows how it has taken a change of the law.
            trusted &= own[-1] < self._leap / 3

        errors = saturated(errors, np.maximum(limit, 1.2 * test.pooled(test.errors).max(axis=0)))
        if sound < steps:
            last = np.concatenate([past[-1:], values[:sound][-2:]])[-2:]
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
        change = sizes(last[-1:], last[0]) * np.arange(1, steps + 1)[:, None]
        limit = 2**0.5 * self._climate.distance(last[-1:])
        return np.maximum(self.persistence.errors[:steps], saturated(change, limit))

    def _from_backtest(
        self, values: History, forecast: Forecast, test: Backtest, role: Role
    ) -> Errors:
        """The errors to expect, also from a time-lagged ensemble: the backtest's forecast and this.

        The two have other coefficients, other starting states and often other terms.
        """
        ours, theirs = test.beside(self._test)
        now, then = (np.linalg.norm(each, axis=0) for each in (self._measured[: len(ours)], theirs))
        # As if the frames had changed as much at its origins as they do at the latest.
        measured, lag = smoothed(ours) * np.where(then > 0, now / (then + 1e-300), 1), test.origin
        changed = after_a_change(test.errors[lag], len(measured))
        later = test.lagged.values[0, lag:][: len(values)]
        distance, apart = errors_of(later, values[: len(later)]), np.zeros(values.shape[:2])
        apart[lag:] = distance[: len(apart[lag:])]

        if forecast.step_error is not None and test.lagged.step_error is not None:
            ratio = (forecast.step_error[0] + 1e-30) / (test.lagged.step_error[0] + 1e-30)
            measured = np.maximum(after_refit(measured, ratio), min(ratio, 1) * changed)
            return within_lagged(measured, min(ratio, 1) * apart, lag)
        errors = within_lagged(np.maximum(measured, changed), apart, lag)
        if len(ours) <= MOST_HELD_BACK and role != "calendar":
            # With no law to go by, it misses ever more of the change.
            leads = np.arange(1, len(values) + 1)[:, None] / len(ours)
            share = np.minimum(ours[-1] / (theirs[-1] + 1e-300) * np.sqrt(leads), 1) * (leads > 1)
            errors = np.maximum(errors, share * sizes(values, self._past[-1]))
        # Its own first frames must also lie near what the backtest's forecast has for them.
        first = distance[:lag]
        excess = first - 3 * continued(measured, 2 * lag)[lag:][: len(first)]
        floor = np.maximum.accumulate(excess)[np.minimum(np.arange(len(values)), len(first) - 1)]
        return np.maximum(errors, floor)

    @cached_property
    def _range(self) -> tuple[Errors, Errors]:
        low, high = _extremes(self._past, ~np.isnan(self._past[-1]))
        return low.min(axis=0), high.max(axis=0)

    def _believable(self, values: History, skill: float) -> int:
        """How many frames stay finite and near each field's range; with more skill, less near."""
        (low, high), (lows, highs) = self._range, _extremes(values, ~np.isnan(self._past[-1]))
        span = np.maximum(high - low, 0) + 1e-3 * np.where(high >= low, np.abs(high), 0) + 1e-30
        reach = span * 3 / max(1 - skill, 1e-4)
        return int(np.cumprod(((lows >= low - reach) & (highs <= high + reach)).all(axis=1)).sum())


def _extremes(frames: History, valid: Bool[np.ndarray, "field *space"]) -> tuple[Errors, Errors]:
    """Each frame's and field's least and greatest value. A NaN in a valid cell makes both NaN."""
    space, where = tuple(range(2, frames.ndim)), True if valid.all() else valid
    return (
        frames.min(axis=space, where=where, initial=np.inf).astype(np.float64),
        frames.max(axis=space, where=where, initial=-np.inf).astype(np.float64),
    )


def _variance(values: History, forecast: Forecast, test: Backtest, errors: Errors) -> History:
    """Where the backtest missed, where the lagged forecast parts, and where the ensemble does."""
    variance, lagged = np.empty(values.shape, np.float32), test.lagged.values[0]
    in_backtest = _pattern(test.misses[None])
    for lead, own in enumerate(variance[:, None]):
        earlier = lead - test.origin
        apart = (
            missed(lagged[lead, None], values[earlier, None]) if earlier >= 0 else 0 * values[:1]
        )
        own[:] = (in_backtest + _pattern(apart**2)) / 2
        if forecast.spread is not None:
            spread = forecast.spread[0, lead, None].astype(np.float64)
            share = per_cell((sizes(spread) / (errors[lead] + 1e-300)) ** 2, spread)
            own += share * (_pattern(spread**2) - own)
    return variance


def _pattern(squares: History) -> History:
    """With a mean of one in each frame and field, or else all ones."""
    mean = per_cell(sizes(np.sqrt(squares)) ** 2, squares)
    return np.where(mean > 0, squares / (mean + 1e-300), 1)
