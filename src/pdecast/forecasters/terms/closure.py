"""Stencils on a bounded axis, closed by ghost points, and the modes of its second derivative."""

from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.edges import Form
from pdecast.forecasters.terms.stencils import Points, differentiation, reading

type Scheme = Literal["spectral", "mirrored", "second order"]
"""Data follow the discretisation that made them, so several are on offer.

- spectral: Fourier on a periodic axis; high-order polynomials up to a wall.
- mirrored: high order, with the field reflected in the wall as a sine or cosine series is.
- second order: the three-point stencils of most finite-difference solvers.
"""

type Square = Float[np.ndarray, "cell cell"]

DENSE_BELOW = 200
"""On an axis shorter than this, a dense matrix product beats FFTs and sparse matrices."""


class Ghosts(NamedTuple):
    """Points beyond one end, nearest first. Their values are linear in the cells and the level."""

    depths: Points
    on_cells: Float[np.ndarray, "ghost cell"]
    on_level: Points


class Eigensystem(NamedTuple):
    rates: Points
    to_cells: Square
    to_modes: Square


class Closure:
    def __init__(self, points: Points, forms: tuple[Form, Form], scheme: Scheme) -> None:
        self.forms, width = forms, _stencil_width(points, scheme)
        ghosts_of = _polynomial_ghosts if scheme == "spectral" else _mirrored_ghosts
        low = ghosts_of(forms[0], points - points[0], width)
        high = ghosts_of(forms[1], points[-1] - points[::-1], width)
        self.on_cells = (low.on_cells[::-1], high.on_cells[:, ::-1])
        self.on_levels = (low.on_level[::-1], high.on_level)

        nodes = np.concatenate([points[0] + low.depths[::-1], points, points[-1] - high.depths])
        own = slice(len(low.depths), len(low.depths) + len(points))
        first, second = (matrix[own] for matrix in differentiation(nodes, width))
        curved = np.ones((len(points), 1))
        curved[[0, -1], 0] = [form.kind != "outflow" for form in forms]
        self.stencils = [first, second.multiply(curved).tocsr()]
        if len(points) < DENSE_BELOW:
            self.stencils = [matrix.toarray() for matrix in self.stencils]

    @cached_property
    def modes(self) -> Eigensystem:
        low, high = self.on_cells
        matrix = self.stencils[1] @ np.vstack([low, np.eye(low.shape[1]), high])
        return _symmetric_modes(matrix, self.forms) or _general_modes(matrix)


@lru_cache(maxsize=16)
def closure(points: tuple[float, ...], forms: tuple[Form, Form], scheme: Scheme) -> Closure:
    """Shared between fields and fits, because the modes are slow to find."""
    return Closure(np.array(points), forms, scheme)


def _general_modes(matrix: Square) -> Eigensystem:
    rates, shapes = np.linalg.eig(matrix)
    # One-sided stencils give a few complex pairs, whose parts span the same real space.
    shapes = np.where(rates.imag < 0, shapes.imag, shapes.real)
    shapes /= np.linalg.norm(shapes, axis=0)
    return Eigensystem(np.minimum(rates.real, 0), shapes, np.linalg.inv(shapes))


def _symmetric_modes(matrix: Square, forms: tuple[Form, Form]) -> Eigensystem | None:
    """Ten times faster, and possible with reflecting walls on even points."""
    volumes, matrix = np.ones(len(matrix)), matrix.copy()
    for end, (kind, gap, _) in zip((0, -1), forms, strict=True):
        if kind == "outflow":
            matrix[:, end] = 0  # The end point then acts on the others as a forcing.
        elif not gap:
            volumes[end] = 0.5
    roots = np.sqrt(volumes)[:, None]
    matrix *= roots / roots.T
    if np.abs(matrix - matrix.T).max() > 1e-9 * np.abs(matrix).max():
        return None
    rates, shapes = np.linalg.eigh(matrix)
    return Eigensystem(np.minimum(rates, 0), shapes / roots, (shapes * roots).T)


def _stencil_width(points: Points, scheme: Scheme) -> int:
    if scheme == "second order":
        return 3
    if scheme == "mirrored":
        return min(21, len(points) // 2 * 2 - 1)
    # Points that crowd toward both ends as Chebyshev's do can bear much wider stencils.
    steps = np.diff(points)
    crowded = max(steps[0], steps[-1]) < 8 * steps.max() / len(points) and len(points) > 12
    return min(len(points), 21 if crowded else 7)


def _mirrored_ghosts(form: Form, depths: Points, width: int) -> Ghosts:
    images = np.arange(width // 2) + (form.gap == 0)
    reach = 2 * (depths[images] + form.gap)
    weights = np.zeros((len(images), len(depths)))
    weights[np.arange(len(images)), images] = 1 if form.kind == "slope" else -1
    on_level = np.zeros(len(images))
    if form.kind == "slope":
        on_level = -reach / (1 + form.leak * form.gap)
        weights[:, 0] += form.leak * on_level
    elif form.gap:
        on_level += 2
    else:
        weights[:, 0] += 2
    return Ghosts(depths[images] - reach, weights, on_level)


def _polynomial_ghosts(form: Form, depths: Points, width: int) -> Ghosts:
    """One ghost, placed so that the polynomial through it meets the condition at the wall."""
    ghost = -form.gap if form.gap else -depths[1]
    nodes = np.array([ghost, *depths[: width - 1]])
    weights = np.zeros((1, len(depths)))
    if form.kind == "outflow":
        weights[0, :width] = reading(depths[:width], ghost, 0)
        return Ghosts(nodes[:1], weights, np.zeros(1))
    condition = reading(nodes, -form.gap, 0)
    if form.kind == "slope":
        condition = reading(nodes, -form.gap, 1) - form.leak * condition
    weights[0, : width - 1] = -condition[1:] / condition[0]
    return Ghosts(nodes[:1], weights, 1 / condition[:1])
