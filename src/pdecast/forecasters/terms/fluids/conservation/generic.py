"""Any other system: each field's flux along each axis is chosen among rational functions."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain, combinations_with_replacement, product
from operator import mul

import numpy as np

from pdecast.forecasters.terms.expression import ONE, Expression, Field, Function, Static
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance, Coefficient
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.conservation.regression import (
    Candidate,
    Chosen,
    WeakBalance,
    best_exponent,
)
from pdecast.forecasters.terms.fluids.weak import misfit

type Fluxes = Iterator[tuple[Expression, float]]
"""Each with its complexity."""

PROMISING = 0.3
"""Unless polynomials of low degree leave less than this, no richer fluxes are tried."""
DEGREES = {1: (3, 6), 2: (2, 4), 3: (2, 3), 4: (2, 3)}
"""At first and at most, by the number of fields."""


class GenericLaw:
    def __init__(self, weak: WeakBalance) -> None:
        self.weak, data = weak, weak.data
        self.fields = [Field(f) for f in data.moving.tolist()]
        signed = {u: u + data.shift[u.index] / data.scale[u.index] for u in self.fields}
        self._positive = {u: each for u, each in signed.items() if weak.cells(each).min() > 0}
        self._shape: list[float] = []
        """The centre and width of a fitted denominator, which are a law's first coefficients."""
        self._never_negative = [each for each in signed.values() if weak.cells(each).min() >= 0]

    def rivals(self) -> list[list[Chosen]]:
        """Plain fluxes, and richer ones of each kind that do better in weak form."""
        low, high = DEGREES.get(len(self.fields), (2, 2))
        options = [self._choose(_monomials(self.fields, low))]
        if _residual(options[0]) > PROMISING:
            return []
        kinds: list[Fluxes] = [chain(_monomials(self.fields, high), self._quotients(min(high, 3)))]
        if len(self.fields) <= 2 and self._positive:
            kinds.append(chain(_monomials(self.fields, 1), self._free_powers()))
        if len(self.fields) == 1:
            kinds.append(self._over_a_quadratic(self.fields[0]))
        options += [
            e for e in map(self._choose, kinds) if _residual(e) < 0.8 * _residual(options[0])
        ]
        least = min(map(_residual, options))
        return [each for each in options if _residual(each) < 3 * least and _has_a_flux(each)]

    def law(self, chosen: list[Chosen]) -> ConservationLaw:
        shaped = any(
            Coefficient(0) in f.nodes for e in chosen for _, t in e.terms for f in _fluxes(t)
        )
        self.weak.coefficients.clear()
        for value in self._shape if shaped else ():
            self.weak.coefficient(value)
        parts = [self.weak.added_up(each) for each in chosen]
        fluxes = tuple(tuple(flux) for (flux,), _ in parts)
        nodes = (node for flux in fluxes for each in flux for node in each.nodes)
        bases = {node.argument for node in nodes if isinstance(node, Function)}
        balance = Balance(
            conserved=tuple(self.fields),
            fields=tuple(self.fields),
            fluxes=fluxes,
            sources=tuple(source for _, (source,) in parts),
            positive=tuple(u for u in self._positive.values() if u in bases),
            bounded=tuple(self._never_negative),
        )
        return self.weak.law(balance)

    def _choose(self, fluxes: Fluxes) -> list[Chosen]:
        weak = self.weak
        terms = [
            Candidate((tuple(flux if a == axis else None for a in weak.axes),), complexity=cost)
            for (flux, cost), axis in product(fluxes, weak.axes)
        ]
        sources = [
            ONE,
            *map(Static, weak.static),
            *(each for each, _ in _monomials(self.fields, 2)),
        ]
        terms += [Candidate(sources=(source,), complexity=2.5) for source in sources]
        terms += weak.written_by_user()
        columns, chosen = [weak.column(term) for term in terms], []
        for u in self.fields:
            diffusion = Candidate((tuple(-u.d(a) for a in weak.axes),), positive=True)
            own, change = [*columns, weak.column(diffusion)], weak.change(u)
            chosen.append(weak.choose([*terms, diffusion], own, change, change))
        return chosen

    def _quotients(self, degree: int) -> Fluxes:
        for (u, divisor), power in product(self._positive.items(), (1, 2)):
            tops = _monomials([v for v in self.fields if v != u], degree)
            for top, cost in [(ONE, 1.0), *tops]:
                yield top * divisor**-power, cost + 0.15 * power

    def _free_powers(self) -> Fluxes:
        """As in a kinematic wave, or the pressure of a gas in Lagrangian coordinates."""
        for base, u in product(self._positive.values(), self.fields):

            def columns(exponent: float, base: Expression = base) -> list[np.ndarray]:
                return [self.weak.integral(base**exponent, (axis,)) for axis in self.weak.axes]

            yield base ** best_exponent(columns, self.weak.change(u), -4, 4), 2.0

    def _over_a_quadratic(self, u: Field) -> Fluxes:
        """As in two-phase flow through rock. The quadratic has no real root."""
        from scipy.optimize import minimize

        weak, values = self.weak, self.weak.cells(u)
        diffusion = weak.outflow([u.d(axis) for axis in weak.axes])

        def quotients(centre: Expression | float, width: Expression | float) -> list[Expression]:
            return [top / ((u - centre) ** 2 + width**2) for top in (ONE, u, u**2)]

        def shape(guess: np.ndarray) -> list[float]:
            return [values.mean() + values.std() * guess[0], values.std() * np.exp(guess[1])]

        def missed(guess: np.ndarray) -> float:
            fluxes = product(quotients(*shape(guess))[:2], weak.axes)
            columns = [weak.integral(flux, (axis,)) for flux, axis in fluxes]
            return misfit(np.stack([*columns, diffusion]), weak.change(u))[0]

        options = {"initial_simplex": [[0, 0], [1, 0], [0, 1]], "maxfev": 100, "xatol": 1e-3}
        self._shape = shape(minimize(missed, [0, 0], method="Nelder-Mead", options=options).x)
        return ((each, 1.5) for each in quotients(*map(weak.coefficient, self._shape)))


def _fluxes(term: Candidate) -> Iterator[Expression]:
    return (flux for row in term.fluxes for flux in row if flux)


def _residual(chosen: list[Chosen]) -> float:
    return max(each.residual for each in chosen)


def _has_a_flux(chosen: list[Chosen]) -> bool:
    return any(term.fluxes and not term.positive for each in chosen for _, term in each.terms)


def _monomials(fields: list[Field], highest: int) -> Fluxes:
    for degree in range(1, highest + 1):
        for factors in combinations_with_replacement(fields, degree):
            yield reduce(mul, factors), 1 + 0.15 * degree
