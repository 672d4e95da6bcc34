"""Forecast errors, per frame. Cells where the truth is NaN are masked and left out.

No score depends on the units of any field, since each field has an ε of its own.
"""

import numpy as np
from jaxtyping import Float

# A field's ε, as a share of its largest magnitude. Float32 resolves no less.
RESOLUTION = 1e-7

type Frames = Float[np.ndarray, "batch time field *space"]
type Epsilon = Float[np.ndarray, "batch 1 field"]
type PerField = Float[np.ndarray, "batch time field"]


def epsilon_of(*stretches: Frames) -> Epsilon:
    """What keeps a relative error finite where a field vanishes, from all the frames at hand.

    A field that is zero, or mere round-off, has no size of its own and takes the largest ε.
    """
    frames = np.concatenate(stretches, axis=1) if len(stretches) > 1 else stretches[0]
    size = np.fmax.reduce(np.abs(frames), (1, *range(3, frames.ndim)), initial=0).astype(float)
    largest = size.max(axis=1, keepdims=True)
    for member, field in zip(*np.nonzero(size <= 10 * RESOLUTION * largest), strict=True):
        if not size[member, field] or _is_noise(frames[member, :, field] / size[member, field]):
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
    return np.sqrt(np.nanmean(_cells(frames) ** 2, axis=-1))


def _relative_error(
    forecast: Frames, truth: Frames, size: PerField
) -> Float[np.ndarray, "batch time"]:
    # Not nanmean: a NaN in the forecast must spoil its score.
    with np.errstate(over="ignore", invalid="ignore"):
        squared = (_cells(forecast) - _cells(truth)) ** 2
        error = np.sqrt(squared.mean(axis=-1, where=~np.isnan(_cells(truth))))
        return (error / size).mean(axis=-1)


def _is_noise(field: Float[np.ndarray, "time *space"]) -> bool:
    """Whether neighbouring cells differ by as much as they are large, along some axis."""
    power = np.nanmean(field**2)
    return any(np.nanmean(np.diff(field, axis=axis) ** 2) >= power for axis in range(1, field.ndim))


def _cells(frames: Frames) -> Float[np.ndarray, "batch time field cell"]:
    return frames.reshape(*frames.shape[:3], -1).astype(np.float64, copy=False)
