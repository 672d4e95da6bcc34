"""Static and given fields as sources and coefficients: H, H u, (H u)_x, ∇·(H∇u), u/H, H²∇²u."""

from collections.abc import Iterator
from itertools import combinations, permutations, product

import numpy as np

from pdecast.forecasters.terms.expression import Expression, Given, InverseLaplacian, Static
from pdecast.forecasters.terms.library.base import (
    MOST_FIELDS_IN_PRODUCTS,
    Library,
    Variables,
    total,
)


class StoredFields(Library):
    expected = True  # They were stored for a reason, though the frames may hardly feel them yet.

    def terms(self, of: Variables) -> Iterator[Expression]:
        grid = of.data.grid
        arrays = {Given(name): each for name, each in grid.given.items()} | {
            Static(name): each for name, each in grid.static.items()
        }
        # One that is the same wherever there are data is no more than a number.
        arrays = {h: each[..., of.data.valid.any(axis=0)] for h, each in arrays.items()}
        stored = [h for h, each in arrays.items() if np.ptp(each) > 1e-9 * np.abs(each).max()]
        for h in stored:
            yield from (h, *(h.d(axis) for axis in of.axes))
            if of.axes:
                yield of.laplacian(h)
        stored = stored[:MOST_FIELDS_IN_PRODUCTS]
        for h in stored:
            yield from _as_coefficient(h, of)
            yield from _as_velocity(h, of)
            if len(stored) * len(of.fields) <= 6:
                yield from _rarer(h, of)
                for factor in [h**2] if arrays[h].min() <= 0 else [h**2, h**-1]:
                    yield from (factor, *_as_coefficient(factor, of))
        for h, g in combinations(stored, 2):
            yield from (h * g, *((h * g).d(axis) for axis in of.axes))
        for (h, g), u in product(permutations(stored, 2), of.fields if of.few else ()):
            if len(stored) <= 3 and arrays[g].min() > 0 and of.axes:
                yield from (h / g * u, total(w * (part / g) for w, part in _diffusion(h, u, of)))


def _as_coefficient(h: Expression, of: Variables) -> Iterator[Expression]:
    yield from (h * u for u in of.state)
    for u in of.multiplied if of.axes else ():
        for axis in of.axes:
            yield from (h * u.d(axis), (h * u).d(axis))
        yield total(h * u.d(axis, axis) for axis in of.axes)
        yield total(weight * part for weight, part in _diffusion(h, u, of))


def _as_velocity(h: Expression, of: Variables) -> Iterator[Expression]:
    """As a potential, a stream function or a vorticity that carries the field."""
    for u in of.multiplied if of.axes else ():
        yield from (u * h.d(axis) for axis in of.axes)
        if of.few:
            yield total(h.d(axis) * u.d(axis) for axis in of.axes)
            yield total(u * h.d(axis, axis) for axis in of.axes)
        if of.few and len(of.axes) == 2:
            x, y = of.axes
            for stream in [h] if of.discretisation.bounded else [h, InverseLaplacian(h)]:
                yield stream.d(x) * u.d(y) - stream.d(y) * u.d(x)


def _rarer(h: Expression, of: Variables) -> Iterator[Expression]:
    yield from (h * monomial for monomial in of.monomials(3 if of.few else 2))
    for u in of.multiplied if of.axes else ():
        yield of.laplacian(h * u)
        yield from ((h * u**2).d(axis) for axis in of.axes)


def _diffusion(h: Expression, u: Expression, of: Variables) -> list[tuple[float, Expression]]:
    """∇·(h∇u) in second derivatives, which know the boundary conditions.

    On three-point stencils this is the usual difference of fluxes, with h averaged onto faces.
    """
    return [
        part
        for a in of.axes
        for part in [(0.5, h * u.d(a, a)), (0.5, (h * u).d(a, a)), (-0.5, u * h.d(a, a))]
    ]
