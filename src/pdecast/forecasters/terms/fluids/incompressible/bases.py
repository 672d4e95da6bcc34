"""Orthonormal modes along one axis: Fourier's, or splines between two walls."""

from functools import cache, lru_cache
from math import ceil, factorial
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import fft, linalg

from pdecast.forecasters.terms.discretisation.axes import along
from pdecast.forecasters.terms.discretisation.stencils import Points
from pdecast.trajectories.grid import Axis

type Sides[T] = tuple[T, T]
type Matrix = Float[np.ndarray, "row column"]

DEALIASED = 3.0
"""So many quadrature points for each wave leave no aliasing in a product of two fields."""
DEGREE = 5
"""A vector's component across the walls has one more, so its divergence has this degree too."""
SPLINE_TURNING = 0.85
"""Away from walls, the first derivative's largest eigenvalue is 0.82 times the wavenumber."""
SMOOTHNESS = 4
"""Frames are interpolated by the spline whose derivative of this order is least."""


class Fourier:
    def __init__(self, axis: Axis, modes: int, position: int, real: bool, padding: float) -> None:
        """The one `real` axis has no negative wavenumbers."""
        self.position, self.real, self.cells = position, real, len(axis.points)
        self.highest = highest = (modes - 1) // 2
        self.count = fft.next_fast_len(ceil(padding * highest) + 1, real=True)
        length = axis.spacing * self.cells
        waves = np.arange(highest + 1) if real else np.r_[0 : highest + 1, -highest:0]
        self._waves, self._first = waves, 2j * np.pi / length * waves
        self.free, self.uniform = np.ones(len(waves), bool), 1.0 * (waves == 0)
        self.points = axis.points[0] + length * np.arange(self.count) / self.count
        self.wavenumbers = np.full(self.count, 2 * np.pi * highest / length)
        """The highest that the modes hold near each quadrature point."""
        self.turning = 1.0
        """How fast a carried mode turns at most, as a share of what that wavenumber gives."""

    def symbol(self, order: int) -> np.ndarray:
        return self._first**order if order % 2 else (self._first**order).real

    def synthesise(self, modes: np.ndarray, on_cells: bool) -> np.ndarray:
        count = self.cells if on_cells else self.count
        highest = min(self.highest, (count - 1) // 2)
        if self.real:
            spectrum = self._copied(modes, highest + 1, highest)
            return fft.irfft(spectrum, count, self.position, "forward")
        spectrum = self._copied(modes, count, highest)
        return fft.ifft(spectrum, None, self.position, "forward", overwrite_x=True)

    def analyse(self, values: np.ndarray) -> np.ndarray:
        """The real axis comes first, so the others overwrite only what it gave."""
        if self.real:  # In single precision NumPy's is the faster.
            spectrum = np.fft.rfft(values, None, self.position, "forward")
        else:
            spectrum = fft.fft(values, None, self.position, "forward", overwrite_x=True)
        highest = min(self.highest, (values.shape[self.position] - 1) // 2)
        return self._copied(spectrum, len(self.free), highest)

    def adjoint(self, modes: np.ndarray) -> np.ndarray:
        """Of `analyse`, for the real part of a sum over the modes."""
        shares = np.where(self.real & (self._waves > 0), 0.5, 1) / self.count
        return self.synthesise(multiply(shares, modes, self.position), on_cells=False)

    def resized(self, modes: np.ndarray) -> np.ndarray:
        """From those of a basis with more or fewer waves."""
        highest = (modes.shape[self.position] - 1) // (1 if self.real else 2)
        return self._copied(modes, len(self.free), min(self.highest, highest))

    def highest_in(self, power: np.ndarray) -> int:
        """The highest wave whose `power`, with that of all beyond it, is more than one."""
        each = power.swapaxes(0, self.position).reshape(len(self.free), -1).sum(axis=1)
        return int(np.sum(np.cumsum(np.bincount(np.abs(self._waves), each)[:0:-1]) > 1))

    def _copied(self, spectrum: np.ndarray, length: int, highest: int) -> np.ndarray:
        """The waves up to the `highest`, in a spectrum of that `length`."""
        old = spectrum.swapaxes(0, self.position)
        if self.real and length == highest + 1:
            return old[:length].swapaxes(0, self.position)
        shape = list(spectrum.shape)
        shape[self.position] = length
        result = np.zeros(shape, spectrum.dtype)
        new = result.swapaxes(0, self.position)
        new[: highest + 1] = old[: highest + 1]
        if not self.real:
            new[-highest:] = old[-highest:]
        return result


class Splines:
    """The eigenfunctions of the second derivative among B-splines whose knots follow the cells.

    At a `fixed` wall they vanish, and one more mode, which never changes, holds the wall's value.
    At any other, a flux enters the weak form as a boundary term.
    """

    def __init__(
        self,
        cells: tuple[float, ...],
        walls: Sides[float],
        elements: int,
        degree: int,
        fixed: Sides[bool],
    ) -> None:
        from scipy.interpolate import (
            BSpline,
            make_interp_spline,
        )  # Slow to import, and seldom needed.

        self.cells, self.walls = np.array(cells), walls
        edges = _edges(self.cells, walls, elements)
        self._nodes, self._weights = _gauss(edges)
        self._widths = np.diff(edges).repeat(DEGREE + 2)

        splines = BSpline(np.pad(edges, degree, mode="edge"), np.eye(elements + degree), degree)
        shapes, self.free = self._eigenfunctions(splines, fixed, elements + DEGREE + 1)
        self._modes = BSpline(splines.t, shapes, degree)
        self._at_nodes = cache(lambda order: self._modes(self._nodes, order))
        self.second = -(self.free[:, None] * self.inner(self, 1, 1))
        """The second derivative. It is diagonal, but for what a wall's value adds."""

        # A product is known at 3/2 as many points, and the spline through those is integrated.
        places = np.linspace(0, elements, 3 * elements // 2 + 1)
        knots = np.pad(np.interp(places, np.arange(elements + 1), edges), DEGREE, mode="edge")
        self.points = np.clip(np.convolve(knots[1:-1], np.ones(DEGREE) / DEGREE, "valid"), *walls)
        through = make_interp_spline(self.points, np.eye(len(self.points)), DEGREE, knots)
        weights = self._weights[:, None] * through(self._nodes)
        self.tests = cache(lambda order: (-1) ** order * self._at_nodes(order).T @ weights)
        self.wavenumbers = np.pi / np.interp(self.points, self._nodes, self._widths)
        self.turning = SPLINE_TURNING

        self.at_points = cache(lambda order: self._modes(self.points, order))
        self.at_cells = cache(lambda order: self._modes(self.cells, order))
        self.from_cells = cache(self._interpolation)

    @property
    def uniform(self) -> Points:
        """The modes of one."""
        return self._weights @ self._at_nodes(0)

    def inflow(self, slopes: list[float]) -> Points:
        """The boundary term of the second derivative, from the inward slope at each wall."""
        return -(slopes @ self._modes(self.walls)) / (self.walls[1] - self.walls[0])

    def inner(self, other: "Splines", own_order: int, other_order: int) -> Matrix:
        """The exact means of the products of these modes' derivatives and the other's."""
        return self._at_nodes(own_order).T * self._weights @ other._at_nodes(other_order)

    def symbol(self, order: int) -> np.ndarray:
        """Odd derivatives mix these modes, so they have no diagonal part."""
        return np.diag(self.second) ** (order // 2) * (1 - order % 2)

    def _eigenfunctions(self, splines: Any, fixed: Sides[bool], count: int) -> tuple[Matrix, Any]:
        """As B-spline coefficients, filled up with zeros to `count`, and which of them are free."""
        roots = np.sqrt(self._weights)[:, None]
        values, slopes = (roots * splines(self._nodes, order) for order in (0, 1))
        identity = np.eye(values.shape[1])
        inner = identity[:, int(fixed[0]) : len(identity) - int(fixed[1])]
        mass, stiffness = (inner.T @ each.T @ each @ inner for each in (values, slopes))
        free = inner @ linalg.eigh(stiffness, mass)[1]
        shapes = np.column_stack([free, identity[:, [0, -1]][:, list(fixed)]])
        shapes = shapes @ np.linalg.inv(np.linalg.qr(values @ shapes, mode="r"))
        padded = np.pad(shapes, [(0, 0), (0, count - len(shapes))])
        return padded, np.arange(count) < free.shape[1]

    def _interpolation(self, known: Sides[bool]) -> Matrix:
        """From the low wall, the cells and the high wall. Only `known` walls count."""
        trust = np.r_[1e3 * known[0], np.ones(len(self.cells)), 1e3 * known[1]]
        values = trust[:, None] * self._modes(np.r_[self.walls[0], self.cells, self.walls[1]])
        scale = 1e-2 * self._widths[:, None] ** SMOOTHNESS / factorial(SMOOTHNESS)
        inverse = np.linalg.pinv(np.vstack([values, scale * self._at_nodes(SMOOTHNESS)]))
        return inverse[:, : len(trust)] * trust


shared_splines = lru_cache(maxsize=32)(Splines)  # Their modes are slow to find.


def multiply(factors: np.ndarray, values: np.ndarray, position: int) -> np.ndarray:
    """Apply a matrix, or a diagonal one, along an axis, in the values' precision."""
    kind = np.result_type(values, 1j if np.iscomplexobj(factors) else 1.0)
    factors = factors.astype(kind, copy=False)
    if factors.ndim == 2:
        return along(factors, values, position)
    return factors.reshape(-1, *[1] * (-1 - position)) * values


def _edges(cells: Points, walls: Sides[float], elements: int) -> Points:
    """Stretched as the cells are, but less: tiny elements at a wall make the viscosity stiff."""
    faces = np.r_[walls[0], (cells[1:] + cells[:-1]) / 2, walls[1]]
    even = np.linspace(0, 1, elements + 1)
    stretched = np.interp(even, np.linspace(0, 1, len(faces)), faces)
    return 0.8 * stretched + 0.2 * (walls[0] + even * (walls[1] - walls[0]))


def _gauss(edges: Points) -> tuple[Points, Points]:
    """Nodes and weights that give the mean of a product of two splines exactly."""
    nodes, shares = np.polynomial.legendre.leggauss(DEGREE + 2)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * shares).ravel() / np.ptp(
        edges
    )
