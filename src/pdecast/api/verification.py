"""Score a finished forecast against the frames that its file goes on to hold."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.later import later_frames
from pdecast.api.preprocess.layout import Packed
from pdecast.scores import Frames, epsilon_of, nrmse

# Each later frame is read, and is then a row and a column of an interpolation matrix.
MAX_LEADS = 1024
NEGLIGIBLE = 1e-4
"""Errors below this count as equal."""


@dataclass(frozen=True, eq=False)
class TrueErrors:
    """NRMSE at each lead that the file has a frame for. There may be none."""

    forecast: Float[np.ndarray, " lead"]
    persistence: Float[np.ndarray, " lead"]


def verify(context: Context, forecast: Frames) -> TrueErrors:
    truth = truth_after(context, forecast.shape[1])
    if len(truth) == 0:
        return TrueErrors(np.zeros(0), np.zeros(0))
    return true_errors(forecast[0], truth, context.frames)


def truth_after(context: Context, steps: int) -> Packed:
    return later_frames(context, min(steps, MAX_LEADS))


def true_errors(forecast: Packed, truth: Packed, context: Packed) -> TrueErrors:
    persistence = np.broadcast_to(context[-1], truth.shape)
    epsilon = epsilon_of(context[None], truth[None])
    return TrueErrors(
        *(
            nrmse(each[None, : len(truth)], truth[None], epsilon)[0]
            for each in (forecast, persistence)
        )
    )


def error_ratio(
    errors: Float[np.ndarray, "*axes"], others: Float[np.ndarray, "*axes"]
) -> Float[np.ndarray, "*axes"]:
    return np.maximum(errors, NEGLIGIBLE) / np.maximum(others, NEGLIGIBLE)


def share_as_expected(
    errors: Float[np.ndarray, "*axes"], expected: Float[np.ndarray, "*axes"]
) -> float:
    """The share of the errors that are within a factor of 3 of the expected ones."""
    ratio = error_ratio(errors, expected)
    return float(np.mean((ratio >= 1 / 3) & (ratio <= 3)))
