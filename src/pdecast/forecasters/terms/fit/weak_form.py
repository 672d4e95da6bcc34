"""Weak-form SINDy: fit u_t = Σ c_j f_j(u) by integrating it against smooth test functions.

In space they are the Fourier modes that stand out from the noise, under a taper that hides
boundaries and masks. In time they span a frame interval, so no frame is ever differentiated.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache, cached_property, partial, reduce
from itertools import product
from math import comb
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float, Int
from scipy import fft, linalg, ndimage

from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.band import frequency_radii
from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator, as_solved
from pdecast.forecasters.terms.expression import (
    Derivative,
    Expression,
    complexity,
    is_pointwise,
    split,
)
from pdecast.forecasters.terms.fit.regression import Matrix, Optimizer, Vector
from pdecast.forecasters.terms.fit.windows import Windows, from_frames
from pdecast.forecasters.terms.frames import CACHE_VALUES, Frame, NormalisedFrames, pieces

type Rows = Float[np.ndarray, "time test column"]
type Tests = Float[np.ndarray, "time test"]
type Projection = Callable[[Rows, Tests], Rows]
"""From weighted rows and their weights to the rows less what some free parameters could give."""
type TermList = list[Expression]


class WeakFit(NamedTuple):
    equation: FittedEquation
    residuals: Float[np.ndarray, " moving"]
    """The share of each field's change, in weak form, that the equation does not give."""

    @property
    def residual(self) -> float:
        return float(self.residuals.mean())


