"""An equation in the file's names and units, multiplied out and printed by SymPy."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import floor, log10
from typing import Any, NamedTuple

import sympy
from sympy.core.function import AppliedUndef
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Derivative, Mean, Values
from pdecast.forecasters.terms.frames import Units


class Written(NamedTuple):
    equations: dict[str, dict[str, float]]
    constraints: tuple[str, ...]
    estimated: tuple[str, ...]
    symbols: Mapping[str, sympy.Expr]
    """What each key of `equations`, and each term, stands for."""


def in_physical_units(equation: FittedEquation) -> dict[str, dict[str, float]]:
    """For each moving field, the coefficient of each term in its highest time derivative."""
    return written(equation).equations


def written(equation: FittedEquation) -> Written:
    disc, scaling = equation.discretisation, equation.discretisation.scaling
    values = Symbolic(scaling, disc.origins[disc.observed :])
    rates: dict[int, list[tuple[float, sympy.Expr]]] = {field: [] for field in scaling.moving}
    for (field, summand), weight in equation.summands().items():
        if field >= disc.observed or not disc.hidden:
            origin = disc.origins[field]
            unit = scaling.scale[origin] / disc.grid.interval**disc.time_order
            rates[origin].append((unit * weight, values(summand)))
    equations = {scaling.names[field]: values.named(parts) for field, parts in rates.items()}
    return Written(equations, (), (), values.symbols)


def rounded(value: float, uncertainty: float = 0.0) -> float:
    """To the digits that it has: from one to five."""
    if not value:
        return 0.0
    known = floor(log10(abs(value))) - round(log10(2 * uncertainty)) if uncertainty else 4
    return float(f"{value:.{min(max(known, 0), 4)}e}")


def as_text(terms: Mapping[str, float], uncertainty: Mapping[str, float] | None = None) -> str:
    values = {name: rounded(terms[name], (uncertainty or {}).get(name, 0.0)) for name in terms}
    parts = [f"{value:+.5g} {name}".removesuffix(" 1") for name, value in values.items()]
    first, *rest = parts or ["0"]
    return " ".join([first.removeprefix("+"), *(f"{part[0]} {part[1:]}" for part in rest)])


class invlap(sympy.Function):
    def _eval_derivative(self, symbol: sympy.Symbol) -> None:
        """It is an operator, so the chain rule does not apply."""


class mean(sympy.Function):
    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return sympy.S.Zero


class Symbolic(Values):
    """Expressions as SymPy's, in the physical fields. Numbers are exact, so that units cancel."""

    module, number = sympy, sympy.Rational

    def __init__(self, scaling: Units, hidden: Sequence[int] = ()) -> None:
        """The time derivatives of the fields in `hidden` follow the fields themselves."""
        grid, time = scaling.grid, sympy.Dummy("t")
        coordinates = tuple(sympy.Symbol(axis.name) for axis in grid.axes)
        self.physical = [sympy.Function(name)(*coordinates, time) for name in scaling.names]
        fields = [
            (u - self.number(shift)) / self.number(scale)
            for u, shift, scale in zip(self.physical, scaling.shift, scaling.scale, strict=True)
        ]
        fields += [self.number(float(grid.interval)) * fields[each].diff(time) for each in hidden]
        static = {name: sympy.Function(name)(*coordinates) for name in grid.static}
        static |= {name: sympy.Function(name)(*coordinates, time) for name in grid.given}
        super().__init__(fields, (*coordinates, time), static)
        self.time = time
        self.symbols = dict(zip(scaling.names, self.physical, strict=True))
        """The fields and the terms that were `named`, by their names."""

    def unknown(self, name: str) -> sympy.Expr:
        """A field that is not among the frames, such as a pressure."""
        self.physical.append(sympy.Function(name)(*self.coordinates))
        return self.physical[-1]

    def named(self, parts: Iterable[tuple[float, sympy.Expr]]) -> dict[str, float]:
        """The coefficient of each term in a weighted sum, multiplied out."""
        printer, sums = _Printer(self), defaultdict[str, float](float)
        for weight, part in parts:
            expanded = multiplied_out(part)
            for term in sorted(expanded, key=printer.term_order):
                self.symbols[name := printer.doprint(term)] = term
                sums[name] += weight * float(expanded[term])
        return {term: float(value) for term, value in sums.items() if value}

    def mean(self, node: Mean) -> Any:
        terms = multiplied_out(self(node.argument))
        return sympy.Add(*(n * (term if term == 1 else mean(term)) for term, n in terms.items()))

    def derivative(self, node: Derivative) -> Any:
        return self(node.argument).diff(*(self.coordinates[axis] for axis in node.axes))

    def inverse_laplacian(self, node: Derivative) -> Any:
        terms = multiplied_out(self(node.argument))
        result = sympy.Add(*(number * invlap(term) for term, number in terms.items() if term != 1))
        return result.diff(*(self.coordinates[a] for a in node.axes)) if node.axes else result


