"""Forces and sources that the file does not hold: a steady one, or a steady shape times a scalar.

A free shape takes up any error that changes slowly. So each kind is judged on held-back frames.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import linalg

from pdecast.forecasters.terms.discretisation.axes import along
from pdecast.forecasters.terms.expression import Field, Static
from pdecast.forecasters.terms.fit.regression import Vector
from pdecast.forecasters.terms.fluids.frames import unused
from pdecast.forecasters.terms.fluids.incompressible.bases import Matrix
from pdecast.forecasters.terms.fluids.incompressible.galerkin import AtQuadrature
from pdecast.forecasters.terms.fluids.incompressible.library import summands_of
from pdecast.forecasters.terms.fluids.incompressible.regression import (
    Regression,
    Rows,
    Selection,
    Weighted,
)
from pdecast.forecasters.terms.fluids.incompressible.space import Cells
from pdecast.forecasters.terms.fluids.weak import Windows, grid_error
from pdecast.trajectories.grid import Axis

FEWEST_FRAMES, SHARPENINGS = 8, 8
SHAPES = {2: 15, 3: 5}
"""A shape that multiplies a scalar is made of so many waves along each axis."""
FINE_CELLS, FINE_SHAPES, EXTENSION = 48, 23, 1.25
"""A fine plane takes more, and between walls those of a longer box, so they may slope at a wall.

On a coarser grid they would only fit its errors.
"""
RIDGES = 10.0 ** np.arange(-12, -2)


class Estimate(NamedTuple):
    fit: Weighted
    held_back: Rows | float
    """What the source adds to the change over the held-back frames."""
    amplitudes: Vector | None = None


class Source(ABC):
    def __init__(self, regression: Regression, scalar: int | None = None) -> None:
        self.regression, self.data, self.scalar = regression, regression.data, scalar
        frames = len(regression.states)
        held = max(2, frames // 4)
        self._whole = Windows.over(frames)
        self._early = Windows.over(frames - held).padded(0, held)
        self._late = Windows.over(held + 1, count=1).padded(frames - held - 1, 0)
        self._plain = regression.solve(*regression.windowed(self._early))

    @abstractmethod
    def estimate(self, windows: Windows) -> Estimate: ...

    @abstractmethod
    def shapes(self, estimate: Estimate, chosen: Selection) -> list[Cells]:
        """One for each of the regression's fields."""

    @cached_property
    def gain(self) -> float:
        """By what factor it lowers the error on the held-back frames."""
        own, none = self.estimate(self._early), Estimate(self._plain, 0.0)
        # Without a source, the modes that it drives are missed, and so get no weight.
        without, with_it = (self._held_back_error(each, own.fit.weights) for each in (none, own))
        return without / with_it

    def selection(self) -> Selection:
        """Its shapes are static fields, in the file's units."""
        estimate, data, fields = self.estimate(self._whole), self.data, self.regression.fields
        chosen = self.regression.selection(estimate.fit)
        unit, factor = data.scale[fields[0]] / data.grid.interval, 1.0
        if self.scalar is not None:
            unit /= data.scale[self.scalar]
            factor = Field(self.scalar) + data.shift[self.scalar] / data.scale[self.scalar]
        names = [unused(f"source_{data.names[field]}", data.grid) for field in fields]
        term = tuple((f, Static(name) * factor) for f, name in zip(fields, names, strict=True))
        shapes = (unit * shape for shape in self.shapes(estimate, chosen))
        return replace(
            chosen,
            terms=[*chosen.terms, term],
            coefficients=np.append(chosen.coefficients, 1 / unit),
            profiles=dict(zip(names, shapes, strict=True)),
        )

    def _held_back_error(self, estimate: Estimate, weights: Vector) -> float:
        features, change = self.regression.windowed(self._late)
        left = change - features @ estimate.fit.coefficients - estimate.held_back
        floor = grid_error(self.data, self.regression.fields) * np.linalg.norm(weights * change)
        return float(np.linalg.norm(weights * left) + floor)


