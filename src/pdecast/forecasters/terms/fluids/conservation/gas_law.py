"""Fit a gas's stress and forces, and then how each of its scalars is conserved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pdecast.forecasters.terms.expression import Expression, Field
from pdecast.forecasters.terms.fluids.conservation import library
from pdecast.forecasters.terms.fluids.conservation.formulas import Balance
from pdecast.forecasters.terms.fluids.conservation.gas import Gas
from pdecast.forecasters.terms.fluids.conservation.law import ConservationLaw
from pdecast.forecasters.terms.fluids.conservation.regression import ZERO, Candidate, Chosen, Rows

LAWLESS = 0.1
"""A scalar has no law if this much of its change is missed, and far more than of the momentum's."""


class Role(NamedTuple):
    """How a scalar is conserved."""

    per_mass: bool
    """Whether it is conserved times the density, as a temperature is."""
    kinetic: float = 0.0
    """The multiple of the kinetic energy that must be added to it, as to a pressure."""
    total: bool = False
    """Whether it holds the kinetic energy already."""


def momentum_terms(
    gas: Gas,
    pressures: Sequence[Candidate] = (),
    more: Sequence[Candidate] = (),
    without: Sequence[Candidate] = (),
    carried: bool = True,
) -> Chosen:
    """With these `pressures` alone, or else with any, and `without` some viscosities.

    Unless it is `carried`, the momentum has no advection.
    """
    change = gas.of_momentum(lambda axis, axes: gas.weak.change(gas.momentum[axis], axes))
    terms = [
        *(pressures or library.pressures(gas)),
        *(term for term in library.viscosities(gas) if term not in without),
        *library.forces(gas),
        *more,
    ]
    return gas.weak.choose(
        terms, [gas.column(term) for term in terms], gas.pushed if carried else change, change
    )


class GasLaw:
    """Built up one conserved field at a time: the density, the momentum, and then the scalars."""

    def __init__(self, gas: Gas, momentum: Chosen) -> None:
        self.gas, self.weak, self.residual = gas, gas.weak, momentum.residual
        """The largest share of any field's change that is missed in weak form."""
        self.momentum, self.lawless = momentum, list[int]()
        rho, rank = gas.density, len(gas.axes)
        first = len(self.weak.coefficients)
        self._conserved, self._positive = list[Expression](), [rho + 1e-12 if gas.is_dry else rho]
        self._fluxes, self._sources = list[tuple[Expression, ...]](), list[Expression]()

        self._fields = {rho: self._add(rho, [ZERO] * rank, ZERO)}
        stress, force = self.weak.added_up(momentum, rank)
        q = [self._add(*each) for each in zip(gas.momentum, stress, force, strict=True)]
        for field, m in zip(gas.found.vector, q, strict=True):
            self._fields[Field(field)] = self._per_mass(m) if gas.found.primitive else m
        self._work = [gas.dotted([row[b] for row in stress]) for b in gas.axes]
        self._power = gas.dotted(force)
        for scalar in gas.scalars:
            self._add_scalar(scalar)
        self.law = self._law()
        del self.weak.coefficients[first:]  # The gas may serve a rival law.

    def _add(self, density: Expression, flux: list[Expression], source: Expression) -> Expression:
        """Beside advection. The result stands for the new field among the conserved ones."""
        self._conserved.append(density)
        self._fluxes.append(
            tuple(a + b for a, b in zip(self.gas.carried(density), flux, strict=True))
        )
        self._sources.append(source)
        return Field(len(self._conserved) - 1)

    def _per_mass(self, conserved: Expression) -> Expression:
        return conserved * self.gas.per_density.substituted(self._fields)

    def _add_scalar(self, s: Field) -> None:
        gas = self.gas
        role, chosen = min(
            self._roles(s), key=lambda each: each[1].residual * 1.15 ** len(each[1].terms)
        )
        if chosen.residual > max(LAWLESS, 3 * self.momentum.residual):
            self.lawless.append(s.index)
        self.residual = max(self.residual, chosen.residual)
        (flux,), (source,) = self.weak.added_up(chosen)
        own, added = gas.density * s if role.per_mass else s, ZERO
        if role.total or role.kinetic:
            share = gas.share(s) if role.total else self.weak.coefficient(role.kinetic)
            flux = [each + share * work for each, work in zip(flux, self._work, strict=True)]
            source += share * self._power
            self._positive.append(gas.internal(s) if role.total else own)
            added = ZERO if role.total else share * gas.kinetic
        rest = self._add(own + added, flux, source) - added.substituted(self._fields)
        self._fields[s] = self._per_mass(rest) if role.per_mass else rest

    def _roles(self, s: Field) -> Iterator[tuple[Role, Chosen]]:
        gas, weak = self.gas, self.weak
        terms, heat = list(library.beside_advection(gas, s)), Candidate(complexity=1, positive=True)
        columns, change = [weak.column(term) for term in terms], weak.change(s)
        worked: Rows = weak.outflow(self._work) - weak.integral(self._power)
        target = gas.unbalanced(s) + gas.share(s) * worked
        yield Role(per_mass=False, total=True), weak.choose(terms, columns, target, change)

        # What the kinetic energy loses, the internal energy gains.
        heating = -gas.unbalanced(gas.kinetic) - worked
        # Without its mean, a field times the density owes nothing to continuity's own error.
        for per_mass, density in [(False, s), (True, gas.density * (s - weak.cells(s).mean()))]:
            target = gas.unbalanced(density)
            yield Role(per_mass), weak.choose(terms, columns, target, change)
            found, residual = weak.choose([heat, *terms], [heating, *columns], target, change)
            if found and found[0][1] is heat:
                yield Role(per_mass, kinetic=found[0][0]), Chosen(found[1:], 1.1 * residual)

    def _law(self) -> ConservationLaw:
        gas, weak = self.gas, self.weak
        fields = self._fields | {f: e.substituted(self._fields) for f, e in gas.diagnostics.items()}
        balance = Balance(
            tuple(self._conserved),
            tuple(fields[Field(index)] for index in range(len(fields))),
            tuple(self._fluxes),
            tuple(self._sources),
            tuple(each for each in self._positive if weak.cells(each).min() > 0),
            tuple(s for s in gas.scalars if weak.cells(s).min() >= 0 and s not in self._positive),
        )
        return weak.law(balance, momentum=tuple(1 + axis for axis in gas.axes))
