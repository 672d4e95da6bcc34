"""Terms without derivatives: monomials, |u|²u and |u|⁴u for a complex u, and sin(u)."""

from collections.abc import Iterator
from itertools import permutations, product

import numpy as np

from pdecast.forecasters.terms.expression import Expression, Field, Function, Product
from pdecast.forecasters.terms.frames import complex_pairs
from pdecast.forecasters.terms.library.base import Library, Variables, total


class Reactions(Library):
    stage = "first"

    def terms(self, of: Variables) -> Iterator[Expression]:
        count, pairs = len(of.fields), complex_pairs(of.data.names)
        yield from of.monomials(5 if count == 1 else 3 if count <= 4 else 2)
        for pair in [(0, 1)] if count == 2 else pairs:
            for u in pair:
                yield total(_monomial(u, v, v) for v in pair)
                yield total(_monomial(u, v, v, w, w) for v, w in product(pair, repeat=2))
        for pair, other in permutations(pairs, 2):
            yield from (total(_monomial(u, v, v) for v in other) for u in pair)
        for u, scale in enumerate(of.data.scale):
            # Only a field that spans a few radians can be an angle.
            if of.few and 2.5 < scale * np.ptp(of.data.values[:, u]) < 60:
                yield Function("sin", of.physical(Field(u)))


def _monomial(*fields: int) -> Expression:
    return Product(tuple(map(Field, sorted(fields))))