class Steady(Source):
    """It drops out against windows whose mean is zero, and is then the mean of what is left."""

    def estimate(self, windows: Windows) -> Estimate:
        mean, others = _split(windows)
        fit = self.regression.solve(*self.regression.windowed(others))
        features, change = self.regression.windowed(mean)
        source = change - features @ fit.coefficients
        return Estimate(fit, self._late.integral.sum() * source)

    def shapes(self, estimate: Estimate, chosen: Selection) -> list[Cells]:
        regression = self.regression
        galerkin, fields, states = regression.galerkin, regression.fields, regression.states
        summands = list(summands_of(chosen.coefficients, chosen.terms))
        rates = [
            galerkin.projected(AtQuadrature(galerkin, s).rates(summands, fields)) for s in states
        ]
        source = {}
        for field in fields:
            modes, rate = (np.stack([each[field] for each in series]) for series in (states, rates))
            (mean,), scatter = (
                np.tensordot(each.change, modes, 1) - np.tensordot(each.integral, rate, 1)
                for each in _split(self._whole)
            )
            # A mode counts as far as it stands out from what the other windows leave in it.
            doubt = np.mean(np.abs(scatter) ** 2, axis=0) / (np.abs(mean) ** 2 + 1e-300)
            source[field] = mean * np.maximum(1 - 9 * doubt, 0)

        sharp = regression.smoothed(source)
        for _ in range(SHARPENINGS if galerkin.box.walls else 0):  # Van Cittert's deconvolution.
            lost = regression.smoothed({f: source[f] - sharp[f] for f in fields})
            sharp = {f: sharp[f] + lost[f] for f in fields}
        return [galerkin.spaces[field].to_cells(sharp[field]) for field in fields]


class Carried(Source):
    """A smooth shape times a scalar, as when a steady field pushes particles. Ridge regression."""

    def __init__(self, regression: Regression, scalar: int) -> None:
        super().__init__(regression, scalar)
        galerkin, data = regression.galerkin, self.data
        values = [AtQuadrature(galerkin, state).fields[scalar] for state in regression.states]
        self._scalars = np.stack(values) + data.shift[scalar] / data.scale[scalar]
        early, self._late_columns, self._whole_columns = self._columns(
            self._early, self._late, self._whole
        )
        for columns in (early, self._whole_columns):  # In place, as they are most of the memory.
            columns *= self._plain.weights[:, None]
        self._early_ridge = self._ridge(self._early, early)
        estimates = {each: self._estimate(self._early_ridge, each) for each in RIDGES}
        self._penalty = min(
            RIDGES, key=lambda each: self._held_back_error(estimates[each], self._plain.weights)
        )

    def estimate(self, windows: Windows) -> Estimate:
        is_early = windows is self._early
        ridge = self._early_ridge if is_early else self._ridge(windows, self._whole_columns)
        return self._estimate(ridge, self._penalty)

    def shapes(self, estimate: Estimate, chosen: Selection) -> list[Cells]:
        axes = self.data.grid.axes
        waves, strengths = _waves(axes, [axis.points for axis in axes])
        shapes = strengths * np.reshape(estimate.amplitudes, (-1, *strengths.shape))  # type: ignore[arg-type]
        return list(_along_each([each.T for each in waves], shapes))

    def _columns(self, *kinds: Windows) -> list[Rows]:
        """What each wave adds to each window's change, as a force along each axis."""
        waves, strengths = _waves(self.data.grid.axes, self.regression.galerkin.box.coordinates)
        scalars = np.tensordot(np.vstack([each.integral for each in kinds]), self._scalars, 1)
        regression, first = self.regression, 0
        shape = (len(scalars), regression.values.shape[1], len(regression.fields), *strengths.shape)
        columns = np.empty(shape)
        for tests in regression.test_functions():
            for into, scalar in zip(columns, scalars, strict=True):
                into[first : first + len(tests)] = strengths * _along_each(waves, tests * scalar)
            first += len(tests)
        ends = np.cumsum([len(each.integral) for each in kinds])
        return np.split(columns.reshape(*columns.shape[:2], -1), ends[:-1])

    def _ridge(self, windows: Windows, columns: Rows) -> "_Ridge":
        """The `columns` have the tests' weights already."""
        weights, (features, change) = self._plain.weights, self.regression.windowed(windows)
        shapes, terms = (
            each.reshape(change.size, -1) for each in (columns, features * weights[:, None])
        )
        squares, directions = np.linalg.eigh(shapes.T @ shapes)
        return _Ridge(shapes, terms, (change * weights).ravel(), squares.clip(0), directions)

    def _estimate(self, ridge: "_Ridge", penalty: float) -> Estimate:
        # The terms are chosen on what the shapes cannot cheaply explain.
        both = ridge.whitened(np.column_stack([ridge.terms, ridge.target]), penalty)
        coefficients = self.regression.select(both[:, :-1], both[:, -1])
        rest = ridge.target - ridge.terms @ coefficients
        amplitudes = ridge.amplitudes(rest, penalty)
        residual = np.linalg.norm(rest - ridge.shapes @ amplitudes) / np.linalg.norm(ridge.target)
        fit = Weighted(coefficients, self._plain.weights, float(residual))
        return Estimate(fit, self._late_columns @ amplitudes, amplitudes)


