"""From the errors of a backtest to those of every lead."""

import numpy as np

from pdecast.forecasters.backtest import ABRUPT, LEAST_POWER, MOST_HELD_BACK
from pdecast.forecasters.norms import Errors, History, per_cell, sizes

RECENT = 16
"""The frames that show how large a field is, and how fast it drifts."""
MOST_POWER = 2.0
SMOOTHING = 0.5
LAGGED_SHARE = 0.8
"""Of the distance between two forecasts that are both wrong, so much is the error of one."""
COHERENCE = 0.75
"""A sum of n errors is n to this power: between that of like ones and of independent ones."""


def smoothed(errors: Errors) -> Errors:
    """Over nearby leads, about their trend. From a few origins, each lead's own is mostly luck."""
    if len(errors) <= MOST_HELD_BACK:
        return errors
    leads = np.log(np.arange(1, len(errors) + 1))
    power = np.polyfit(leads, np.log(errors + 1e-3 * errors.max(axis=0) + 1e-300), 1)[0]
    trend = np.exp(np.outer(leads, power))
    kernel = np.exp(-((np.subtract.outer(leads, leads) / SMOOTHING) ** 2))
    return trend * np.sqrt(kernel @ (errors / trend) ** 2 / kernel.sum(axis=1, keepdims=True))


def after_a_change(errors: Errors, steps: int) -> Errors:
    """If a run's errors leap, the law changed there, and a forecast now errs so from its start."""
    result = np.zeros((steps, errors.shape[1]))
    for lead, field in np.argwhere(errors[1:] > ABRUPT * np.maximum.accumulate(errors)[:-1]):
        result[:, [field]] = continued(errors[1 + lead :, [field]], steps)
    return result


def after_refit(errors: Errors, ratio: float) -> Errors:
    """For an equation whose error in a step has changed by `ratio`, now that it has all frames."""
    leads = np.arange(1, len(errors) + 1)[:, None]
    return np.hypot(min(ratio, 1) * errors, max(ratio - 1, 0) * errors[0] * leads**LEAST_POWER)


def continued(errors: Errors, steps: int) -> Errors:
    """They go on growing as they last did: not at all for noise, fast for a wrong acceleration."""
    reach = len(errors)
    leads = np.arange(reach + 1, steps + 1)[:, None]
    if reach == 1:
        return np.concatenate([errors, errors * leads])[:steps]
    later = np.arange((reach + 1) // 2, reach + 1)
    slope = np.clip(np.polyfit(np.log(later), np.log(errors[later - 1] + 1e-300), 1)[0], 0, 3)
    # A slow start is mostly a level, such as noise, with a faster growth on top.
    power = np.clip(slope, LEAST_POWER, MOST_POWER)
    beyond = errors[later - 1].max(axis=0) * (1 + slope / power * ((leads / reach) ** power - 1))
    return np.concatenate([errors, beyond])[:steps]


def within_lagged(measured: Errors, apart: Errors, lag: int) -> Errors:
    """The errors continued, as far as the distance to a forecast from `lag` frames earlier allows.

    A forecast's error is the sum of such distances, one for each `lag` frames of its lead.
    """
    leads = np.arange(1, len(apart) + 1)[:, None]
    typical = np.sqrt(np.cumsum(apart**2, axis=0) / np.maximum(leads - lag, 1))
    summands = np.maximum(leads - len(measured), 0) / lag
    most = measured.max(axis=0) + summands**COHERENCE * typical
    return np.maximum(np.minimum(continued(measured, len(apart)), most), LAGGED_SHARE * apart)


class Climate:
    """The mean, the spread and the drift of a context's recent frames."""

    def __init__(self, context: History) -> None:
        recent, space = context[-RECENT:], tuple(range(1, context.ndim - 1))
        first, last = (
            np.nansum(each, space, np.float64) / np.maximum(np.isfinite(each).sum(space), 1)
            for each in (recent[0], recent[-1])
        )
        self._level, self._drift = per_cell(last[None], context), (last - first) / (len(recent) - 1)
        self._variance = np.mean(sizes(recent, self._level) ** 2, axis=0)

    def distance(self, values: History) -> Errors:
        """From a forecast to an unrelated field of this climate."""
        drift = np.outer(np.arange(1, len(values) + 1), self._drift)
        return np.sqrt(sizes(values, self._level) ** 2 + self._variance + drift**2)


def saturated(errors: Errors, limit: Errors) -> Errors:
    return errors / (1 + (errors / (limit + 1e-300)) ** 4) ** (1 / 4)
