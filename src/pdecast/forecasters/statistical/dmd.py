"""Dynamic mode decomposition with delays (Schmid, 2010; Le Clainche and Vega, 2017).

Choose it for periodic or linear dynamics, such as a wake or a vibration, with a long context.
"""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from pdecast.forecasters.statistical.base import Amplitudes, Statistical, Variants, principal_series
from pdecast.trajectories.grid import Grid

DELAYS = (1, 2, 4, 8, 16)
RANKS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


class Dmd(Statistical):
    name = "dmd"

    def variants(self, series: Amplitudes, steps: int, grid: Grid) -> Variants:
        for delays in (each for each in DELAYS if each == 1 or 3 * each <= len(series)):
            strong = series[:, : min(RANKS[-1], 2 * RANKS[-1] // delays)]
            stacked = sliding_window_view(strong, delays, axis=0).reshape(
                -1, strong.shape[1] * delays
            )
            left, strengths = principal_series(stacked)
            latest = (left / strengths).T @ strong[delays - 1 :]
            for rank in (each for each in RANKS if each <= max(1, len(left) - 2)):
                forecast = np.zeros((steps, series.shape[1]))
                states = _continued(left[:, :rank] * strengths[:rank], steps)
                forecast[:, : strong.shape[1]] = states @ latest[:rank]
                yield (delays, rank), forecast
                if rank >= len(strengths):
                    break


def _continued(
    states: Float[np.ndarray, "time rank"], steps: int
) -> Float[np.ndarray, "lead rank"]:
    """By the affine map that best takes each state to the next, with no mode left to grow."""
    size = np.linalg.norm(states[:, 0]) / np.sqrt(len(states)) + 1e-300
    states = np.column_stack([states, np.full(len(states), size)])
    factors, modes = np.linalg.eig(np.linalg.lstsq(states[:-1], states[1:], rcond=1e-11)[0].T)
    factors = factors / np.maximum(np.abs(factors), 1)
    amplitudes = np.linalg.lstsq(modes, states[-1])[0]
    return ((amplitudes * factors ** np.arange(1, steps + 1)[:, None]) @ modes.T).real[:, :-1]