class _Ridge(NamedTuple):
    """One decomposition serves every `penalty`, which is a share of the largest of `squares`."""

    shapes: Float[np.ndarray, "row shape"]
    terms: Float[np.ndarray, "row term"]
    target: Vector
    squares: Vector
    directions: Float[np.ndarray, "shape shape"]
    """With `squares`, the eigenvectors and eigenvalues of the shapes' Gram matrix."""

    def amplitudes(self, values: Vector, penalty: float) -> Vector:
        along = self.directions.T @ (self.shapes.T @ values)
        return self.directions @ (along / (self.squares + penalty * self.squares[-1]))

    def whitened(self, columns: Float[np.ndarray, "row column"], penalty: float) -> np.ndarray:
        """Least squares on these is ridge regression on the columns and the shapes together."""
        penalty *= self.squares[-1]
        total = self.squares + penalty
        along = (columns.T @ self.shapes @ self.directions) / (total + np.sqrt(penalty * total))
        return columns - self.shapes @ (self.directions @ along.T)


def _split(windows: Windows) -> tuple[Windows, Windows]:
    """One window that takes the mean of a rate, and others that a constant rate drops out of."""
    total = windows.integral.sum(axis=1)[None]
    mixtures = (total, linalg.null_space(total).T * np.linalg.norm(total))
    mean, others = (
        Windows(*(mix @ each / np.sum(total**2) for each in windows)) for mix in mixtures
    )
    return mean, others


def _waves(axes: tuple[Axis, ...], points: list | tuple) -> tuple[list[Matrix], np.ndarray]:
    """Cosines or Fourier modes along each axis, and their products' strengths: less if short."""
    is_fine = len(axes) == 2 and all(len(axis.points) >= FINE_CELLS for axis in axes)
    order, factors = np.arange(FINE_SHAPES if is_fine else SHAPES[len(axes)])[:, None], []
    for axis, x in zip(axes, points, strict=True):
        length = (
            len(axis.points) * axis.spacing * (EXTENSION if is_fine and not axis.periodic else 1)
        )
        phase = np.pi * (0.5 + (x.ravel() - axis.points[[0, -1]].mean()) / length)
        odd = order % 2 * axis.periodic
        factors.append(np.cos((order + odd) * phase - np.pi / 2 * odd))
    shortness = reduce(np.add.outer, [(3 * order.ravel() / len(order)) ** 2] * len(axes))
    return factors, 1 / (1 + shortness**2)


def _along_each(matrices: list[Matrix], values: np.ndarray) -> np.ndarray:
    for axis in range(-1, -len(matrices) - 1, -1):
        values = along(matrices[axis], values, axis)
    return values
