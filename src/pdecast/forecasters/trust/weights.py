"""Each candidate's share of each field at each lead. The first candidate is persistence."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from pdecast.forecasters.backtest import MOST_HELD_BACK
from pdecast.forecasters.norms import Errors, History, sizes
from pdecast.forecasters.trust.candidate import Candidate
from pdecast.forecasters.trust.growth import RECENT

type PerCandidate = Float[np.ndarray, "candidate lead field"]

CLOSE = 1.2
"""A candidate that should err so many times as much as the best has no share."""
HANDICAP_POWER = 0.15
"""The errors of all but persistence count for more, by this power of the lead over that tested."""
FROM_NOTHING = 0.2
"""Only a method with less than this of persistence's error may revive a field that is zero."""
HEDGE = ((0.4, 0.65, 1.0), (0.0, 0.75, 1.0))
"""The best candidate's error over persistence's, and the share that persistence then has."""
THIN_EVIDENCE, BEYOND_LUCK = 0.7, 0.9
"""The power of that ratio which counts if it is from the last few frames, below this skill."""
WHITE, STEADY = 1.2, (0.1, 0.18)
"""In white frames, the change over many is within this factor of that over one. Between these
variations of that change, they go from needing no hedge to needing it whole."""


def reconciled(candidates: Sequence[Candidate]) -> PerCandidate:
    """Their errors, which differ from the best one's by no more than their forecasts do."""
    errors = np.stack([each.errors for each in candidates])
    for proven in (each for each in candidates if each.skill >= BEYOND_LUCK):
        for each, own in zip(candidates, errors, strict=True):
            # What an equation cannot resolve, nor can a method that knows no more.
            if each is not proven and 1 - each.skill > (1 - proven.skill) / 3:
                np.hypot(own, proven.spread, out=own, where=proven.trusted)
            # The others are judged by the context, which a field that grows soon leaves behind.
            if each.skill < BEYOND_LUCK:
                least = sizes(each.values, proven.values) - proven.errors
                if proven.sound:
                    left = np.maximum(least[proven.sound - 1], 0)
                    least[proven.sound :] = np.hypot(left, proven.errors[proven.sound :])
                np.maximum(own, least, out=own, where=proven.trusted)
    best = _ranked(candidates, errors).argmin(axis=0)
    least = np.take_along_axis(errors, best[None], axis=0)[0]
    apart = np.zeros(errors.shape)
    for index in np.unique(best):
        leads = np.flatnonzero((best == index).any(axis=1))
        span = slice(leads[0], leads[-1] + 1)
        for each, own in zip(candidates, apart[:, span], strict=True):
            if each is not candidates[index]:
                distance = sizes(each.values[span], candidates[index].values[span])
                np.copyto(own, distance, where=best[span] == index)
    return np.clip(errors, apart - least, apart + least)


def shares(candidates: Sequence[Candidate], errors: PerCandidate, context: History) -> PerCandidate:
    errors = _ranked(candidates, errors)
    best, least = errors.argmin(axis=0), errors.min(axis=0)
    weights = np.maximum((least / (errors + 1e-300)) ** 2 - CLOSE**-2, 0)
    weights[[each.role == "fallback" for each in candidates]] = 0
    weights[best, *np.indices(best.shape)] = 1 - CLOSE**-2

    # A modest expected gain is often a loss at some lead, which a part of persistence keeps small.
    is_thin = [each.reach <= MOST_HELD_BACK and each.skill < BEYOND_LUCK for each in candidates]
    ratio = (least / (errors[0] + 1e-300)) ** np.where(is_thin, THIN_EVIDENCE, 1)[best]
    is_tested = np.arange(len(best))[:, None] < np.array([each.reach for each in candidates])[best]
    hedge = np.interp(ratio, *HEDGE) * _chanciness(context, is_tested)
    for index, each in enumerate(candidates):
        # A proven method that has failed is persistence already, from its last sound frame.
        first = 0 if each.role == "calendar" else each.sound if each.skill >= BEYOND_LUCK else None
        if first is not None:
            hedge[first:][best[first:] == index] = 0
    weights *= np.where(best > 0, 1 - hedge, 0) / (weights[1:].sum(axis=0) + 1e-300)
    weights[0] = np.maximum(1 - weights[1:].sum(axis=0), 0) * ((best == 0) | (hedge > 0))
    return weights


def _ranked(candidates: Sequence[Candidate], errors: PerCandidate) -> PerCandidate:
    """The errors that decide: infinite for one that is out of the race."""
    leads, result = np.arange(1, errors.shape[1] + 1)[:, None], errors.copy()
    is_zero = sizes(candidates[0].values[:1]) == 0
    for each, own in zip(candidates[1:], result[1:], strict=True):
        if each.role == "calendar":
            own[:] = np.where(each.trusted, own / CLOSE, np.inf)
        else:
            allowed = each.trusted & ~(is_zero & (own > FROM_NOTHING * errors[0]))
            handicap = np.maximum(leads / each.reach, 1) ** HANDICAP_POWER
            own[:] = np.where(allowed, own * handicap, np.inf)
    return result


def _chanciness(context: History, is_tested: Bool[np.ndarray, "lead field"]) -> Errors:
    """Zero where persistence errs alike from frame to frame, and so never comes close by chance.

    Past the leads that were tested, only white noise is known to stay so.
    """
    recent = context[-RECENT:]
    near, far = (sizes(recent[lag:], recent[:-lag]) for lag in (1, max(2, len(recent) // 2)))
    size = near.mean(axis=0) + 1e-300
    is_white = np.abs(np.log(far.mean(axis=0) / size + 1e-300)) < np.log(WHITE)
    variation = np.sqrt(np.mean(np.diff(near, axis=0) ** 2, axis=0) / 2) / size
    return np.where(is_white | is_tested, np.interp(variation, STEADY, (0, 1)), 1)
