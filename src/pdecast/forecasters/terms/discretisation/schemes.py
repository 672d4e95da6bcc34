"""The schemes that compete, since data follow the discretisation that made them."""

import numpy as np

from pdecast.forecasters.terms.discretisation import axes
from pdecast.forecasters.terms.discretisation.base import Discretisation
from pdecast.forecasters.terms.discretisation.stencils import Points, bounded_axes, is_even
from pdecast.trajectories.grid import Grid


class Spectral(Discretisation):
    """Fourier on a periodic axis, and polynomials of high order up to a wall."""

    @staticmethod
    def priority(grid: Grid, hidden: bool) -> int | None:
        walls = [grid.axes[axis] for axis in bounded_axes(grid)]
        if any(len(wall.points) > 400 for wall in walls):
            return None  # One-sided stencils gain little there, and their modes are slow to find.
        if not walls or not all(map(is_even, walls)):
            return 0
        return None if hidden else 3  # On even points they make a wave grow at the walls.

    def stencil(self, points: Points) -> axes.Stencil:
        # Points that crowd toward both ends as Chebyshev's do can bear much wider stencils.
        steps = np.diff(points)
        crowded = max(steps[0], steps[-1]) < 8 * steps.max() / len(points) and len(points) > 12
        return min(len(points), 21 if crowded else 7), axes.polynomial_ghosts


class Mirrored(Discretisation):
    """High order, with the field reflected in the wall as a sine or cosine series is."""

    @staticmethod
    def priority(grid: Grid, hidden: bool) -> int | None:
        return 1 if bounded_axes(grid) else None

    def stencil(self, points: Points) -> axes.Stencil:
        return min(21, len(points) // 2 * 2 - 1), axes.mirrored_ghosts


class SecondOrder(Discretisation):
    """The three-point central differences of most finite-difference solvers."""

    @staticmethod
    def priority(grid: Grid, hidden: bool) -> int | None:
        return 2

    def stencil(self, points: Points) -> axes.Stencil:
        return 3, axes.mirrored_ghosts

    def fourier_symbols(
        self, wavenumbers: Points, spacing: float
    ) -> tuple[axes.Symbol, axes.Symbol]:
        first = 1j * np.sin(wavenumbers * spacing) / spacing
        return first, -((2 * np.sin(wavenumbers * spacing / 2) / spacing) ** 2)
