"""Fit an equation in closed form, by integrating it against smooth test functions.

In space they are the Fourier modes that stand out from the noise, under a taper that hides
edges and masks. In time they span a frame interval, so no frame is ever differentiated.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import fft, ndimage

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.record import MOST_FRAMES, Record, Series
from pdecast.forecasters.terms.selection import Vector, sparse_fit
from pdecast.forecasters.terms.space import Space, bounded_axes
from pdecast.forecasters.terms.stencils import differentiation, quadrature
from pdecast.forecasters.terms.term import Evaluation, Term, complexity

type Rows = Float[np.ndarray, "time test column"]

MOST_MODES = 128
THRIFTS = (1, 5)
"""Factors on the price of a term. The second gives a shorter equation, less prone to blow up."""


class Fit(NamedTuple):
    equation: Equation
    missed: float
    """The share of the change, in weak form, that the equation does not give."""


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
    def __init__(self, record: Record, visible: Bool[np.ndarray, "*space"] | bool = True) -> None:
        self.record, self._visible = record, record.valid.all(axis=0) & visible
        self._space_axes = tuple(range(-len(record.grid.axes), 0))

    def fit(self, space: Space, terms: list[Term]) -> list[Fit]:
        """An equation for each of `THRIFTS`, from the frames alone."""
        record, order = self.record, 1 + space.hidden
        # Only noise needs averaging over many frames of a large grid.
        recent = np.s_[
            -(MOST_FRAMES if record.noisy else np.clip(200_000 // record.values[0].size, 10, 16)) :
        ]
        values, states = record.values[recent], states_of(space)[recent]
        weights = quadrature(len(values), order, width=(5 if self.record.noisy else 7) + order)
        features = np.tensordot(weights, self.features(space, states, terms), axes=1)
        changes = np.diff(self.project_fields(values), order, axis=0)
        return [self.solve(space, terms, features, changes, thrift) for thrift in THRIFTS]

    def solve(
        self, space: Space, terms: list[Term], features: Rows, changes: Rows, thrift: float
    ) -> Fit:
        """Choose for each moving field the terms whose `features` add up to its `changes`."""
        record, moving = self.record, self.record.moving
        if record.noisy:
            # Neighbouring differences share their noise; this makes them independent again.
            order = 1 + space.hidden
            differences = np.diff(np.eye(len(changes) + order), order, axis=0)
            shared = differences @ differences.T + 1e-2 * np.eye(len(changes))
            unmix = np.linalg.inv(np.linalg.cholesky(shared))
            features, changes = (np.tensordot(unmix, rows, axes=1) for rows in (features, changes))
        price = thrift * max(0.01 if record.noisy else 0.05, 10 / changes[..., 0].size)
        prices = price * np.array([complexity(term) for term in terms])
        fits = [self._regress(features, changes[..., f], prices, f) for f in moving]

        targets = range(space.observed, len(space.origins)) if space.hidden else moving
        entries = tuple((target, term) for target in targets for term in terms)
        coefficients = np.concatenate([fit[0] for fit in fits])
        equation = Equation(space, entries, coefficients).with_coefficients(coefficients)
        return Fit(equation, float(np.mean([fit[1] for fit in fits])))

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
        self, features: Rows, change: Float[np.ndarray, "time test"], prices: Vector, field: int
    ) -> tuple[Vector, float]:
        """Reweight so that windows and bands count for less where the equation misses them.

        That discounts a stiff start, modes too fast for the frames, and amplified noise.
        """
        squares = np.broadcast_to(self._blur[field], change.shape)
        for _ in range(2):
            by_band = np.maximum.accumulate(self._by_band(squares.mean(axis=0)))
            by_band += np.quantile(by_band, 0.1)
            by_window = (squares / by_band).mean(axis=1, keepdims=True)
            weights = (by_band * (by_window + np.quantile(by_window, 0.25))) ** -0.5
            weights *= self._clarity[field]
            columns = (features * weights[..., None]).reshape(change.size, -1)
            coefficients = sparse_fit(columns, (change * weights).ravel(), prices)
            squares = (change - features @ coefficients) ** 2 + 1e-60
        missed = np.median(squares.sum(axis=1) / (np.sum(change**2, axis=1) + 1e-60)) ** 0.5
        return coefficients, float(missed)

    def _by_band(self, squares: Vector) -> Vector:
        """Means over bands of test functions, which widen as the wavenumber rises."""
        bands = (2 * np.log2(1 + np.arange(len(squares)) / 14)).astype(int)
        return (np.bincount(bands, squares) / np.bincount(bands))[bands]

    @cached_property
    def _blur(self) -> Float[np.ndarray, "field test"]:
        """A first guess at each test's squared error: what of it is not smooth in time."""
        series = self.project(self.record.values[-12:])
        order = min(6, len(series) // 2)
        rough = np.mean(np.diff(series, order, axis=0) ** 2, axis=0)
        return rough + 1e-6 * rough.mean(axis=1, keepdims=True) + 1e-60

    @cached_property
    def _clarity(self) -> Float[np.ndarray, "field test"]:
        """Small for faint modes, where a fit would cancel the noise, not follow the field."""
        power = np.mean(self.project(self.record.values) ** 2, axis=0)
        power = power.reshape(len(power), -1, 2).sum(axis=-1).repeat(2, axis=-1)
        return np.sqrt(power / (power + 300 * self.record.noise[:, None] ** 2))

    @cached_property
    def _taper(self) -> Float[np.ndarray, "*space"]:
        grid, valid = self.record.grid, self._visible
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
