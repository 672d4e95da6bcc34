"""The linear algebra of taking free profiles out of the weak form's rows."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from pdecast.forecasters.terms.fit.regression import Vector, triangular_factor
from pdecast.forecasters.terms.fit.weak_form import Rows, Tests, WeakForm
from pdecast.forecasters.terms.frames import Frame, differences

CELLS = 128


class SwingForm(WeakForm):
    """In the modes whose changes stand out from the noise. A source gives any steady part."""

    def _signal(self) -> Iterable[Frame]:
        mean = self.data.values.mean(axis=0)
        return (frame - mean for frame in self.data.values)


class CellForm(WeakForm):
    """The weak form in time alone, in a sample of cells. A profile is one number in each."""

    def project(self, cells: Float[np.ndarray, "..."]) -> Float[np.ndarray, "... test"]:
        return cells.reshape(*cells.shape[: self._space_axes[0]], -1)[..., self._cells]

    _is_tapered = True

    @property
    def _tests(self) -> int:
        return len(self._cells)

    def _by_band(self, squares: Vector) -> Vector:
        return np.full_like(squares, squares.mean())

    @cached_property
    def clarity(self) -> Float[np.ndarray, "field test"]:
        return np.ones((len(self.data.kept), 1))

    @cached_property
    def _cells(self) -> Int[np.ndarray, " test"]:
        """Away from the boundaries, and most where the fields change most."""
        data = self.data
        change = sum(np.abs(each).sum(axis=0) for each in differences(data.values))
        share = np.cumsum(np.sqrt(change) * (self._taper > 0.1 * self._taper.max()))
        places = np.arange(1, CELLS + 1) * (5**0.5 - 1) / 2 % 1
        return np.unique(np.searchsorted(share, places * share[-1]))


def without(free: Rows, shape: Vector | None, rows: Rows, weights: Tests) -> Rows:
    """Less what each test's own multiples of the `free` columns give, or `shape` times any signal.

    The rows are already weighted, by a factor for the window times one for the test.
    """
    sizes = np.linalg.norm(rows, axis=(0, 1))
    if free.size:
        basis = np.linalg.qr((free * weights[..., None]).swapaxes(0, 1))[0]
        by_test = rows.swapaxes(0, 1)
        rows = (by_test - basis @ (basis.mT @ by_test)).swapaxes(0, 1)
    if shape is not None:
        shape = shape * weights[-1] / (np.linalg.norm(shape * weights[-1]) + 1e-300)
        rows = rows - shape[:, None] * (shape @ rows)[:, None]
    # Of a term that is itself a carrier only rounding is left, which must not be scaled up.
    return rows * (np.linalg.norm(rows, axis=(0, 1)) > 1e-10 * sizes)


def leading(residual: Tests, steady: Rows) -> tuple[Vector, Vector]:
    """The shape and the signal whose product gives most of what a steady source does not."""
    rest = without(steady, None, residual[..., None], np.ones_like(residual))[..., 0]
    signals, _, shapes = np.linalg.svd(rest, full_matrices=False)
    return shapes[0], signals[:, 0]


def least_squares(rows: Rows) -> tuple[Vector, float]:
    """The coefficients that give the last column from the others, and the size of what is left."""
    flat = rows.reshape(-1, rows.shape[-1])
    norms = np.linalg.norm(flat[:, :-1], axis=0)
    norms[norms == 0] = np.inf
    small = triangular_factor(flat[:, :-1], flat[:, -1]) / np.append(norms, 1)
    coefficients = np.linalg.lstsq(small[:, :-1], small[:, -1], rcond=1e-7)[0]
    return coefficients / norms, float(np.linalg.norm(small[:, -1] - small[:, :-1] @ coefficients))


def fit_beside_pulse(rows: Rows, steady: Rows) -> tuple[Vector, float]:
    """`least_squares`, by Gauss-Newton, beside a steady source and one shape times one signal."""
    ones, fits = np.ones(rows.shape[:2]), []
    beside_steady = least_squares(without(steady, None, rows, ones))[0]
    for coefficients in (beside_steady, 0 * beside_steady):
        left = np.inf
        for _ in range(12):
            shape, signal = leading(rows @ np.append(-coefficients, 1), steady)
            free, before = np.dstack([steady, signal[:, None]]), left
            coefficients, left = least_squares(without(free, shape, rows, ones))
            if left > 0.97 * before:
                break
        fits.append((coefficients, left))
        # A second start can neither improve a close fit nor rescue one this far off.
        if not 1e-3 < left / np.linalg.norm(rows[..., -1]) < 0.3:
            break
    return min(fits, key=lambda fit: fit[1])
