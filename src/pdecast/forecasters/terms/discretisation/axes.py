"""Derivatives along one axis, and their symbols: the factors by which they multiply its modes."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from scipy import fft, linalg, sparse

from pdecast.forecasters.terms.discretisation.boundaries import BoundaryCondition
from pdecast.forecasters.terms.discretisation.stencils import Points, differentiation, point_weights

type Square = Float[np.ndarray, "cell cell"]
type Symbol = Complex[np.ndarray, " mode"]
type Ends = tuple[BoundaryCondition, ...]
type Ghosts = tuple[Points, Float[np.ndarray, "ghost cell"], Points]
"""Points beyond one end, nearest first: depths, and weights on cells and on the boundary value."""
type Stencil = tuple[int, Callable[[BoundaryCondition, Points, int], Ghosts]]
"""A width, and the rule for ghost points."""

DENSE_BELOW = 72
"""On an axis shorter than this, a dense matrix product beats FFTs."""
FEW_PRODUCTS = 150_000
"""So many multiplications take less time than calling an FFT and its inverse."""
BLOCK = 32
"""The rows of a banded matrix that are multiplied at once."""


def along(matrix: Any, values: np.ndarray, axis: int) -> np.ndarray:
    """Apply a dense or sparse matrix along a negative `axis`."""
    dense = isinstance(matrix, np.ndarray)
    if dense and axis == -2:
        return matrix @ values
    moved = values.swapaxes(axis, -1)
    lines = moved.reshape(-1, moved.shape[-1])
    product = lines @ matrix.T if dense else (matrix @ lines.T).T
    return product.reshape(*moved.shape[:-1], -1).swapaxes(axis, -1)


class Banded:
    """A matrix of stencils. On many lines, dense blocks of it are faster than its sparse form."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = matrix

    def along(self, values: np.ndarray, axis: int) -> np.ndarray:
        count, width = self.matrix.shape
        if count > 4 * BLOCK and values.size < 8 * width:
            return along(self.matrix, values, axis)
        before, after = values.shape[:axis], values.shape[axis:][1:]
        lines = values.reshape(-1, width, prod(after))
        result = np.empty((len(lines), count, lines.shape[-1]))
        for rows, columns, block in self._blocks if values.size > 8 * width else self._whole:
            if after:
                np.matmul(block, lines[:, columns], out=result[:, rows])
            else:
                np.matmul(lines[:, columns, 0], block.T, out=result[:, rows, 0])
        return result.reshape(*before, count, *after)

    @cached_property
    def _whole(self) -> list[tuple[slice, slice, Square]]:
        return [(slice(None), slice(None), self.matrix.toarray())]

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, Square]]:
        blocks = []
        for low in range(0, self.matrix.shape[0], BLOCK):
            part = self.matrix[low : low + BLOCK]
            columns = slice(min(part.indices, default=0), max(part.indices, default=0) + 1)
            blocks.append((slice(low, low + BLOCK), columns, part[:, columns].toarray()))
        return blocks


