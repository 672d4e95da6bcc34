"""Periodic fields on another grid, so that solvers on different grids can be compared."""

import numpy as np
from scipy import signal


def resampled(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Along the last axes, by Fourier series, with the first point kept in place."""
    for axis, cells in enumerate(shape, -len(shape)):
        values = signal.resample(values, cells, axis=axis)
    return values
