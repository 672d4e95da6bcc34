"""A constant, and each field and its derivatives: u, u_x, u_xy, ∇²u, ∇⁴u."""

from collections.abc import Iterator
from itertools import combinations, product

from pdecast.forecasters.terms.expression import ONE, Expression
from pdecast.forecasters.terms.library.base import Library, Variables, total


class LinearTerms(Library):
    stage = "first"

    def terms(self, of: Variables) -> Iterator[Expression]:
        yield ONE
        for u in of.state:
            yield u
            highest = 4 if of.few and u in of.fields else 2
            for axis, order in product(of.axes, range(1, highest + 1)):
                yield u.d(*[axis] * order)
            if len(of.axes) > 1:
                yield of.laplacian(u)
                yield total(u.d(a, a, b, b) for a, b in product(of.axes, repeat=2))
            if len(of.state) == 1 and of.axes and not of.discretisation.bounded:
                yield from (u.d(*[axis] * 5) for axis in of.axes)
                yield total(u.d(*axes, *axes) for axes in product(of.axes, repeat=3))
            for a, b in combinations(of.axes, 2):
                yield u.d(a, b)
                if highest == 4:
                    yield from (u.d(a, b, a), u.d(a, b, b))
