"""A flow's candidate terms. Each is offered whole, with one coefficient for all its components."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product
from typing import Any

from pdecast.forecasters.terms.expression import (
    ONE,
    Expression,
    Field,
    InverseLaplacian,
    Static,
    Values,
)
from pdecast.forecasters.terms.fluids.frames import Components
from pdecast.forecasters.terms.library.base import total
from pdecast.trajectories.grid import Grid

type Term = tuple[tuple[int, Expression], ...]
"""What it adds to the rate of each of some fields."""
type Summand = tuple[float, int, Expression]
"""A weight, the field whose rate it adds to, and what it multiplies."""


@dataclass(frozen=True)
class Advection(Expression):
    """u·∇q, for a `carrier` u without divergence."""

    carrier: Components
    carried: int

    def evaluate(self, values: Values) -> Any:
        return values(
            total(Field(u) * Field(self.carried).d(a) for a, u in enumerate(self.carrier))
        )

    @cached_property
    def in_flux_form(self) -> Expression:
        """∇·(uq), which conserves q. Sorted factors let two components share a product."""
        pairs = (sorted((u, self.carried)) for u in self.carrier)
        return total((Field(a) * Field(b)).d(axis) for axis, (a, b) in enumerate(pairs))


@dataclass(frozen=True)
class Upwinding(Expression):
    """−Σ h³ (|u| q_xx)_xx over the axes: how a carried field loses what its grid cannot hold."""

    carrier: Components
    carried: int
    spacings: tuple[float, ...]

    def evaluate(self, values: Values) -> Any:
        return values(self.in_flux_form)

    @cached_property
    def in_flux_form(self) -> Expression:
        return total(
            -(h**3) * ((Field(u) ** 2 + 1e-6) ** 0.5 * Field(self.carried).d(a, a)).d(a, a)
            for a, (u, h) in enumerate(zip(self.carrier, self.spacings, strict=True))
        )


def summands_of(coefficients: Iterable[float], terms: Iterable[Term]) -> Iterator[Summand]:
    for coefficient, term in zip(coefficients, terms, strict=True):
        for field, expression in term:
            for weight, summand in expression.summands():
                yield float(coefficient * weight), field, summand


def in_flux_form(term: Expression) -> Expression:
    return term.in_flux_form if isinstance(term, Advection | Upwinding) else term


def fields_in(term: Expression) -> set[int]:
    term = in_flux_form(term)
    return {node.index for node in (term, *term.nodes) if isinstance(node, Field)}


class FlowTerms:
    def __init__(self, grid: Grid, vectors: Sequence[Components], scalars: Sequence[int]) -> None:
        self.vectors, self.scalars = vectors, [Field(index) for index in scalars]
        self.static, self.axes = [Static(name) for name in grid.static], range(len(grid.axes))
        self.cyclic = [axis for axis in self.axes if grid.periodic[axis]]

    def of(self, fields: Components) -> list[Term]:
        """For a vector's components, or for one scalar."""
        if fields in self.vectors:
            return list(self._of_vector(fields))
        return [((fields[0], each),) for each in dict.fromkeys(self._of_scalar(Field(fields[0])))]

    def viscous(self, fields: Components) -> tuple[Term, Term]:
        """∇² and ∇⁴."""
        laplacian, squared = (
            tuple((f, total(Field(f).d(*axes, *axes) for axes in pairs)) for f in fields)
            for pairs in (list(product(self.axes, repeat=power)) for power in (1, 2))
        )
        return laplacian, squared

    def _of_vector(self, own: Components) -> Iterator[Term]:
        def each(source: Components, term: Callable[[Field], Expression]) -> Term:
            return tuple((f, term(Field(g))) for f, g in zip(own, source, strict=True))

        for carrier, carried in product(self.vectors, repeat=2):
            yield tuple((f, Advection(carrier, g)) for f, g in zip(own, carried, strict=True))
        yield from self.viscous(own)
        for source in self.vectors:
            yield each(source, lambda u: u)
            yield from (each(source, lambda u, a=axis: u.d(a)) for axis in self.cyclic)  # type: ignore[misc]
        if len(own) == 3:  # In a plane, the pressure takes up the Coriolis force.
            yield from (((a, Field(b)), (b, -Field(a))) for a, b in combinations(own, 2))
        if len(self.cyclic) == len(self.axes) == 2:  # Rossby waves.
            for axis in self.axes:
                yield tuple((f, InverseLaplacian(Field(f), (axis,))) for f in own)
        yield from (((own[axis], ONE),) for axis in self.cyclic)  # A wall would take it up.
        for field, force in product(own, [*self.scalars, *self.static]):
            yield ((field, force),)
        for profile in self.static:
            yield tuple((f, profile * Field(f)) for f in own)
            yield from (((f, profile * s),) for f, s in product(own, self.scalars))

    def _of_scalar(self, own: Field) -> Iterator[Expression]:
        yield from (Advection(carrier, own.index) for carrier in self.vectors)
        yield from (term[0][1] for term in self.viscous((own.index,)))
        yield from (ONE, *self.scalars, *(Field(u) for vector in self.vectors for u in vector))
        yield from (s.d(axis) for s, axis in product(self.scalars, self.cyclic))
        yield from (a * b for a, b in combinations_with_replacement(self.scalars, 2))
        yield own**3
        for profile in self.static:
            yield from (profile, profile * own)
