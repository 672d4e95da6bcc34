"""A gas's candidate terms. Each is the same along every axis, which coarse frames cannot show."""

from collections.abc import Callable, Iterator
from itertools import combinations, combinations_with_replacement, product

from pdecast.forecasters.terms.expression import ONE, Expression, Field, Static
from pdecast.forecasters.terms.fluids.conservation.gas import Gas
from pdecast.forecasters.terms.fluids.conservation.regression import Candidate, best_exponent
from pdecast.forecasters.terms.library.base import total

type Tensor = Callable[[int, int], Expression | None]

POWERS = (1, 2, 3)
"""Of the density, as a pressure: an isothermal gas has the first, and shallow water the second."""


def pressures(gas: Gas) -> Iterator[Candidate]:
    rho = gas.density
    for s in gas.scalars:
        likely, other = (s, gas.internal(s)) if gas.found.primitive else (gas.internal(s), s)
        yield from (isotropic(gas, likely, 1.0), isotropic(gas, other), isotropic(gas, rho * s))
    for s, r in combinations_with_replacement(gas.scalars, 2):
        yield from (isotropic(gas, s * r, 2.0), isotropic(gas, s * r * gas.per_density, 2.0))
    yield from (isotropic(gas, rho**power) for power in POWERS)
    if not gas.scalars:
        gamma = best_exponent(lambda n: [gas.column(isotropic(gas, rho**n))], gas.pushed, 0.2, 8)
        if min(abs(gamma - power) for power in POWERS) > 0.02:
            yield isotropic(gas, rho**gamma, 1.6)


def isotropic(gas: Gas, pressure: Expression, complexity: float = 1.2) -> Candidate:
    return _stress(gas, lambda a, b: pressure if a == b else None, complexity=complexity)


def viscosities(gas: Gas) -> Iterator[Candidate]:
    """With a constant dynamic viscosity, and with a constant kinematic one."""
    u = gas.velocity
    divergence = total(u[a].d(a) for a in gas.axes)
    strains: list[Tensor] = [lambda a, b: u[a].d(b)]
    if len(u) > 1:
        strains += [
            lambda a, b: u[a].d(b) + u[b].d(a) - (2 / 3 * divergence if a == b else 0),
            lambda a, b: u[a].d(b) + u[b].d(a),
            lambda a, b: divergence if a == b else None,
            lambda a, b: u[a].d(b) if a == b else None,
        ]
    for strain, weight in product(strains, (-ONE, -gas.density)):
        yield _stress(gas, strain, weight, viscous=True)
    yield _stress(gas, lambda a, b: gas.momentum[a].d(b), -1.0, viscous=True)


def forces(gas: Gas) -> Iterator[Candidate]:
    """Drag, rotation, gravity, and static fields as forces or as a bed."""
    rho, m, axes = gas.density, gas.momentum, gas.axes
    pace = (gas.kinetic * gas.per_density + 1e-12) ** 0.5
    static = [Static(name) for name in gas.data.grid.static]
    for potential in static:
        yield Candidate(sources=tuple(rho * potential.d(a) for a in axes), complexity=1)
    if gas.is_hidden:
        return  # Rotation gives a momentum a curl, which is unknown, and would pass for a drag.
    for drag in (m, gas.velocity, [pace * u for u in gas.velocity]):
        yield Candidate(sources=tuple(-each for each in drag), complexity=2, positive=True)
    for a, b in combinations(axes, 2):
        yield Candidate(sources=tuple({a: m[b], b: -m[a]}.get(c) for c in axes), complexity=2)
    written = [each for term in gas.weak.written_by_user() for each in term.sources]
    pushes = [rho, *gas.scalars, *static, *(rho * s for s in static), *written]
    for axis, force in product(axes, pushes):
        yield Candidate(sources=tuple(force if a == axis else None for a in axes), complexity=2)


def currents(gas: Gas) -> Iterator[Candidate]:
    """How advection changes with a uniform momentum along each axis. Its unit is the momentum's."""
    flow = gas.carried(ONE)
    for c in gas.axes:

        def change(a: int, b: int, c: int = c) -> Expression | None:
            parts = [flow[other] for own, other in ((a, b), (b, a)) if own == c]
            return total(parts) if parts else None

        yield _stress(gas, change, complexity=3.0)


def beside_advection(gas: Gas, s: Field) -> Iterator[Candidate]:
    """For a scalar: diffusion and sources."""
    rho = gas.density
    for diffused, weight in product(
        [s, s * gas.per_density, gas.internal(s) * gas.per_density], (-ONE, -rho)
    ):
        flux = tuple(weight * diffused.d(a) for a in gas.axes)
        yield Candidate((flux,), positive=True)
    for source in (rho, *gas.scalars, *gas.momentum):
        yield Candidate(sources=(source,), complexity=2.5)
    yield from gas.weak.written_by_user()
    yield Candidate((tuple(gas.velocity),), complexity=2.5)  # A gauge pressure's missing part.


def _stress(
    gas: Gas,
    tensor: Tensor,
    weight: Expression | float = 1.0,
    complexity: float = 1.5,
    viscous: bool = False,
) -> Candidate:
    rows = ((tensor(a, b) for b in gas.axes) for a in gas.axes)
    fluxes = tuple(tuple(each and weight * each for each in row) for row in rows)
    return Candidate(fluxes, complexity=complexity, positive=viscous)
