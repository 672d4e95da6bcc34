"""Derivatives along one axis, and the modes in which they are diagonal.

Data follow the discretisation that made them, so several schemes are on offer:

- spectral: Fourier on a periodic axis; high-order polynomials up to a wall.
- mirrored: high order, with the field reflected in the wall as a sine or cosine series is.
- second order: the three-point stencils of most finite-difference solvers.
"""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from pdecast.forecasters.terms.edges import Edge
from pdecast.forecasters.terms.stencils import Points, differentiation, reading

type Scheme = Literal["spectral", "mirrored", "second order"]

DENSE_BELOW = 200
"""On an axis shorter than this, a dense matrix product beats FFTs and sparse matrices."""


def along(matrix: Any, values: np.ndarray, axis: int) -> np.ndarray:
    """Apply a dense or sparse matrix along a negative `axis`."""
    if axis == -2 and isinstance(matrix, np.ndarray):
        return matrix @ values
    moved = values.swapaxes(axis, -1)
    product = (matrix @ moved.reshape(-1, moved.shape[-1]).T).T
    return product.reshape(*moved.shape[:-1], -1).swapaxes(axis, -1)


class PeriodicAxis:
    def __init__(self, count: int, spacing: float, position: int, scheme: Scheme) -> None:
        self.count, self.position = count, position
        wavenumbers = 2 * np.pi * fft.fftfreq(count, spacing)
        if scheme == "second order":
            first = 1j * np.sin(wavenumbers * spacing) / spacing
            second = -((2 * np.sin(wavenumbers * spacing / 2) / spacing) ** 2)
        else:
            first, second = 1j * wavenumbers, -(wavenumbers**2)
        first[2 * np.arange(count) == count] = 0
        self.symbols = [np.ones(count), first, second, first * second, second**2]

    def symbol(self, order: int) -> Complex[np.ndarray, " mode"]:
        return self.symbols[order]

    def differentiate(self, values: np.ndarray, order: int) -> np.ndarray:
        if self.count < DENSE_BELOW and values.ndim > 2:
            return along(self._matrices[order], values, self.position)
        symbol = self.symbols[order][: self.count // 2 + 1].reshape(-1, *[1] * (-1 - self.position))
        return fft.irfft(symbol * fft.rfft(values, axis=self.position), self.count, self.position)

    @cached_property
    def _matrices(self) -> list[Float[np.ndarray, "cell cell"]]:
        lags = np.subtract.outer(np.arange(self.count), np.arange(self.count))
        return [fft.ifft(symbol).real[lags] for symbol in self.symbols]


class BoundedAxis:
    """Stencils on the axis extended by ghost points, whose values the edges set."""

    def __init__(
        self, points: Points, edges: tuple[Edge, Edge], position: int, scheme: Scheme
    ) -> None:
        self.edges, self.position, count = edges, position, len(points)
        self.form = (edges[0].form, edges[1].form)
        width = _stencil_width(points, scheme)
        ghosts_of = _polynomial_ghosts if scheme == "spectral" else _mirrored_ghosts
        low = ghosts_of(edges[0], points - points[0], width)
        high = ghosts_of(edges[1], points[-1] - points[::-1], width)
        nodes = np.concatenate([points[0] + low[0][::-1], points, points[-1] - high[0]])

        self._from_cells = (low[1][::-1], high[1][:, ::-1])
        self._from_levels = [
            np.moveaxis(np.multiply.outer(edge.level, weights), -1, position)
            if np.ndim(edge.level)
            else (edge.level * weights).reshape(-1, *[1] * (-1 - position))
            for edge, weights in zip(edges, (low[2][::-1], high[2]), strict=True)
        ]
        own = slice(len(low[0]), len(low[0]) + count)
        first, second = (matrix[own] for matrix in differentiation(nodes, width))
        curved = np.ones((count, 1))
        curved[[0, -1], 0] = [form[0] != "outflow" for form in self.form]
        self._stencils = [first, second.multiply(curved).tocsr()]
        if count < DENSE_BELOW:
            self._stencils = [matrix.toarray() for matrix in self._stencils]

    def extend(self, values: np.ndarray, levels: bool) -> np.ndarray:
        """Add the ghost points. A derivative of the field obeys the edges without `levels`."""
        low, high = (
            along(matrix, values, self.position) + levels * offset
            for matrix, offset in zip(self._from_cells, self._from_levels, strict=True)
        )
        return np.concatenate([low, values, high], axis=self.position)

    def differentiate_extended(self, extended: np.ndarray, order: int) -> np.ndarray:
        result = along(self._stencils[min(order, 2) - 1], extended, self.position)
        return result if order <= 2 else self.differentiate(result, order - 2)

    def differentiate(self, values: np.ndarray, order: int) -> np.ndarray:
        return self.differentiate_extended(self.extend(values, levels=False), order)

    def symbol(self, order: int) -> Float[np.ndarray, " mode"]:
        """Odd derivatives mix these modes, so they have no diagonal part."""
        return self.modes[0] ** (order // 2) * (order % 2 == 0)

    @cached_property
    def modes(
        self,
    ) -> tuple[Points, Float[np.ndarray, "cell mode"], Float[np.ndarray, "mode cell"]]:
        """The second derivative's eigenvalues and eigenvectors, and the inverse of those."""
        low, high = self._from_cells
        rates, shapes = np.linalg.eig(
            self._stencils[1] @ np.vstack([low, np.eye(low.shape[1]), high])
        )
        # One-sided stencils give a few complex pairs, whose parts span the same real space.
        shapes = np.where(rates.imag < 0, shapes.imag, shapes.real)
        shapes /= np.linalg.norm(shapes, axis=0)
        return np.minimum(rates.real, 0), shapes, np.linalg.inv(shapes)


def _stencil_width(points: Points, scheme: Scheme) -> int:
    if scheme == "second order":
        return 3
    if scheme == "mirrored":
        return min(21, len(points) // 2 * 2 - 1)
    # Points that crowd toward both ends as Chebyshev's do can bear much wider stencils.
    steps = np.diff(points)
    crowded = max(steps[0], steps[-1]) < 8 * steps.max() / len(points) and len(points) > 12
    return min(len(points), 21 if crowded else 7)


type Ghosts = tuple[Points, Float[np.ndarray, "ghost cell"], Points]
"""Their depths, nearest first, and their weights on the cells and on the edge's level."""


def _mirrored_ghosts(edge: Edge, depths: Points, width: int) -> Ghosts:
    images = np.arange(width // 2) + (edge.gap == 0)
    reach = 2 * (depths[images] + edge.gap)
    weights = np.zeros((len(images), len(depths)))
    weights[np.arange(len(images)), images] = 1 if edge.kind == "slope" else -1
    on_level = np.zeros(len(images))
    if edge.kind == "slope":
        on_level = -reach / (1 + edge.leak * edge.gap)
        weights[:, 0] += edge.leak * on_level
    elif edge.gap:
        on_level += 2
    else:
        weights[:, 0] += 2
    return depths[images] - reach, weights, on_level


def _polynomial_ghosts(edge: Edge, depths: Points, width: int) -> Ghosts:
    """One ghost, placed so that the polynomial through it meets the condition at the wall."""
    ghost = -edge.gap if edge.gap else -depths[1]
    nodes = np.array([ghost, *depths[: width - 1]])
    weights = np.zeros((1, len(depths)))
    if edge.form[0] == "outflow":
        weights[0, :width] = reading(depths[:width], ghost, 0)
        return nodes[:1], weights, np.zeros(1)
    condition = reading(nodes, -edge.gap, 0)
    if edge.kind == "slope":
        condition = reading(nodes, -edge.gap, 1) - edge.leak * condition
    weights[0, : width - 1] = -condition[1:] / condition[0]
    return nodes[:1], weights, 1 / condition[:1]
