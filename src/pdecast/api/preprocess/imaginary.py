"""Tell an imaginary part that a solver's rounding left from one that is a field."""

import numpy as np
from jaxtyping import Inexact

# Under this share of the real part's range, it is rounding whatever it looks like: a solver
# smooths and amplifies its own rounding.
NEGLIGIBLE = 1e-6
# Under this share of the real part's size, it is rounding if it has no structure.
SMALL = 1e-3
# The correlation between neighbouring cells is 0 for white noise, and -1 for the sawtooth that
# an FFT's unpaired last mode leaves.
ROUGH, SMOOTH = 0.3, 0.7


def is_real(values: Inexact[np.ndarray, " time *space"]) -> bool:
    if not np.iscomplexobj(values) or not (finite := np.isfinite(values)).any():
        return True
    size, real = np.abs(values.imag[finite]).max(), values.real[finite]
    if size <= NEGLIGIBLE * np.ptp(real):
        return True
    values = np.where(finite, values - real.mean(), complex(np.nan, np.nan))
    return size <= SMALL * np.abs(real).max() and any(
        _correlation(values.imag, axis) < ROUGH and _correlation(values.real, axis) > SMOOTH
        for axis in range(1, values.ndim)
    )


def _correlation(part: np.ndarray, axis: int) -> float:
    power = np.nansum(part**2)
    return float(1 - np.nansum(np.diff(part, axis=axis) ** 2) / (2 * power)) if power else 1.0
