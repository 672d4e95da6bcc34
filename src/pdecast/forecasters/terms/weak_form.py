"""Fit an equation in closed form, by integrating it against smooth test functions.

In space they are the Fourier modes that stand out from the noise, under a taper that hides
edges and masks. In time they span a frame interval, so no frame is ever differentiated.
"""

from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, ndimage

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.record import Record, Series
from pdecast.forecasters.terms.selection import sparse_fit
from pdecast.forecasters.terms.space import Space, bounded_axes
from pdecast.forecasters.terms.stencils import differentiation, quadrature
from pdecast.forecasters.terms.term import Evaluation, Term, complexity

type Rows = Float[np.ndarray, "time test column"]

MOST_MODES = 128
BANDS = 8
"""Test functions are weighted in this many bands of wavenumber."""


def states_of(space: Space) -> Series:
    """The record's frames, with a first estimate of any hidden velocities."""
    values = space.record.values
    if not space.hidden:
        return values
    width = 3 if space.record.noisy else 9
    slopes = differentiation(np.arange(len(values), dtype=float), width)[0].toarray()
    velocities = np.tensordot(slopes, values[:, space.record.moving], axes=1)
    return np.concatenate([values, velocities], axis=1)


class WeakForm:
    def __init__(self, record: Record) -> None:
        self.record = record
        self._space_axes = tuple(range(-len(record.grid.axes), 0))

    def fit(self, space: Space, terms: list[Term]) -> tuple[Equation, float]:
        """An equation from the frames alone, and the share of the change that it misses."""
        record, order = self.record, 1 + space.hidden
        frames = len(record.values)
        differences = np.diff(np.eye(frames), order, axis=0)
        weights = quadrature(frames, order, width=(3 if record.noisy else 7) + order)
        if record.noisy:
            # Neighbouring differences share their noise; this makes them independent again.
            mixing = np.linalg.cholesky(differences @ differences.T + 1e-2 * np.eye(frames - order))
            differences, weights = (np.linalg.solve(mixing, m) for m in (differences, weights))
        features = np.tensordot(weights, self.features(space, states_of(space), terms), axes=1)
        changes = np.tensordot(differences, self.project_fields(record.values), axes=1)
        return self.solve(space, terms, features, changes)

    def solve(
        self, space: Space, terms: list[Term], features: Rows, changes: Rows
    ) -> tuple[Equation, float]:
        """Choose for each moving field the terms whose `features` add up to its `changes`."""
        moving = self.record.moving
        targets = range(space.observed, len(space.origins)) if space.hidden else moving
        prices = np.array([1 + complexity(term) / 10 for term in terms])
        fits = [self._regress(features, changes[..., field], prices) for field in moving]
        entries = tuple((target, term) for target in targets for term in terms)
        coefficients = np.concatenate([fit[0] for fit in fits])
        equation = Equation(space, entries, coefficients).with_coefficients(coefficients)
        return equation, float(np.mean([fit[1] for fit in fits]))

    def features(self, space: Space, states: Series, terms: list[Term]) -> Rows:
        parts = np.array_split(states, min(len(states), 1 + states[:, 0].size // 100_000))
        rows = []
        for part in parts:
            values = Evaluation(space, part)
            rows.append(np.stack([self.project(values.term(term)) for term in terms], axis=-1))
        return np.concatenate(rows)

    def project_fields(self, series: Series) -> Rows:
        return self.project(series).swapaxes(1, 2)

    def project(self, cells: Float[np.ndarray, "..."]) -> Float[np.ndarray, "... test"]:
        return np.ascontiguousarray(self._spectrum(cells)[..., self._modes]).view(np.float64)

    def _spectrum(self, cells: np.ndarray) -> np.ndarray:
        modes = fft.rfftn(cells * self._taper, axes=self._space_axes, norm="ortho")
        return modes.reshape(*cells.shape[: self._space_axes[0]], -1)

    def _regress(
        self, features: Rows, change: Float[np.ndarray, "time test"], prices: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Reweight so that windows and bands count for less where the equation misses them.

        That discounts a stiff start, modes too fast for the frames, and amplified noise.
        """
        bands = np.arange(change.shape[1]) * BANDS // change.shape[1]
        bands = np.unique(bands, return_inverse=True)[1]
        prices = prices * max(0.01 if self.record.noisy else 0.05, 10 / change.size)
        weights = np.ones_like(change)
        for _ in range(3):
            columns = (features * weights[..., None]).reshape(change.size, -1)
            coefficients = sparse_fit(columns, (change * weights).ravel(), prices)
            squares = (change - features @ coefficients) ** 2 + 1e-60
            by_band = np.bincount(bands, squares.mean(axis=0)) / np.bincount(bands)
            by_band = (by_band + np.quantile(by_band, 0.25))[bands]
            by_window = (squares / by_band).mean(axis=1, keepdims=True)
            weights = (by_band * (by_window + np.quantile(by_window, 0.25))) ** -0.5
            missed = np.median(squares.sum(axis=1) / (np.sum(change**2, axis=1) + 1e-60)) ** 0.5
            if missed > 0.3 and not self.record.noisy:
                break
        return coefficients, float(missed)

    @cached_property
    def _taper(self) -> Float[np.ndarray, "*space"]:
        grid, valid = self.record.grid, self.record.valid.all(axis=0)
        taper = np.ones(grid.shape)
        if not valid.all():
            taper = _ramp(ndimage.distance_transform_edt(valid), start=1, length=3)
        for axis in bounded_axes(grid):
            count = grid.shape[axis]
            depth = np.minimum(np.arange(count), np.arange(count)[::-1])
            ramp = _ramp(depth, start=min(2, count // 12), length=max(1, count / 6))
            taper = taper * ramp.reshape(-1, *[1] * (len(grid.axes) - 1 - axis))
        return taper

    @cached_property
    def _modes(self) -> Int[np.ndarray, " mode"]:
        """The strongest modes and a spread of the other clear ones, by rising wavenumber."""
        record = self.record
        power = np.mean(np.abs(self._spectrum(record.values[:, record.moving])) ** 2, axis=0)
        noise = record.noise[record.moving, None] ** 2 * np.mean(self._taper**2)
        clear = (power > np.maximum(4 * noise, 1e-14 * power.max(axis=1, keepdims=True))).any(
            axis=0
        )
        ranked = np.argsort(-power.sum(axis=0))[: max(clear.sum(), 6)]
        if len(ranked) > MOST_MODES:
            half = MOST_MODES // 2
            spread = np.geomspace(1, len(ranked) - half, half).astype(int) + np.arange(half)
            ranked = ranked[
                [*range(half), *np.unique(np.minimum(half - 1 + spread, len(ranked) - 1))]
            ]

        *whole, last = record.grid.shape
        frequencies = np.meshgrid(*map(fft.fftfreq, whole), fft.rfftfreq(last), indexing="ij")
        return ranked[np.argsort(np.sum(np.square(frequencies), axis=0).ravel()[ranked])]


def _ramp(depth: np.ndarray, start: float, length: float) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip((depth - start) / length, 0, 1)) ** 2
