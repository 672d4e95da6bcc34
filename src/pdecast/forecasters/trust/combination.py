"""The candidates' forecasts as one, with its expected error, its bounds and its warnings."""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.invariants import Invariants
from pdecast.forecasters.norms import Errors, History, fields_with_data, per_cell, sizes
from pdecast.forecasters.trust.candidate import Candidate
from pdecast.forecasters.trust.edges import EdgeDoubt
from pdecast.forecasters.trust.growth import RECENT
from pdecast.forecasters.trust.weights import PerCandidate, reconciled, shares
from pdecast.scores import Frames, blocks, epsilon_of
from pdecast.trajectories.grid import Grid

HALF_WIDTH = 1.645
"""Of a 90% interval, in deviations."""
EVEN_SHARE = 0.3
"""So much of the variance is spread evenly, since a pattern of errors is itself uncertain."""
MAIN_SHARE = 0.3


def combined(
    candidates: Sequence[Candidate], context: Frames, grid: Grid, intervals: bool
) -> Forecast:
    """The first candidate is persistence."""
    past, own = context[0], reconciled(candidates)
    weights = shares(candidates, own, past)
    values, errors = _blend(candidates, weights, own)
    leaders = enumerate(weights[:, 0].argmax(axis=0))
    misses = np.stack([candidates[leader].misses[field] for field, leader in leaders])
    doubt = EdgeDoubt.raised(values, errors, past, misses, grid)

    invariants, total = Invariants(past, grid), np.hypot(errors, sizes(doubt.cells))
    invariants.impose(values, errors)
    low = high = None
    if intervals:
        margins = _deviation(candidates, weights, errors)
        np.hypot(margins, doubt.cells, out=margins)
        margins *= HALF_WIDTH
        ends = invariants.bounded(values, margins)
        low, high = (each[None].astype(context.dtype, copy=False) for each in ends)

    scored = fields_with_data(past)
    # The truth is no smaller than a large error, so a field that is zero gets a finite estimate.
    relative = total / (np.hypot(sizes(values), 0.6 * total) + epsilon_of(context[:, -RECENT:])[0])
    # Where nothing changes, every method is persistence.
    moving = own[0].any(axis=0) if own[0].any() else scored
    parts = weights[:, :, moving].mean(axis=2)
    warnings = [*_failures(candidates, parts), *doubt.warnings]
    for each, part in zip(candidates[1:], parts[1:], strict=True):
        parts[0, each.sound :] += part[each.sound :]
        part[each.sound :] = 0
    is_hopeful = (own[:, 0] < own[0, 0]).any(axis=1) & [each.sound > 0 for each in candidates]
    hopeful = (each for each, hope in zip(candidates, is_hopeful, strict=True) if hope)
    leader = max([candidates[0], *hopeful], key=lambda each: each.skill if each.skill > 0.1 else 0)
    return Forecast(
        values[None].astype(context.dtype, copy=False),
        method=[leader.name],
        skill=np.array([leader.skill]),
        shares=[{each.name: part for each, part in zip(candidates, parts, strict=True)}],
        expected_error=relative[None, :, scored].mean(axis=2),
        field_errors=relative[None],
        warnings=[warnings],
        low=low,
        high=high,
    )


def _blend(
    candidates: Sequence[Candidate], weights: PerCandidate, errors: PerCandidate
) -> tuple[History, Errors]:
    """As changes to the last frame, so that what no candidate changes stays to the last bit."""
    last = candidates[0].values
    values = last.astype(np.float64, order="C")
    for leads in blocks(values):
        for each, share in zip(candidates[1:], weights[1:, leads], strict=True):
            if share.any():
                own, block = each.values[leads], values[leads]
                if (share < 1).any():
                    block += per_cell(share, last) * np.subtract(own, last[0], dtype=np.float64)
                np.copyto(block, own, where=per_cell(share == 1, last))
    return values, np.sqrt(np.sum(weights * errors**2, axis=0))


def _deviation(candidates: Sequence[Candidate], weights: PerCandidate, errors: Errors) -> History:
    deviation = np.empty(candidates[0].values.shape)
    for leads in blocks(deviation):
        variance = np.zeros_like(deviation[leads])
        for each, share in zip(candidates, weights[:, leads], strict=True):
            if share.any() and each.variance is not None:
                variance += per_cell(share, variance) * np.nan_to_num(each.variance[leads], nan=1)
        variance = ndimage.gaussian_filter(variance, 1.5, axes=tuple(range(2, variance.ndim)))
        relative = np.sqrt(EVEN_SHARE + (1 - EVEN_SHARE) * variance)
        deviation[leads] = per_cell(errors[leads], variance) * relative
    return deviation


def _failures(
    candidates: Sequence[Candidate], parts: Float[np.ndarray, "candidate lead"]
) -> Iterator[str]:
    """Of those that had a say."""
    for each, part in zip(candidates, parts, strict=True):
        if part.max() > MAIN_SHARE:
            yield from each.warnings
        was_main = part[each.sound - 1] > MAIN_SHARE if each.sound else each.skill > 0.5
        if each.sound < len(part) and was_main:
            heir = candidates[int(parts[:, each.sound].argmax())]
            name = "persistence" if heir is each else heir.name
            yield f"{each.name} fails at t+{each.sound + 1}; {name} goes on from there"
