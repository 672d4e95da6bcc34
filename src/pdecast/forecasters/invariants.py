"""What all of a context's frames keep, and so a forecast should: a sign, fixed cells, totals."""

from itertools import pairwise

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from pdecast.forecasters.norms import History
from pdecast.forecasters.statistical.seasonal import calendar_periods
from pdecast.scores import blocks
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
            field: past[-1, free].sum(dtype=np.float64)
            for field, (past, free) in enumerate(zip(pasts, self._free, strict=True))
            if _keeps_total(past, free) and _is_closed(past, grid)
        }

    def impose(self, values: History, errors: Float[np.ndarray, "lead field"]) -> None:
        """In place, on a forecast that is expected to have these errors, as root mean squares."""
        if self._fixed.any():
            np.copyto(values, self._last, where=self._fixed)
        for phase, dark in enumerate(self._nights):
            values[phase :: len(self._nights), dark] = 0
        for field in {*self._signed, *self._totals}:
            if (free := self._free[field]).any():
                for leads in blocks(values):
                    frames = values[leads, field]
                    frames[:, free] = self._kept(frames[:, free], field, errors[leads, field])

    def bounded(self, values: History, margins: History) -> tuple[History, History]:
        """The ends of an interval about a forecast that keeps them. `margins` is used up."""
        for phase, dark in enumerate(self._nights):
            margins[phase :: len(self._nights), self._fixed | dark] = 0
        low = values - margins
        for field in self._signed:
            np.maximum(low[:, field], 0, out=low[:, field], where=values[:, field] >= 0)
        return low, np.add(values, margins, out=margins)

    def _kept(self, cells: Cells, field: int, errors: Float[np.ndarray, " lead"]) -> Cells:
        rounding = 1e-6 * np.abs(cells).max(axis=1)
        if field in self._signed:
            cells = _if_close(np.maximum(cells, 0), cells, SIGN_OVERRULED * errors + rounding)
        if field in self._totals:
            kept = _with_total(cells, self._totals[field])
            cells = _if_close(kept, cells, TOTAL_OVERRULED * errors + rounding)
        return cells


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
    if not (past[0] == past[-1]).any():
        return np.zeros(past.shape[1:], bool)
    changes = (past[1:] > past[:-1]) | (past[1:] < past[:-1])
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


def _keeps_total(past: OneField, free: Bool[np.ndarray, "*space"]) -> bool:
    changes = (np.subtract(new, old, dtype=np.float64)[free] for old, new in pairwise(past))
    totals, norms = np.array([(each.sum(), np.linalg.norm(each)) for each in changes]).T
    return bool(np.abs(totals).max() < STEADY_TOTAL * norms.mean())
