"""What all of a context's frames keep, and so a forecast should: a sign, fixed cells, totals."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

type History = Float[np.ndarray, "time *space"]

STEADY_TOTAL = 1e-4
"""A total is kept if it changes by less than this share of what the cells do."""


def with_obstacles(values: Frames, context: Frames) -> Frames:
    """The forecast of one context, with no change in the cells that the flow goes round."""
    fixed = np.stack([_obstacles(past) for past in context[0].swapaxes(0, 1)])
    return np.where(fixed, context[:, -1:], values)


def with_signs_and_totals(values: Frames, context: Frames, grid: Grid) -> Frames:
    """A field that was never negative stays so. Without edges, a steady total stays too."""
    result = values.astype(np.float64)
    for later, past in zip(result[0].swapaxes(0, 1), context[0].swapaxes(0, 1), strict=True):
        if has_sign := not (past < 0).any():
            np.maximum(later, 0, out=later)
        free = np.isfinite(past[-1]) & ~_obstacles(past)
        cells = past[:, free].astype(np.float64)
        if all(grid.periodic) and _keeps_total(cells):
            total, totals = cells[-1].sum(), later[:, free].sum(axis=1, keepdims=True)
            if has_sign:
                later[:, free] *= np.where(totals > 0, total / np.maximum(totals, 1e-300), 1)
            else:
                later[:, free] += (total - totals) / free.sum()
    return result.astype(values.dtype)


def _obstacles(past: History) -> Bool[np.ndarray, "*space"]:
    """Regions that never change, though the cells all around them always do.

    A region that a wave has yet to reach is none, since its border is new.
    """
    changes = np.abs(np.diff(past, axis=0)) > 0
    still, busy = ~changes.any(axis=0), changes.mean(axis=0) > 0.9
    regions, count = ndimage.label(still)
    # Each cell that changes borders on the highest-numbered region beside it, if on any.
    beside = ndimage.grey_dilation(
        regions, footprint=ndimage.generate_binary_structure(still.ndim, 1)
    )
    borders, lively = (np.bincount(beside[each], minlength=count + 1) for each in (~still, busy))
    swing = np.nan_to_num(np.ptp(past, axis=0))
    # Where a smooth tail merely rounds to a constant, the border hardly moves.
    strongest = np.zeros(count + 1)
    np.maximum.at(strongest, beside, swing)
    is_obstacle = (lively > 0.9 * borders) & (strongest > 0.01 * swing.max())
    return still & is_obstacle[regions] & (len(past) > 3)


def _keeps_total(cells: Float[np.ndarray, "time cell"]) -> bool:
    changes = np.diff(cells, axis=0)
    return bool(
        np.abs(changes.sum(axis=1)).max() < STEADY_TOTAL * np.linalg.norm(changes, axis=1).mean()
    )
