"""Terms beyond the library. If one is needed or can stand in, the law is only imitated."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pdecast.forecasters.terms.expression import Derivative, Expression, Function
from pdecast.forecasters.terms.library.base import Library, Variables, total


class Probes(Library):
    """The next terms of the series that imitate a smooth function, operator or flux."""

    def terms(self, of: Variables) -> Iterator[Expression]:
        yield from of.monomials({1: 7, 2: 5, 3: 3}.get(len(of.fields), 2))
        for u in of.multiplied:
            yield from (u**power for power in (3, 4, 5))
            # Over a smaller range these are polynomials, as any function is.
            if 0.1 < of.data.scale[u.index] * np.ptp(of.data.values[:, u.index]) < 60 and of.few:
                for name in ("sin", "tanh", "exp"):
                    yield (function := Function(name, of.physical(u)))
                    yield from (function.d(axis) for axis in of.axes)
            if of.axes:
                yield from _with_derivatives(u, of)


def _with_derivatives(u: Expression, of: Variables) -> Iterator[Expression]:
    curvature, slopes = of.laplacian(u), total(u.d(axis) ** 2 for axis in of.axes)
    yield from (u**2 * curvature, u * slopes, slopes * curvature, of.laplacian(u**5))
    for axis in of.axes:
        third, fourth = u.d(*[axis] * 3), u.d(*[axis] * 4)
        # A wall has no conditions for higher derivatives, so the outer ones impose none.
        orders = range(1, 5 if len(of.axes) == 1 else 3)
        yield from (third, fourth, *(Derivative(fourth, (axis,) * order) for order in orders))
        yield from ((u**5).d(axis), (u**2).d(axis, axis, axis), u * third, u.d(axis) ** 3)
    for factor in (u, u**2):
        parts = product(of.axes, repeat=2)
        yield total((factor * u.d(a, b, b)).d(a) for a, b in parts)
