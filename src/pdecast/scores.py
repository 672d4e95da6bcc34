"""Forecast errors, per frame. Cells where the truth is NaN are masked and left out."""

import numpy as np
from jaxtyping import Float

EPSILON = 1e-7

type Frames = Float[np.ndarray, "batch time field *space"]


def nrmse(forecast: Frames, truth: Frames) -> Float[np.ndarray, "batch time"]:
    """The mean over fields of ‖error‖ / (‖truth‖ + ε), with root mean squares over space."""
    size = np.sqrt(np.nanmean(_cells(truth) ** 2, axis=-1))
    return (_rms_error(forecast, truth) / (size + EPSILON)).mean(axis=-1)


def unit_free_nrmse(forecast: Frames, truth: Frames) -> Float[np.ndarray, "batch time"]:
    """NRMSE for users' files, whose units may make all values smaller than ε.

    ε then shrinks with the largest field, so one that is mere round-off beside it still counts
    for nothing.
    """
    size = min(1.0, float(np.nanmax(np.abs(truth)))) or 1.0
    return nrmse(forecast / size, truth / size)


def vrmse(forecast: Frames, truth: Frames) -> Float[np.ndarray, "batch time"]:
    """The error relative to the truth's spatial spread, as the Well defines it.

    Unlike NRMSE it is not flattered by a large mean, such as a depth or a pressure.
    """
    variance = np.nanvar(_cells(truth), axis=-1, ddof=1)
    return (_rms_error(forecast, truth) / np.sqrt(variance + EPSILON)).mean(axis=-1)


def _rms_error(forecast: Frames, truth: Frames) -> Float[np.ndarray, "batch time field"]:
    # Not nanmean: a NaN in the forecast must spoil its score.
    with np.errstate(over="ignore", invalid="ignore"):
        squared = (_cells(forecast) - _cells(truth)) ** 2
        return np.sqrt(squared.mean(axis=-1, where=~np.isnan(_cells(truth))))


def _cells(frames: Frames) -> Float[np.ndarray, "batch time field cell"]:
    return frames.reshape(*frames.shape[:3], -1).astype(np.float64, copy=False)
