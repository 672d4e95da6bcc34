"""Score a finished forecast against the frames that its file goes on to hold."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.later import later_frames
from pdecast.scores import Frames, epsilon_of, nrmse

# Each later frame is read, and is then a row and a column of an interpolation matrix.
MAX_LEADS = 1024


@dataclass(frozen=True, eq=False)
class TrueErrors:
    """NRMSE at each lead that the file has a frame for. There may be none."""

    forecast: Float[np.ndarray, " lead"]
    persistence: Float[np.ndarray, " lead"]


def verify(context: Context, forecast: Frames) -> TrueErrors:
    truth = later_frames(context, min(forecast.shape[1], MAX_LEADS))[None]
    if truth.size == 0:
        return TrueErrors(np.zeros(0), np.zeros(0))
    persistence = np.broadcast_to(context.frames[-1], truth.shape)
    epsilon = epsilon_of(context.frames[None], truth)
    return TrueErrors(
        nrmse(forecast[:, : truth.shape[1]], truth, epsilon)[0],
        nrmse(persistence, truth, epsilon)[0],
    )
