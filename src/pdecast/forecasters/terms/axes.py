"""Derivatives along one axis, and their symbols: the factors by which they multiply its modes."""

from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft

from pdecast.forecasters.terms.closure import DENSE_BELOW, Scheme, closure
from pdecast.forecasters.terms.edges import Edge
from pdecast.forecasters.terms.stencils import Points


def along(matrix: Any, values: np.ndarray, axis: int) -> np.ndarray:
    """Apply a dense or sparse matrix along a negative `axis`."""
    dense = isinstance(matrix, np.ndarray)
    if dense and axis == -2:
        return matrix @ values
    moved = values.swapaxes(axis, -1)
    lines = moved.reshape(-1, moved.shape[-1])
    product = lines @ matrix.T if dense else (matrix @ lines.T).T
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
        self.symbols = [first ** (order % 2) * second ** (order // 2) for order in range(7)]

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
    def __init__(
        self, points: Points, edges: tuple[Edge, Edge], position: int, scheme: Scheme
    ) -> None:
        self.edges, self.position = edges, position
        self.closure = closure(tuple(points), (edges[0].form, edges[1].form), scheme)
        self._offsets = [
            np.moveaxis(np.multiply.outer(edge.level, weights), -1, position)
            if np.ndim(edge.level)
            else (edge.level * weights).reshape(-1, *[1] * (-1 - position))
            for edge, weights in zip(edges, self.closure.on_levels, strict=True)
        ]

    def symbol(self, order: int) -> Float[np.ndarray, " mode"]:
        """Odd derivatives mix these modes, so they have no diagonal part."""
        return self.closure.modes.rates ** (order // 2) * (order % 2 == 0)

    def extend(self, values: np.ndarray, levels: bool) -> np.ndarray:
        """Add the ghost points. A derivative of the field obeys the edges without `levels`."""
        low, high = (
            along(matrix, values, self.position) + levels * offset
            for matrix, offset in zip(self.closure.on_cells, self._offsets, strict=True)
        )
        return np.concatenate([low, values, high], axis=self.position)

    def differentiate_extended(self, extended: np.ndarray, order: int) -> np.ndarray:
        result = along(self.closure.stencils[min(order, 2) - 1], extended, self.position)
        return result if order <= 2 else self.differentiate(result, order - 2)

    def differentiate(self, values: np.ndarray, order: int) -> np.ndarray:
        return self.differentiate_extended(self.extend(values, levels=False), order)
