"""Coefficients that vary in space: x, x² or a low harmonic, times 1, u, u_x or ∇²u."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pdecast.forecasters.terms.expression import Coordinate, Expression, Function
from pdecast.forecasters.terms.library.base import Library, Variables, total


class VaryingCoefficients(Library):
    stage = "second"

    def terms(self, of: Variables) -> Iterator[Expression]:
        if len(of.fields) * len(of.axes) > 4:
            return
        for profile in _profiles(of):
            yield profile
            for u in of.fields:
                yield profile * u
                yield from (profile * u.d(axis) for axis in of.axes)
                yield total(profile * u.d(axis, axis) for axis in of.axes)


def _profiles(of: Variables) -> Iterator[Expression]:
    harmonics = 4 if len(of.axes) == 1 else 2
    fundamentals = []
    for index in of.axes:
        x, axis = Coordinate(index), of.data.grid.axes[index]
        length = axis.spacing * len(axis.points)
        if not axis.periodic:
            # Between walls the longest wave is half a period.
            gaps = sum(of.discretisation.boundaries[0, index, side].gap for side in (0, 1))
            length = 2 * (length - axis.spacing + gaps)
        waves = [
            Function(name, 2 * np.pi * harmonic / length * x)
            for harmonic in range(1, harmonics + 1)
            for name in ("sin", "cos")
        ]
        yield from (x, x**2, *waves)
        fundamentals.append(waves[:2])
    if len(of.axes) == 2:
        yield from (a * b for a, b in product(*fundamentals))
