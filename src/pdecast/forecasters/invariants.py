"""What all of a context's frames keep, and so a forecast should: a sign, fixed cells, totals."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from pdecast.forecasters.backtest import History
from pdecast.forecasters.statistical.seasonal import calendar_periods
from pdecast.trajectories.grid import Grid

type OneField = Float[np.ndarray, "time *space"]
type Cells = Float[np.ndarray, "time cell"]

STEADY_TOTAL = 1e-4
"""A total is kept if it changes by less than this share of what the cells do."""
FEWEST_CYCLES = 3
SIGN_OVERRULED, TOTAL_OVERRULED = 10, 1
"""A forecast that breaks a sign or a total by so many times its error knows that it will end."""


class Invariants:
    def __init__(self, context: History, grid: Grid) -> None:
        pasts = context.swapaxes(0, 1)
        self._last = context[-1]
        self._fixed = np.stack([_obstacles(past) for past in pasts])
        self._free = np.isfinite(self._last) & ~self._fixed
        self._nights = _nights(context, grid)
        self._signed = [field for field, past in enumerate(pasts) if not (past < 0).any()]
        self._totals = {
            field: cells[-1].sum()
            for field, past in enumerate(pasts)
            if _is_closed(past, grid)
            and _keeps_total(cells := past[:, self._free[field]].astype(np.float64))
        }

    def imposed(self, values: History, errors: Float[np.ndarray, "lead field"]) -> History:
        """On a forecast that is expected to have these errors, as root mean squares."""
        result = np.where(self._fixed, self._last, values)
        result[self._at_night(len(values))] = 0
        for field, free in enumerate(self._free):
            if not free.any():
                continue
            cells = result[:, field, free]
            rounding = 1e-6 * np.abs(cells).max(axis=1)
            if field in self._signed:
                kept = np.maximum(cells, 0)
                cells = _if_close(kept, cells, SIGN_OVERRULED * errors[:, field] + rounding)
            if field in self._totals:
                kept = _with_total(cells, self._totals[field])
                cells = _if_close(kept, cells, TOTAL_OVERRULED * errors[:, field] + rounding)
            result[:, field, free] = cells
        return result

    def bounded(self, values: History, margins: History) -> tuple[History, History]:
        """The ends of an interval about a forecast on which they are imposed."""
        margins = np.where(self._fixed | self._at_night(len(values)), 0, margins)
        low = values - margins
        for field in self._signed:
            np.maximum(low[:, field], 0, out=low[:, field], where=values[:, field] >= 0)
        return low, values + margins

    def _at_night(self, steps: int) -> Bool[np.ndarray, "lead field *space"]:
        return self._nights[np.arange(steps) % len(self._nights)]


def _nights(context: History, grid: Grid) -> Bool[np.ndarray, "phase field *space"]:
    """Cells that are zero at the same hours of every day, or in the same months of every year."""
    for period in sorted(calendar_periods(len(context) // FEWEST_CYCLES, grid).values()):
        if period == int(period):
            cycles = context[len(context) % int(period) :].reshape(
                -1, int(period), *context.shape[1:]
            )
            is_zero = (cycles == 0).all(axis=0)
            # Showers too are often zero, but are sure to fall at no hour.
            return is_zero & ((cycles != 0).all(axis=0).mean(axis=0) > 0.2)
    return np.zeros((1, *context.shape[1:]), bool)


def _if_close(new: Cells, old: Cells, tolerance: Float[np.ndarray, " time"]) -> Cells:
    is_close = np.sqrt(np.mean((new - old) ** 2, axis=1)) <= tolerance
    return np.where(is_close[:, None], new, old)


def _with_total(cells: Cells, total: float) -> Cells:
    """By a factor if that keeps them positive, or else by a shift."""
    totals = cells.sum(axis=1, keepdims=True)
    is_positive = (cells.min(axis=1, keepdims=True) >= 0) & (totals > 0)
    scaled = cells * total / np.where(is_positive, totals, 1)
    return np.where(is_positive, scaled, cells + (total - totals) / cells.shape[1])


def _obstacles(past: OneField) -> Bool[np.ndarray, "*space"]:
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


def _is_closed(past: OneField, grid: Grid) -> bool:
    """Whether a steady total shows that nothing leaves: the field has reached every edge."""
    if any(axis.boundary == "open" for axis in grid.axes):
        return False
    swing = np.nan_to_num(np.ptp(past, axis=0))
    bounded = (axis for axis, periodic in enumerate(grid.periodic) if not periodic)
    ends = (swing.take(side, axis) for axis in bounded for side in (0, -1))
    return all(end.max() > 0.01 * swing.max() for end in ends)


def _keeps_total(cells: Cells) -> bool:
    changes = np.diff(cells, axis=0)
    return bool(
        np.abs(changes.sum(axis=1)).max() < STEADY_TOTAL * np.linalg.norm(changes, axis=1).mean()
    )
