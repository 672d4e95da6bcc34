"""Forecast errors, per frame. Cells where the truth is NaN are masked and left out.

No score depends on the units of any field, since each field has an ε of its own.
"""

import numpy as np
from jaxtyping import Float

# A field's ε, as a share of its largest magnitude. Float32 resolves no less.
RESOLUTION = 1e-7
BLOCK = 2**17
"""So many values are worked on at once, unless one frame has more. They stay in the cache."""

type Frames = Float[np.ndarray, "batch time field *space"]
type Epsilon = Float[np.ndarray, "batch 1 field"]
type PerField = Float[np.ndarray, "batch time field"]


def blocks(frames: np.ndarray, axis: int = 0, values: int | None = None) -> list[slice]:
    """Runs of frames along `axis`, so that a formula's temporary arrays stay small."""
    count = frames.shape[axis]
    length = max(1, (values or BLOCK) * count // max(frames.size, 1))
    return [slice(first, first + length) for first in range(0, max(count, 1), length)]


def epsilon_of(*stretches: Frames) -> Epsilon:
    """What keeps a relative error finite where a field vanishes, from all the frames at hand.

    A field that is zero, or mere round-off, has no size of its own and takes the largest ε.
    """
    others = (1, *range(3, stretches[0].ndim))
    ends = [end.reduce(each, others, initial=0) for each in stretches for end in (np.fmin, np.fmax)]
    size = np.abs(ends).max(axis=0).astype(float)
    largest = size.max(axis=1, keepdims=True)
    for member, field in zip(*np.nonzero(size <= 10 * RESOLUTION * largest), strict=True):
        frames = np.concatenate([each[member, :, field] for each in stretches])
        if not size[member, field] or _is_noise(frames / size[member, field]):
            size[member, field] = largest[member, 0]
    return np.maximum(RESOLUTION * size, np.finfo(np.float64).tiny)[:, None]


def nrmse(
    forecast: Frames, truth: Frames, epsilon: Epsilon | None = None
) -> Float[np.ndarray, "batch time"]:
    """The mean over fields of ‖error‖ / (‖truth‖ + ε), with root mean squares over space."""
    epsilon = epsilon_of(truth) if epsilon is None else epsilon
    return _relative_error(forecast, truth, rms(truth) + epsilon)


def vrmse(
    forecast: Frames, truth: Frames, epsilon: Epsilon | None = None
) -> Float[np.ndarray, "batch time"]:
    """The error relative to the truth's spatial spread: the mean of ‖error‖ / √(variance + ε²).

    Unlike NRMSE it is not flattered by a large mean, such as a depth or a pressure.
    """
    epsilon = epsilon_of(truth) if epsilon is None else epsilon
    spread = np.nanstd(_cells(truth), axis=-1, ddof=1)
    return _relative_error(forecast, truth, np.hypot(spread, epsilon))


def rms(frames: Frames) -> PerField:
    return _distance(np.broadcast_to(0.0, frames.shape), frames)


def _relative_error(
    forecast: Frames, truth: Frames, size: PerField
) -> Float[np.ndarray, "batch time"]:
    with np.errstate(over="ignore", invalid="ignore"):
        return (_distance(forecast, truth) / size).mean(axis=-1)


def _distance(forecast: Frames, truth: Frames) -> PerField:
    """Where the truth is not masked. A NaN there in the forecast spoils it."""
    forecast, truth = np.broadcast_arrays(forecast, truth)

    def mean_square(times: slice) -> PerField:
        errors = _cells(np.subtract(forecast[:, times], truth[:, times], dtype=np.float64))
        if not np.isnan(squares := np.vecdot(errors, errors)).any():
            return squares / errors.shape[-1]
        return np.mean(errors**2, axis=-1, where=~np.isnan(_cells(truth[:, times])))

    return np.sqrt(np.concatenate([*map(mean_square, blocks(truth, axis=1))], axis=1))


def _is_noise(field: Float[np.ndarray, "time *space"]) -> bool:
    """Whether neighbouring cells differ by as much as they are large, along some axis."""
    power = np.nanmean(field**2)
    return any(np.nanmean(np.diff(field, axis=axis) ** 2) >= power for axis in range(1, field.ndim))


def _cells(frames: Frames) -> Float[np.ndarray, "batch time field cell"]:
    return frames.reshape(*frames.shape[:3], -1).astype(np.float64, copy=False)
