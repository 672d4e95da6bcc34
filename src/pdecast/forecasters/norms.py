"""The size of frames, and the distance between them, a few frames at a time."""

import math

import numpy as np
from jaxtyping import Bool, Float

from pdecast.scores import blocks

type Errors = Float[np.ndarray, "lead field"]
"""Root mean squares over space, in each field's own units."""
type History = Float[np.ndarray, "time field *space"]

WORST = 1e100


def sizes(frames: History, less: np.ndarray | None = None) -> Errors:
    """Of `frames - less`, without its masked cells. A field that is masked whole has none."""
    if less is None:
        parts = (frames[each].astype(np.float64, copy=False) for each in blocks(frames))
    else:
        frames, less = np.broadcast_arrays(frames, less)
        parts = (np.subtract(frames[each], less[each], dtype=np.float64) for each in blocks(frames))
    return np.concatenate([*map(_rms, parts)])


def missed(values: History, truth: History) -> History:
    """A forecast with no value where there should be one is as wrong as can be."""
    with np.errstate(all="ignore"):
        errors = np.subtract(values, truth, dtype=np.float64)
        if np.vdot(errors, errors) < WORST:
            return errors
    errors = np.clip(np.nan_to_num(errors, copy=False, nan=WORST), -WORST, WORST, out=errors)
    return np.where(np.isnan(truth), np.nan, errors)


def errors_of(values: History, truth: History) -> Errors:
    """The sizes of what is `missed`."""
    return np.concatenate([_rms(missed(values[each], truth[each])) for each in blocks(truth)])


def fields_with_data(frames: History) -> Bool[np.ndarray, " field"]:
    return ~np.isnan(frames[-1]).reshape(frames.shape[1], -1).all(axis=1)


def per_cell(numbers: Errors, like: History) -> History:
    return np.expand_dims(numbers, tuple(range(2, like.ndim)))


def _rms(frames: History) -> Errors:
    cells = frames.reshape(*frames.shape[:2], math.prod(frames.shape[2:]))
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.isnan(squares := np.vecdot(cells, cells)).any():
            return np.sqrt(squares / cells.shape[2])
        gaps = np.isnan(cells)
        cells = np.where(gaps, 0, cells)
        return np.sqrt(np.vecdot(cells, cells) / np.maximum(cells.shape[2] - gaps.sum(axis=2), 1))