def multiplied_out(expression: sympy.Expr) -> dict[sympy.Expr, sympy.Rational]:
    """The coefficient of each term. Denominators are left as they are."""
    aside = {power: sympy.Dummy() for power in expression.atoms(sympy.Pow) if power.exp < 0}
    expanded = sympy.expand(expression.xreplace(aside), power_base=False, power_exp=False)
    back = {dummy: power for power, dummy in aside.items()}
    return expanded.xreplace(back).as_coefficients_dict()


def _as_power(factor: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Its base and exponent. SymPy's own would take exp(-u) for a power of e."""
    return factor.as_base_exp() if factor.is_Pow else (factor, sympy.S.One)


class _Printer(StrPrinter):
    """Writes `sin(2*x)*u^2*u_xx/rho`."""

    def __init__(self, values: Symbolic) -> None:
        super().__init__()
        self.fields = [*values.static.values(), *values.physical]
        self.coordinates = values.coordinates

    def term_order(self, term: sympy.Expr) -> tuple:
        """As the product rule gives them: u^2*u_xx before u*u_x^2, then by falling powers."""
        powers = dict(map(_as_power, sympy.Mul.make_args(term)))
        factors = [self._place(base) for base in powers for _ in range(int(powers[base]))]
        derivatives = sorted((field, -order) for order, field, _ in factors if order > 0)
        return derivatives, [-powers.get(u, 0) for u in self.fields]

    def _place(self, factor: sympy.Expr) -> tuple[int, int, str]:
        """Functions of the coordinates come first, then operators, then rising derivatives."""
        base = _as_power(factor)[0]
        fields = [self.fields.index(u) for u in base.atoms(AppliedUndef)]
        if not fields:
            axes = map(self.coordinates.index, base.free_symbols)
            return -2, min(axes, default=0), self._print(base)
        order = base.derivative_count if base.is_Derivative else 0
        return -1 if base.has(invlap, mean) else order, min(fields), self._print(base)

    def _print_Mul(self, product: sympy.Mul) -> str:
        number, rest = product.as_coeff_Mul()
        bottom = 1 / sympy.Mul(*(f for f in sympy.Mul.make_args(rest) if _as_power(f)[1] < 0))
        top = rest * bottom
        factors = sorted(sympy.Mul.make_args(top), key=self._place)
        names = [self.parenthesize(factor, PRECEDENCE["Mul"]) for factor in factors]
        below = "" if bottom == 1 else "/" + self.parenthesize(bottom, PRECEDENCE["Mul"])
        lead = {1: "", -1: "-"}.get(number, f"{self._print(number)}*")
        return lead + "*".join(names) + below

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        return super()._print_Pow(power).replace("**", "^")

    def _print_Rational(self, number: sympy.Rational) -> str:
        return f"{float(number):.6g}"

    def _print_Dummy(self, time: sympy.Dummy) -> str:
        return time.name

    def _print_AppliedUndef(self, field: sympy.Expr) -> str:
        return field.name

    def _print_Derivative(self, derivative: sympy.Derivative) -> str:
        axes = sorted(derivative.variables, key=self.coordinates.index)
        inner = self._print(derivative.expr)
        inner = f"({inner})" if derivative.expr.is_Mul or derivative.expr.is_Pow else inner
        return f"{inner}_{''.join(axis.name for axis in axes)}"
