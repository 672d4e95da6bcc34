"""The loops that NumPy is too slow for. Cells are flat, and `stride` apart along the axis."""

import numba
import numpy as np
from jaxtyping import Float

type Flat = Float[np.ndarray, "field cell"]
type PerFace = Float[np.ndarray, " cell"]
"""For the face above each cell."""

compiled = numba.njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})


@compiled
def weno(cells: Flat, stride: int) -> tuple[Flat, Flat]:
    """Each cell's values at its low and high faces, by WENO-Z (Borges et al., 2008)."""
    low, high = cells.copy(), cells.copy()
    number, count = cells.dtype.type, cells.shape[1] - 4 * stride
    two, three, five, six = number(2), number(3), number(5), number(6)
    for field in range(len(cells)):
        row = cells[field]
        a, b, c, d, e = row, row[stride:], row[2 * stride :], row[3 * stride :], row[4 * stride :]
        below, above = low[field, 2 * stride :], high[field, 2 * stride :]
        for i in range(count):
            p, q, r, s = b[i] - a[i], c[i] - b[i], d[i] - c[i], e[i] - d[i]
            left = number(13 / 3) * (q - p) * (q - p) + (three * q - p) * (three * q - p)
            middle = number(13 / 3) * (r - q) * (r - q) + (q + r) * (q + r)
            right = number(13 / 3) * (s - r) * (s - r) + (three * r - s) * (three * r - s)
            uneven, tiny = abs(left - right), number(1e-12)
            wl = number(1) + uneven / (left + tiny)
            wm = six + six * uneven / (middle + tiny)
            wr = number(1) + uneven / (right + tiny)
            up = wl * (five * q - two * p) + wm * (q + two * r) + three * wr * (number(4) * r - s)
            down = wr * (five * r - two * s) + wm * (r + two * q) + three * wl * (number(4) * q - p)
            above[i] += up / (six * (wl + wm + three * wr))
            below[i] -= down / (six * (wr + wm + three * wl))
    return low, high


@compiled
def hll(
    high: Flat, low: Flat, of_high: Flat, of_low: Flat, slow: PerFace, fast: PerFace, stride: int
) -> Flat:
    """The flux of Harten, Lax and van Leer above each cell, for speeds on either side of zero."""
    flux = np.zeros_like(high)
    for field in range(len(high)):
        left, right, out = high[field], low[field, stride:], flux[field]
        of_left, of_right = of_high[field], of_low[field, stride:]
        for i in range(len(slow)):
            upwind = fast[i] * of_left[i] - slow[i] * of_right[i]
            out[i] = (upwind + slow[i] * fast[i] * (right[i] - left[i])) / (fast[i] - slow[i])
    return flux
