"""What all of a context's frames keep, and so a forecast should: a sign, fixed cells, totals."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from pdecast.trajectories.grid import Grid

type History = Float[np.ndarray, "time *space"]
type Fields = Float[np.ndarray, "time field *space"]
type Cells = Float[np.ndarray, "time cell"]

STEADY_TOTAL = 1e-4
"""A total is kept if it changes by less than this share of what the cells do."""
OVERRULED = 10
"""A forecast that breaks a sign or a total by so many times its error knows that it will end."""


class Invariants:
    def __init__(self, context: Fields, grid: Grid) -> None:
        pasts = context.swapaxes(0, 1)
        self._last = context[-1]
        self._fixed = np.stack([_obstacles(past) for past in pasts])
        self._free = np.isfinite(self._last) & ~self._fixed
        self._signed = [field for field, past in enumerate(pasts) if not (past < 0).any()]
        self._totals = {
            field: cells[-1].sum()
            for field, past in enumerate(pasts)
            if all(grid.periodic)
            and _keeps_total(cells := past[:, self._free[field]].astype(np.float64))
        }

    def imposed(self, values: Fields, errors: Float[np.ndarray, "lead field"]) -> Fields:
        """On a forecast that is expected to have these errors, as root mean squares."""
        result = np.where(self._fixed, self._last, values)
        for field, free in enumerate(self._free):
            if not free.any():
                continue
            cells = result[:, field, free]
            tolerance = OVERRULED * errors[:, field] + 1e-6 * np.abs(cells).max(axis=1)
            if field in self._signed:
                cells = _if_close(np.maximum(cells, 0), cells, tolerance)
            if field in self._totals:
                cells = _if_close(_with_total(cells, self._totals[field]), cells, tolerance)
            result[:, field, free] = cells
        return result

    def bounded(self, values: Fields, margins: Fields) -> tuple[Fields, Fields]:
        """The ends of an interval about a forecast on which they are imposed."""
        margins = np.where(self._fixed, 0, margins)
        low = values - margins
        for field in self._signed:
            np.maximum(low[:, field], 0, out=low[:, field], where=values[:, field] >= 0)
        return low, values + margins


def _if_close(new: Cells, old: Cells, tolerance: Float[np.ndarray, " time"]) -> Cells:
    is_close = np.sqrt(np.mean((new - old) ** 2, axis=1)) <= tolerance
    return np.where(is_close[:, None], new, old)


def _with_total(cells: Cells, total: float) -> Cells:
    """By a factor if that keeps them positive, or else by a shift."""
    totals = cells.sum(axis=1, keepdims=True)
    is_positive = (cells.min(axis=1, keepdims=True) >= 0) & (totals > 0)
    scaled = cells * total / np.where(is_positive, totals, 1)
    return np.where(is_positive, scaled, cells + (total - totals) / cells.shape[1])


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


def _keeps_total(cells: Cells) -> bool:
    changes = np.diff(cells, axis=0)
    return bool(
        np.abs(changes.sum(axis=1)).max() < STEADY_TOTAL * np.linalg.norm(changes, axis=1).mean()
    )
