"""Continue a short time series as a sum of exponentials: exact for sines, ramps and decays."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Complex, Float


@dataclass(frozen=True, eq=False)
class Course:
    rates: Complex[np.ndarray, " part"]
    amplitudes: Complex[np.ndarray, "part *along"]
    end: int
    """The last frame seen. Growing parts stop growing there."""

    def at(self, times: Float[np.ndarray, " batch"], order: int) -> Float[np.ndarray, "batch ..."]:
        """The value, or its `order`-th derivative."""
        since = times[:, None] - self.end
        rates = self.rates - (since > 0) * np.maximum(self.rates.real - 1e-3, 0)
        return np.tensordot(rates**order * np.exp(rates * since), self.amplitudes, axes=1).real

    def derivative(self) -> "Course":
        return replace(self, amplitudes=(self.amplitudes.T * self.rates).T)


def course_of(series: Float[np.ndarray, "time *along"], noise: float) -> Course:
    """The matrix pencil method, with as many parts as stand out from the noise."""
    flat = series.reshape(len(series), -1)
    length = len(series) // 2 + 1
    windows = np.lib.stride_tricks.sliding_window_view(flat, length, axis=0).reshape(-1, length)
    _, strengths, shapes = np.linalg.svd(windows, full_matrices=False)
    floor = max(1.2 * noise * np.sqrt(windows.shape).sum(), 1e-9 * strengths[0])
    shapes = shapes[: np.clip(np.sum(strengths > floor), 1, max(1, length - 1))].T
    roots = np.linalg.eigvals(np.linalg.lstsq(shapes[:-1], shapes[1:])[0]).astype(complex)
    rates = np.log(np.where(np.abs(roots) > 0.1, roots, 0.1))

    end = len(series) - 1
    parts = np.exp(np.outer(np.arange(-end, 1), rates))
    sizes = np.linalg.norm(parts, axis=0)
    amplitudes = np.linalg.lstsq(parts / sizes, flat)[0] / sizes[:, None]
    return Course(rates, amplitudes.reshape(-1, *series.shape[1:]), end)
