"""The terms that an equation may be made of. With more fields, each kind is cut shorter."""

from collections.abc import Iterable, Iterator
from itertools import combinations, combinations_with_replacement, permutations, product

import numpy as np

from pdecast.forecasters.terms.record import complex_pairs
from pdecast.forecasters.terms.space import Orders, Space, long_axes
from pdecast.forecasters.terms.term import Derivative, Potential, Product, Profile, Sine, Term

MOST_FIELDS_IN_PRODUCTS = 6


def uniform_terms(space: Space) -> list[Term]:
    """Terms whose coefficients are the same everywhere."""
    words = _Words(space)
    kinds = (_linear, _reactions, _fluxes, _gradient_products, _vortex_transport)
    return list(dict.fromkeys(term for kind in kinds for term in kind(words)))


def varying_terms(space: Space) -> list[Term]:
    """Sources, potentials, velocities and diffusivities that vary smoothly in space."""
    words = _Words(space)
    if len(words.fields) * len(words.axes) > 4:
        return []
    terms: list[Term] = []
    for profile in _profiles(space, words.axes):
        terms.append(_sum([profile]))
        for u in words.fields:
            terms.append(_sum([(*profile, words.of(u))]))
            terms += [_sum([(*profile, words.of(u, axis))]) for axis in words.axes]
            terms.append(_sum((*profile, words.of(u, axis, axis)) for axis in words.axes))
    return terms


def laplacian(space: Space, field: int) -> Term:
    return _Words(space).laplacian(field)


class _Words:
    """Shorthand for building factors on one space."""

    def __init__(self, space: Space) -> None:
        self.space, self.axes = space, long_axes(space.grid)
        self.fields = range(space.observed)
        self.few = len(self.fields) <= 2
        self.multiplied = self.fields[:MOST_FIELDS_IN_PRODUCTS]

    def orders(self, *axes: int) -> Orders:
        return tuple(axes.count(axis) for axis in range(self.space.rank))

    def of(self, fields: int | tuple[int, ...], *axes: int) -> Derivative:
        fields = (fields,) if isinstance(fields, int) else tuple(sorted(fields))
        return Derivative(fields, self.orders(*axes))

    def monomials(self, degrees: Iterable[int]) -> Iterator[tuple[int, ...]]:
        for degree in degrees:
            yield from combinations_with_replacement(self.multiplied, degree)

    def laplacian(self, fields: int | tuple[int, ...]) -> Term:
        return _sum((self.of(fields, axis, axis),) for axis in self.axes)


def _sum(products: Iterable[Product]) -> Term:
    return tuple((1.0, product) for product in products)


def _linear(words: _Words) -> Iterator[Term]:
    yield _sum([()])
    for u in range(len(words.space.origins)):
        yield _sum([(words.of(u),)])
        highest = 4 if words.few and u in words.fields else 2
        for axis, order in product(words.axes, range(1, highest + 1)):
            yield _sum([(words.of(u, *[axis] * order),)])
        if len(words.axes) > 1:
            yield words.laplacian(u)
            yield _sum((words.of(u, a, a, b, b),) for a, b in product(words.axes, repeat=2))
        if len(words.space.origins) == 1 and words.axes and not words.space.bounded:
            yield from (_sum([(words.of(u, *[axis] * 5),)]) for axis in words.axes)
            yield _sum((words.of(u, *axes, *axes),) for axes in product(words.axes, repeat=3))
        for a, b in combinations(words.axes, 2):
            yield _sum([(words.of(u, a, b),)])
            if highest == 4:
                yield from (_sum([(words.of(u, a, b, c),)]) for c in (a, b))


def _reactions(words: _Words) -> Iterator[Term]:
    count, record = len(words.fields), words.space.record
    highest = 5 if count == 1 else 3 if count <= 4 else 2
    for fields in words.monomials(range(2, highest + 1)):
        yield _sum([(words.of(fields),)])
    for a, b in [(0, 1)] if count == 2 else complex_pairs(record.names):
        for u in (a, b):
            yield _sum((words.of((u, v, v)),) for v in (a, b))
            yield _sum((words.of((u, v, v, w, w)),) for v, w in product((a, b), repeat=2))
    for (a, b), others in permutations(complex_pairs(record.names), 2):
        yield from (_sum((words.of((u, v, v)),) for v in others) for u in (a, b))
    for u in words.fields:
        # Only a field that spans a few radians can be an angle.
        if words.few and 2.5 < record.scale[u] * np.ptp(record.values[:, u]) < 60:
            yield _sum([(Sine(u),)])


def _fluxes(words: _Words) -> Iterator[Term]:
    highest = {1: 4, 2: 3}.get(len(words.fields), 2)
    for fields in words.monomials(range(2, highest + 1)):
        yield from (_sum([(words.of(fields, axis),)]) for axis in words.axes)
        if words.few and words.axes:
            yield words.laplacian(fields)


def _gradient_products(words: _Words) -> Iterator[Term]:
    for u, v in product(words.multiplied, repeat=2):
        yield from (_sum([(words.of(u), words.of(v, axis))]) for axis in words.axes)
        if words.few and words.axes:
            yield _sum((words.of(u), words.of(v, axis, axis)) for axis in words.axes)
            if u <= v:
                yield _sum((words.of(u, axis), words.of(v, axis)) for axis in words.axes)


def _vortex_transport(words: _Words) -> Iterator[Term]:
    if words.space.grid.periodic == (True, True) and len(words.axes) == 2 and words.few:
        for vorticity, u in product(words.fields, repeat=2):
            yield (
                (1.0, (Potential(vorticity, words.orders(0)), words.of(u, 1))),
                (-1.0, (Potential(vorticity, words.orders(1)), words.of(u, 0))),
            )


def _profiles(space: Space, axes: list[int]) -> Iterator[Product]:
    harmonics = 4 if len(axes) == 1 else 2
    fundamentals = []
    for index in axes:
        axis = space.grid.axes[index]
        yield from ((Profile(index, "power", power),) for power in (1, 2))
        length = axis.spacing * len(axis.points)
        if not axis.periodic:
            # Between walls the longest wave is half a period.
            gaps = space.edges[0, index, 0].gap + space.edges[0, index, 1].gap
            length = 2 * (length - axis.spacing + gaps)
        waves = [
            Profile(index, shape, 2 * np.pi * harmonic / length)
            for harmonic in range(1, harmonics + 1)
            for shape in ("sin", "cos")
        ]
        yield from ((wave,) for wave in waves)
        fundamentals.append(waves[:2])
    if len(axes) == 2:
        yield from product(*fundamentals)
