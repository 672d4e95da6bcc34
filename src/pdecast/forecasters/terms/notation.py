"""Write a fitted equation in the file's names and units, with products multiplied out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product as choices
from math import prod

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.space import Orders, Space
from pdecast.forecasters.terms.term import Derivative, Factor, Potential, Profile, Sine

type Symbol = tuple[int, int, str]
"""Two numbers that place a factor in its product, and the factor's name."""
type Polynomial = list[tuple[float, tuple[Symbol, ...]]]


def in_physical_units(equation: Equation) -> dict[str, dict[str, float]]:
    """For each moving field, the coefficient of each term in its highest time derivative."""
    space, record = equation.space, equation.space.record
    sums: dict[str, dict[str, float]] = {record.names[f]: defaultdict(float) for f in record.moving}
    for (field, term), coefficient in zip(equation.entries, equation.coefficients, strict=True):
        origin = space.origins[field]
        unit = record.scale[origin] / record.grid.interval ** (1 + space.hidden)
        for weight, product in term:
            for number, symbols in _multiply(_expand(space, factor) for factor in product):
                sums[record.names[origin]][_name(symbols)] += unit * coefficient * weight * number
    return {
        name: {term: float(value) for term, value in terms.items() if value}
        for name, terms in sums.items()
    }


def _expand(space: Space, factor: Factor) -> Polynomial:
    record = space.record
    match factor:
        case Derivative(fields, orders):
            # The product rule: each differentiation falls on one of the fields.
            axes = [axis for axis, order in enumerate(orders) for _ in range(order)]
            terms: Polynomial = []
            for owners in choices(range(len(fields)), repeat=len(axes)):
                shares = Counter(zip(owners, axes, strict=True))
                terms += _multiply(
                    _field(space, field, tuple(shares[place, axis] for axis in range(space.rank)))
                    for place, field in enumerate(fields)
                )
            return terms
        case Potential(field, orders):
            name = f"invlap({record.names[field]})_{_subscript(space, orders)}"
            return [(1 / record.scale[field], ((-1, field, name),))]
        case Sine(field):
            return [(1.0, ((0, field, f"sin({record.names[field]})"),))]
        case Profile(axis, "power", exponent):
            return [(1.0, ((-2, axis, space.grid.axes[axis].name),) * int(exponent))]
        case Profile(axis, shape, wavenumber):
            argument = f"{wavenumber:.6g}*{space.grid.axes[axis].name}".removeprefix("1*")
            return [(1.0, ((-2, axis, f"{shape}({argument})"),))]


def _field(space: Space, field: int, orders: Orders) -> Polynomial:
    """A derivative of a scaled field, in terms of the physical one."""
    record, origin, velocity = space.record, space.origins[field], field >= space.observed
    subscript = _subscript(space, orders) + "t" * velocity
    name = record.names[origin] + (f"_{subscript}" if subscript else "")
    unit = record.grid.interval**velocity / record.scale[origin]
    terms: Polynomial = [(unit, ((sum(orders) + velocity, origin, name),))]
    if not subscript and record.shift[origin]:
        terms.append((-unit * record.shift[origin], ()))
    return terms


def _subscript(space: Space, orders: Orders) -> str:
    return "".join(axis.name * order for axis, order in zip(space.grid.axes, orders, strict=True))


def _multiply(polynomials: Iterable[Polynomial]) -> Polynomial:
    return [
        (prod(number for number, _ in picks), tuple(s for _, symbols in picks for s in symbols))
        for picks in choices(*polynomials)
    ]


def _name(symbols: tuple[Symbol, ...]) -> str:
    powers = Counter(name for *_, name in sorted(symbols))
    return "*".join(name if n == 1 else f"{name}^{n}" for name, n in powers.items()) or "1"