class PeriodicAxis:
    def __init__(self, first: Symbol, second: Symbol, position: int) -> None:
        """From the symbols of the first and second derivatives."""
        self.count, self.position = len(first), position
        first[2 * np.arange(self.count) == self.count] = 0
        self.symbol = symbol = cache(lambda order: first ** (order % 2) * second ** (order // 2))
        self._matrix = cache(lambda order: linalg.circulant(fft.ifft(symbol(order)).real))

    def differentiate(self, values: np.ndarray, order: int) -> np.ndarray:
        if self.count < DENSE_BELOW or self.count * values.size < FEW_PRODUCTS:
            return along(self._matrix(order), values, self.position)
        symbol = self.symbol(order)[: self.count // 2 + 1].reshape(-1, *[1] * (-1 - self.position))
        modes = fft.rfft(values, axis=self.position)
        modes *= symbol
        return fft.irfft(modes, self.count, self.position)


class BoundedAxis:
    def __init__(self, points: Points, ends: Ends, position: int, stencil: Stencil) -> None:
        self.position = position
        cells: list[Any] = [(..., side, *[slice(None)] * (-1 - position)) for side in (0, -1)]
        self.pinned = [(at, end) for at, end in zip(cells, ends, strict=True) if end.pinned]
        forms = tuple(end.for_stencils() for end in ends)
        self.stencils = _shared_stencils(tuple(points), forms, stencil)
        self.homogeneous = not any(np.any(end.value) for end in ends)
        self._offsets = [
            np.moveaxis(np.multiply.outer(end.value, weights), -1, position)
            if np.ndim(end.value)
            else (end.value * weights).reshape(-1, *[1] * (-1 - position))
            for end, weights in zip(ends, self.stencils.on_values, strict=True)
        ]

    @classmethod
    def one_sided(cls, points: Points, position: int) -> "BoundedAxis":
        free = BoundaryCondition("outflow")
        return cls(points, (free, free), position, (min(7, len(points)), polynomial_ghosts))

    def change_basis(self, values: np.ndarray, to_modes: bool) -> np.ndarray:
        modes = self.stencils.modes
        return (modes.to_modes if to_modes else modes.to_cells)(values, axis=self.position)

    def symbol(self, order: int) -> Symbol:
        """Odd derivatives mix these modes, so they have no diagonal part."""
        rates = self.stencils.modes.rates
        return np.zeros_like(rates) if order % 2 else rates ** (order // 2)

    def extend(self, values: np.ndarray, homogeneous: bool = False) -> np.ndarray:
        """Add the ghost points. A derivative of the field obeys the `homogeneous` conditions."""
        low, high = self._ghosts(self.stencils.on_cells, values)
        if not (homogeneous or self.homogeneous):
            low, high = low + self._offsets[0], high + self._offsets[1]
        return np.concatenate([low, values, high], axis=self.position)

    def extrapolate(self, values: np.ndarray) -> np.ndarray:
        """Add the ghost points to values that obey no boundary condition."""
        low, high = self._ghosts(self.stencils.beyond, values)
        return np.concatenate([low, values, high], axis=self.position)

    def _ghosts(self, weights: tuple[Square, Square], values: np.ndarray) -> list[np.ndarray]:
        return [
            along(matrix[:, near], values.take(near, self.position), self.position)
            for matrix, near in zip(weights, self.stencils.near, strict=True)
        ]

    def differentiate_extended(self, extended: np.ndarray, order: int) -> np.ndarray:
        result = self.stencils.matrices[min(order, 2) - 1].along(extended, self.position)
        return result if order <= 2 else self.differentiate(result, order - 2)

    def differentiate(self, values: np.ndarray, order: int) -> np.ndarray:
        return self.differentiate_extended(self.extend(values, homogeneous=True), order)


class Eigensystem(NamedTuple):
    rates: Points
    to_cells: Callable[..., np.ndarray]
    to_modes: Callable[..., np.ndarray]
    """Both take values and an `axis`."""
    exact: bool
    """Whether the second derivative does no more than multiply each mode by its rate."""


class BoundaryStencils:
    """First and second derivatives of a field with ghost points, and the modes of the second."""

    def __init__(self, cells: tuple[float, ...], ends: Ends, stencil: Stencil) -> None:
        self.ends, points, (width, ghosts) = ends, np.array(cells), stencil
        low, low_cells, low_value = ghosts(ends[0], points - points[0], width)
        high, high_cells, high_value = ghosts(ends[1], points[-1] - points[::-1], width)
        self.near = (np.arange(len(points))[:width], np.arange(len(points))[-width:])
        """The cells that each end's ghost points depend on."""
        self.on_cells = (low_cells[::-1], high_cells[:, ::-1])
        self.on_values = (low_value[::-1], high_value)
        self.beyond = (
            _extrapolation(points - points[0], low, width)[::-1],
            _extrapolation(points[-1] - points[::-1], high, width)[:, ::-1],
        )

        nodes = np.concatenate([points[0] + low[::-1], points, points[-1] - high])
        own = slice(len(low), len(low) + len(points))
        first, second = (matrix[own] for matrix in differentiation(nodes, width))
        curved = np.ones((len(points), 1))
        curved[[0, -1], 0] = [end.kind != "outflow" for end in ends]
        self.matrices = [Banded(first), Banded(second.multiply(curved).tocsr())]

    @cached_property
    def modes(self) -> Eigensystem:
        low, high = self.on_cells
        matrix = self.matrices[1].matrix @ sparse.vstack([low, sparse.eye(low.shape[1]), high])
        if len(low.T) >= DENSE_BELOW and (found := _trigonometric_modes(matrix, self.ends)):
            return found
        matrix = matrix.toarray()
        return _symmetric_modes(matrix, self.ends) or _general_modes(matrix)


_shared_stencils = lru_cache(maxsize=16)(BoundaryStencils)  # The modes are slow to find.


def _extrapolation(depths: Points, ghosts: Points, width: int) -> Float[np.ndarray, "ghost cell"]:
    weights, near = np.zeros((len(ghosts), len(depths))), depths[: min(width, 7)]
    weights[:, : len(near)] = [point_weights(near, ghost, 0) for ghost in ghosts]
    return weights


def _general_modes(matrix: Square) -> Eigensystem:
    rates, shapes = np.linalg.eig(matrix)
    # One-sided stencils give a few complex pairs, whose parts span the same real space.
    shapes = np.where(rates.imag < 0, shapes.imag, shapes.real)
    shapes /= np.linalg.norm(shapes, axis=0)
    inverse = np.linalg.inv(shapes)
    return Eigensystem(
        np.minimum(rates.real, 0), partial(along, shapes), partial(along, inverse), exact=False
    )


def _trigonometric_modes(matrix: sparse.csr_array, ends: Ends) -> Eigensystem | None:
    """Cosines or sines, with their fast transforms, if the walls reflect half a cell out."""
    kind = 2 if ends[0].kind == ends[1].kind else 4
    pair = (fft.idct, fft.dct) if ends[0].kind == "neumann" else (fft.idst, fft.dst)
    to_cells, to_modes = (partial(each, type=kind, norm="ortho") for each in pair)
    count = matrix.shape[0]
    rates = to_modes(matrix @ to_cells(np.ones(count)))
    probe = np.cos(np.arange(count) ** 2.0)
    if np.abs(to_modes(matrix @ to_cells(probe)) - rates * probe).max() > 1e-11 * -rates.min():
        return None
    # A rate is exactly zero for the mean, and must not be left to rounding.
    return Eigensystem(np.where(rates < 1e-13 * rates.min(), rates, 0), to_cells, to_modes, True)


def _symmetric_modes(matrix: Square, ends: Ends) -> Eigensystem | None:
    """Ten times faster, and possible with reflecting walls on even points."""
    volumes, matrix = np.ones(len(matrix)), matrix.copy()
    for index, end in zip((0, -1), ends, strict=True):
        if end.kind == "outflow":
            matrix[:, index] = 0  # The end point then acts on the others as a forcing.
        elif not end.gap:
            volumes[index] = 0.5
    roots = np.sqrt(volumes)[:, None]
    matrix *= roots / roots.T
    if np.abs(matrix - matrix.T).max() > 1e-9 * np.abs(matrix).max():
        return None
    rates, shapes = np.linalg.eigh(-matrix)  # From the longest wave up, as cosines are.
    return Eigensystem(
        np.minimum(-rates, 0),
        partial(along, shapes / roots),
        partial(along, (shapes * roots).T),
        exact=all(end.kind != "outflow" for end in ends),
    )


def mirrored_ghosts(end: BoundaryCondition, depths: Points, width: int) -> Ghosts:
    """The field's reflection in the wall: even for Neumann, else odd."""
    images = np.arange(width // 2) + (end.gap == 0)
    reach = 2 * (depths[images] + end.gap)
    weights = np.zeros((len(images), len(depths)))
    weights[np.arange(len(images)), images] = 1 if end.kind == "neumann" else -1
    on_value = np.zeros(len(images))
    if end.kind == "neumann":
        on_value = -reach / (1 + end.robin * end.gap)
        weights[:, 0] += end.robin * on_value
    elif end.gap:
        on_value += 2
    else:
        weights[:, 0] += 2
    return depths[images] - reach, weights, on_value


def polynomial_ghosts(end: BoundaryCondition, depths: Points, width: int) -> Ghosts:
    """One ghost, placed so that the polynomial through it meets the condition at the wall."""
    ghost = -end.gap if end.gap else -depths[1]
    nodes = np.array([ghost, *depths[: width - 1]])
    weights = np.zeros((1, len(depths)))
    if end.kind == "outflow":
        weights[0, :width] = point_weights(depths[:width], ghost, 0)
        return nodes[:1], weights, np.zeros(1)
    condition = point_weights(nodes, -end.gap, 0)
    if end.kind == "neumann":
        condition = point_weights(nodes, -end.gap, 1) - end.robin * condition
    weights[0, : width - 1] = -condition[1:] / condition[0]
    return nodes[:1], weights, 1 / condition[:1]
