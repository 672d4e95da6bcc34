"""Test functions that are smooth in time and space, so that the weak form holds across shocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import fft

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.axes import along
from pdecast.forecasters.terms.discretisation.base import Axes
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.trajectories.grid import Axis

type OverFrames = Float[np.ndarray, "window frame"]

FEWEST_WAVES = {1: 12, 2: 5, 3: 3}
MOST_WAVES = {1: 48, 2: 12, 3: 5}
"""Along an axis, by the number of axes."""


class Windows(NamedTuple):
    """`change @ u` equals `integral @ u_t`, for weights in time that fade at both ends."""

    change: OverFrames
    integral: OverFrames

    @classmethod
    def over(cls, frames: int, count: int = 4) -> "Windows":
        """They pass only slow changes, which the frames resolve and noise hardly touches."""
        phase = np.pi * (np.arange(frames - 1) + 0.5) / (frames - 1)
        waves = np.cos(np.outer(np.arange(min(count, frames - 1)), phase))
        weights = np.linalg.qr((waves * np.sin(phase) ** min(4, frames // 4)).T)[0].T
        integrals = stencils.quadrature(frames, order=1, width=8)
        return cls(weights @ np.diff(np.eye(frames), axis=0), weights @ integrals)

    def padded(self, before: int, after: int) -> "Windows":
        """For a longer series, of which they see only a part."""
        return Windows(*(np.pad(each, [(0, 0), (before, after)]) for each in self))


class Waves:
    """Products of long sines along each axis, which fade toward a boundary."""

    def __init__(self, data: NormalisedFrames, most: int | None = None) -> None:
        """With at `most` so many waves along an axis."""
        rank = len(data.grid.axes)
        self._weights = []
        for index, axis in enumerate(data.grid.axes):
            count = np.clip(_waves_in(data, index), FEWEST_WAVES[rank], MOST_WAVES[rank])
            self._weights.append(_by_parts(axis, min(count, most or count, len(axis.points) // 5)))

    def __call__(self, cells: np.ndarray, axes: Axes = ()) -> Float[np.ndarray, "... test"]:
        """Test a derivative of order up to two, without differentiating the cells."""
        rank = len(self._weights)
        for axis in reversed(range(rank)):
            cells = along(self._weights[axis][axes.count(axis)], cells, axis - rank)
        return cells.reshape(*cells.shape[:-rank], -1)


def _waves_in(data: NormalisedFrames, axis: int) -> int:
    """The number of waves along the axis below which half of the last change lies."""
    change = data.values[-1] - data.values[-2]
    power = np.moveaxis(np.abs(fft.rfft(change, axis=1 + axis)) ** 2, 1 + axis, 0)
    held = np.cumsum(power.reshape(len(power), -1).sum(axis=1))
    return int(np.searchsorted(held, held[-1] / 2))


def _by_parts(axis: Axis, count: int) -> list[Float[np.ndarray, "test cell"]]:
    """Weights for the value and the first two derivatives."""
    x = axis.points.astype(np.float64) - axis.points[0]
    length = x[-1] + (axis.spacing if axis.periodic else 0)
    k = 2 * np.pi / length * np.arange(count + 1)[:, None]
    wave, fade = np.exp(1j * k * x), np.polynomial.Polynomial([1], domain=[0, length])
    if not axis.periodic:
        fade = np.polynomial.Polynomial([1, 0, 0, 0, -1], domain=[0, length]) ** 5
    value, slope, curve = (fade.deriv(order)(x) for order in range(3))
    tests = [value + 0 * k, -(slope + 1j * k * value), curve + 2j * k * slope - k**2 * value]
    # Short waves count less, as the grid's errors grow with the wavenumber.
    wave *= np.gradient(x) / length / np.hypot(1, 2 * np.arange(count + 1)[:, None] / count)
    return [np.concatenate([(wave * each).real, (wave * each).imag[1:]]) for each in tests]


def misfit(columns: np.ndarray, target: np.ndarray) -> tuple[float, Float[np.ndarray, " column"]]:
    """The share of the target that least squares leaves, and the coefficients."""
    matrix, flat = columns.reshape(len(columns), -1).T, target.ravel()
    norms = np.linalg.norm(matrix, axis=0) + 1e-300
    coefficients = np.linalg.lstsq(matrix / norms, flat, rcond=1e-10)[0] / norms
    size = np.linalg.norm(flat)
    return float(np.linalg.norm(flat - matrix @ coefficients) / size) if size else 1.0, coefficients


def grid_error(data: NormalisedFrames, fields: Sequence[int]) -> float:
    """The share of their change that the grid itself gets wrong, and that is worth no term."""
    return float(0.05 * data.roughness[list(fields)].max() + 1e-4)
