"""Tell frames that hold too few states to identify a law."""

import numpy as np

from pdecast.forecasters.terms.fluids.weak import Waves, Windows, misfit
from pdecast.forecasters.terms.frames import NormalisedFrames


def is_riemann_problem(data: NormalisedFrames) -> bool:
    """Whether the frames depend on (x − x₀)/(t − t₀) alone: (t − t₀) q_t + (x − x₀) q_x = 0."""
    if len(data.grid.axes) > 1 or data.grid.periodic[0] or len(data.values) < 4:
        return False
    waves, (change, integral), q = Waves(data), Windows.over(len(data.values)), data.values
    t, x = np.arange(len(q))[:, None, None], data.grid.axes[0].points - data.grid.axes[0].points[0]

    def tested(windows: np.ndarray, values: np.ndarray, *axes: int) -> np.ndarray:
        return waves(np.tensordot(windows, values, 1), axes)

    spreading = tested(change, t * q) + tested(integral, x * q, 0) - 2 * tested(integral, q)
    moving = np.stack([tested(change, q), tested(integral, q, 0)])
    left = misfit(moving, spreading)[0] * np.linalg.norm(spreading)
    return bool(left < 0.05 * len(q) * np.linalg.norm(moving[0]) / 2)