class WeakForm:
    def __init__(
        self,
        data: NormalisedFrames,
        optimizer: Optimizer,
        visible: Bool[np.ndarray, "*space"] | bool = True,
    ) -> None:
        self.data, self.optimizer, self._visible = data, optimizer, data.valid.all(axis=0) & visible
        self._space_axes = tuple(range(-len(data.grid.axes), 0))
        self._known: dict[tuple[Expression, Hashable], Tests] = {}

    def fit(self, disc: Discretisation, terms: TermList) -> list[WeakFit]:
        """From the frames alone: one equation with the usual penalty, and a shorter one."""
        features, changes = self.rows(disc, terms)
        usual = self.select(disc, terms, features, changes, short=False)
        if not usual.equation.entries:
            return [usual, usual]
        return [usual, self.select(disc, terms, features, changes, short=True)]

    def rows(
        self, disc: Discretisation, terms: TermList, windows: Windows | None = None
    ) -> tuple[Rows, Rows]:
        """The terms' features and the fields' changes, whitened. By default from the frames."""
        # A later search pays only for its new terms, and another scheme for those that differ.
        known = {} if windows else self._known
        windows = windows or from_frames(self.data, disc.hidden)
        keys = {t: (t, (disc.hidden, disc.band) if is_pointwise(t) else disc) for t in terms}
        if new := [term for term in terms if keys[term] not in known]:
            columns = np.moveaxis(self._features(disc, windows, new), -1, 0)
            known |= zip((keys[term] for term in new), columns, strict=True)
        features = np.stack([known[keys[term]] for term in terms], axis=-1)
        changes = windows.changes(self.project).swapaxes(1, 2)
        order = disc.time_order
        return whitened(features, self.data, order), whitened(changes, self.data, order)

    def select(
        self, disc: Discretisation, terms: TermList, features: Rows, changes: Rows, short: bool
    ) -> WeakFit:
        """Choose for each moving field the terms whose `features` add up to its `changes`."""
        penalties = self.penalties(terms, changes[..., 0].size, short)
        fits = [self.regress(features, changes[..., f], penalties, f) for f in self.data.moving]
        coefficients, residuals = zip(*fits, strict=True)
        entries = tuple(product(disc.targets, terms))
        equation = FittedEquation(disc, entries, np.concatenate(coefficients))
        return WeakFit(equation.with_coefficients(equation.coefficients), np.array(residuals))

    def penalties(self, terms: TermList, rows: int, short: bool) -> Vector:
        settings = self.data.settings
        penalty = max(settings.noisy_penalty if self.data.noisy else settings.penalty, 10 / rows)
        if short:
            penalty *= settings.penalty_multiplier
        return penalty * np.array([complexity(term) for term in terms])

    def _features(self, disc: Discretisation, windows: Windows, terms: TermList) -> Rows:
        """A term that is not finite in some frame, such as 1/u, gets zeros and is never chosen."""
        features = np.zeros((len(terms), len(windows.weights), self._tests))
        sums = [self._as_multiples(disc, term) for term in terms]
        for part in pieces(windows.states[:, 0], 2 * CACHE_VALUES):
            if not (touched := np.flatnonzero(windows.weights[:, part].any(axis=1))).size:
                continue
            evaluator = as_solved(disc, windows.states[part], windows.times[part])
            integral = cache(partial(self._integral, windows.weights[touched, part]))
            for term, multiples, feature in zip(terms, sums, features, strict=True):
                for factor, source in multiples:
                    rows = integral(evaluator(term), source)
                    feature[touched] += (
                        rows if factor is None else (factor * rows.view(complex)).view(float)
                    )
        features[~np.isfinite(features).all(axis=(1, 2))] = 0
        return np.moveaxis(features, 0, -1)

    def _integral(self, weights: Matrix, values: Evaluator, term: Expression) -> Tests:
        """Over time or space first, whichever leaves fewer transforms."""
        cells = values.cells(term)
        if len(weights) < len(cells):
            return self.project(np.tensordot(weights, cells, axes=1))
        return weights @ self.project(cells)

    def _as_multiples(
        self, disc: Discretisation, term: Expression
    ) -> list[tuple[Complex[np.ndarray, " mode"] | None, Expression]]:
        """With no taper, a derivative only multiplies the modes of what is differentiated."""
        parts = term.summands()
        if self._is_tapered or not all(type(p) is Derivative and p.inputs for _, p in parts):
            return [(None, term)]
        factors: dict[Expression, Any] = defaultdict(float)
        for weight, part in parts:
            argument, axes = split(part)
            symbols = zip(disc.symbols(0, axes), self._indices, strict=True)
            factors[argument] += weight * reduce(mul, (symbol[at] for symbol, at in symbols))
        return [(factor, argument) for argument, factor in factors.items()]

    def project(self, cells: Float[np.ndarray, "..."]) -> Float[np.ndarray, "... test"]:
        """Only the lines of the spectrum that hold a test function are transformed further."""
        lines, within = self._lines
        modes = fft.rfft(cells * self._taper if self._is_tapered else cells, norm="ortho")
        if others := self._space_axes[:-1]:
            modes = fft.fftn(modes.take(lines, -1), axes=others, norm="ortho", overwrite_x=True)
        flat = modes.reshape(*cells.shape[: self._space_axes[0]], -1)
        return flat.take(within if others else self._modes, -1).view(np.float64)

    @property
    def _tests(self) -> int:
        return 2 * len(self._modes)

    @cached_property
    def _is_tapered(self) -> bool:
        return bool(stencils.bounded_axes(self.data.grid)) or not self._visible.all()

    @cached_property
    def _indices(self) -> tuple[Int[np.ndarray, " mode"], ...]:
        *whole, last = self.data.grid.shape
        return np.unravel_index(self._modes, (*whole, last // 2 + 1))

    @cached_property
    def _lines(self) -> tuple[Int[np.ndarray, " line"], Int[np.ndarray, " mode"]]:
        """The modes' indices on the last axis, and the modes' flat indices among those lines."""
        lines, line = np.unique(self._indices[-1], return_inverse=True)
        shape = (*self.data.grid.shape[:-1], len(lines))
        return lines, np.ravel_multi_index((*self._indices[:-1], line), shape)

    def regress(
        self,
        features: Rows,
        change: Tests,
        penalties: Vector,
        field: int,
        without: Projection | None = None,
    ) -> tuple[Vector, float]:
        """Iteratively reweighted least squares: windows and bands that are missed count less.

        That discounts a stiff start, modes too fast for the frames, and amplified noise.
        What is left `without` some unknown part of the equation is fitted, if that is given.
        """
        squares = np.broadcast_to(self._blur[field], change.shape)
        for _ in range(4 if without else 2):  # A projection spreads a bad window over the others.
            weights = self.weights(squares, field)
            rows = np.dstack([features, change]) * weights[..., None]
            rows = without(rows, weights) if without else rows
            flat = rows.reshape(change.size, -1)
            coefficients = self.optimizer(flat[:, :-1], flat[:, -1], penalties)
            squares = (rows @ np.append(-coefficients, 1) / (weights + 1e-300)) ** 2 + 1e-60
        residual = np.median(squares.sum(axis=1) / (np.sum(change**2, axis=1) + 1e-60)) ** 0.5
        return coefficients, float(residual)

    def weights(self, squares: Tests, field: int) -> Tests:
        """For rows with these squared errors."""
        by_band = np.maximum.accumulate(self._by_band(squares.mean(axis=0)))
        by_band += np.quantile(by_band, 0.1)
        by_window = (squares / by_band).mean(axis=1, keepdims=True)
        return (by_band * (by_window + np.quantile(by_window, 0.25))) ** -0.5 * self.clarity[field]

    def _by_band(self, squares: Vector) -> Vector:
        """Means over bands of test functions, which widen as the wavenumber rises."""
        bands = (2 * np.log2(1 + np.arange(len(squares)) / 14)).astype(int)
        return (np.bincount(bands, squares) / np.bincount(bands))[bands]

    def _signal(self) -> Iterable[Frame]:
        """What of the frames the terms are told apart by."""
        return self.data.values

    @cached_property
    def _blur(self) -> Float[np.ndarray, "field test"]:
        """A first guess at each test's squared error: what of it is not smooth in time."""
        series = np.array([*map(self.project, self.data.values[-12:])])
        order = min(6, len(series) // 2)
        rough = np.mean(np.diff(series, order, axis=0) ** 2, axis=0)
        return rough + 1e-6 * rough.mean(axis=1, keepdims=True) + 1e-60

    @cached_property
    def clarity(self) -> Float[np.ndarray, "field test"]:
        """Small for faint modes, where a fit would cancel the noise, not follow the field."""
        power = np.mean([self.project(frame) ** 2 for frame in self._signal()], axis=0)
        power = power.reshape(len(power), -1, 2).sum(axis=-1).repeat(2, axis=-1)
        clarity = np.sqrt(power / (power + 300 * self.data.noise[:, None] ** 2))
        clarity[:, :2] = 1  # That a mean stays zero says as much as that it changes.
        return clarity

    @cached_property
    def _taper(self) -> Float[np.ndarray, "*space"]:
        grid, valid = self.data.grid, self._visible
        taper = np.ones(grid.shape)
        if not valid.all():
            taper = _ramp(ndimage.distance_transform_edt(valid), start=1, length=3)
        for axis in stencils.bounded_axes(grid):
            count = grid.shape[axis]
            depth = np.minimum(np.arange(count), np.arange(count)[::-1])
            ramp = _ramp(depth, start=min(2, count // 12), length=max(1, count / 6))
            taper = taper * ramp.reshape(-1, *[1] * (len(grid.axes) - 1 - axis))
        return taper

    @cached_property
    def _modes(self) -> Int[np.ndarray, " mode"]:
        """The mean, the strongest modes and a spread of other clear ones, by rising wavenumber."""
        data = self.data
        tapered = (frame[data.moving] * self._taper for frame in self._signal())
        spectra = (fft.rfftn(each, axes=self._space_axes, norm="ortho") for each in tapered)
        power = sum(each.real**2 + each.imag**2 for each in spectra) / len(data.values)
        power = np.reshape(power, (len(data.moving), -1))
        noise = data.noise[data.moving, None] ** 2 * np.mean(self._taper**2)
        clear = power > np.maximum(4 * noise, 1e-14 * power.max(axis=1, keepdims=True))
        ranked = np.argsort(-power.sum(axis=0))[: max(clear.any(axis=0).sum(), 6)]
        if len(ranked) > data.settings.test_modes:
            half = data.settings.test_modes // 2
            spread = np.geomspace(1, len(ranked) - half, half).astype(int) + np.arange(half)
            weaker = np.unique(np.minimum(half - 1 + spread, len(ranked) - 1))
            ranked = ranked[[*range(half), *weaker]]
        ranked = ranked if 0 in ranked else np.append(ranked, 0)

        return ranked[np.argsort(frequency_radii(data.grid.shape, is_round=True).ravel()[ranked])]


def whitened(rows: np.ndarray, data: NormalisedFrames, order: int) -> np.ndarray:
    """Neighbouring differences share their noise; whitening makes them independent again."""
    if not data.noisy:
        return rows
    shared = np.array([(-1.0) ** lag * comb(2 * order, order + lag) for lag in range(order + 1)])
    shared[0] += 1e-2
    factor = linalg.cholesky_banded(np.outer(shared, np.ones(len(rows))), lower=True)
    flat = rows.reshape(len(rows), -1)
    return linalg.solve_banded((order, 0), factor, flat, check_finite=False).reshape(rows.shape)


def _ramp(depth: np.ndarray, start: float, length: float) -> np.ndarray:
    return np.sin(np.pi / 2 * np.clip((depth - start) / length, 0, 1)) ** 2
