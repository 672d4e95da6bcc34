"""A window's true equations, as text. The same text is simulated, and judges what was found."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from pdecast.experiments.equations.solvers import Box, FieldValues, Reference

type Formula = Callable[[Mapping[sympy.Expr, FieldValues]], Any]

COEFFICIENT_TOLERANCE = 0.1
VARIABLES = X, Y, T = sympy.symbols("x y t")


class Operator(sympy.Function):
    """It acts on a whole field, so the chain rule does not apply."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> None: ...


class invlap(Operator):
    @staticmethod
    def symbol(box: Box) -> FieldValues:
        return -1 / np.where(box.k2 > 0, box.k2, np.inf)


class smoothed(Operator):
    """(1 − ∇²)⁻¹"""

    @staticmethod
    def symbol(box: Box) -> FieldValues:
        return 1 / (1 + box.k2)


class halflap(Operator):
    """(−∇²)^½"""

    @staticmethod
    def symbol(box: Box) -> FieldValues:
        return np.sqrt(box.k2)


class Law:
    """Equations in the notation of `explain`, such as "h_t = -m_x; m_t = -(m^2/h + h^2)_x"."""

    def __init__(self, text: str) -> None:
        sides = [equation.split("=") for equation in text.split(";")]
        self.texts = {left.strip().rpartition("_")[0]: right for left, right in sides}
        self.time_order = len(sides[0][0].strip().rpartition("_")[2])

    @cached_property
    def rates(self) -> dict[sympy.Expr, sympy.Expr]:
        return {_parsed(name): _parsed(text).expand() for name, text in self.texts.items()}

    def agrees_with(self, equations: Mapping[str, Mapping[str, float]], time_order: int) -> bool:
        """Whether these have the true terms and no others, with nearly the true coefficients."""
        if time_order != self.time_order or len(equations) != len(self.rates):
            return False
        for quantity, terms in equations.items():
            # A conservation law may be written for a function of the fields.
            true = sum(_parsed(quantity).diff(u) * rate for u, rate in self.rates.items())
            found = sum(value * _parsed(term) for term, value in terms.items())
            true, found = (sympy.expand(each).as_coefficients_dict() for each in (true, found))
            if true.keys() != found.keys() or any(
                abs(found[term] - value) > COEFFICIENT_TOLERANCE * abs(value)
                for term, value in true.items()
            ):
                return False
        return True

    def solve(self, box: Box, start: list[FieldValues], **timing: Any) -> Reference:
        """With second time derivatives, `start` goes on with the first ones."""
        rates = self.rates
        if self.time_order == 2:
            rates = {u: u.diff(T) for u in rates} | {u.diff(T): rate for u, rate in rates.items()}
        linear, rest = zip(*(_split(rate, u, box) for u, rate in rates.items()), strict=True)
        formulas = [formula(each, box) for each in rest]

        def remaining_rates(*state: FieldValues) -> list[FieldValues]:
            known = dict(zip(rates, state, strict=True))
            return [each(known) for each in formulas]

        names = [*self.texts, *(f"_{name}" for name in self.texts)][: len(rates)]
        return box.solve(dict(zip(names, start, strict=True)), linear, remaining_rates, **timing)


def formula(expression: sympy.Expr, box: Box) -> Formula:
    """The expression as a function of the fields' values on the box."""
    if expression.is_number:
        number = float(expression)
        return lambda known: number
    if expression in (X, Y):
        return lambda known: box.x[VARIABLES.index(expression)]
    if expression.func.__name__ in _FUNCTIONS:
        function = _FUNCTIONS[expression.func.__name__]
        parts = [formula(each, box) for each in expression.args]
        return lambda known: function(*(part(known) for part in parts))
    if (symbol := _symbol(expression, box)) is None:
        return lambda known: known[expression]
    inner = formula(expression.args[0], box)
    return lambda known: box.apply(symbol, inner(known))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: math.prod(factors),
    "Pow": np.power,
    **{name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sinh", "tanh")},
}


def _symbol(expression: sympy.Expr, box: Box) -> FieldValues | None:
    """What multiplies the Fourier modes of its argument, if it is an operator in space."""
    if isinstance(expression, invlap | smoothed | halflap):
        return expression.symbol(box)
    if expression.is_Derivative and T not in expression.variables:
        return np.prod([1j * box.k[VARIABLES.index(x)] for x in expression.variables], axis=0)
    return None


def _split(rate: sympy.Expr, u: sympy.Expr, box: Box) -> tuple[Any, sympy.Expr]:
    """The symbol of the terms that are linear in `u` alone, and the other terms."""
    linear, rest = 0, sympy.S.Zero
    for term, number in rate.as_coefficients_dict().items():
        if term.args[:1] == (u,) and (symbol := _symbol(term, box)) is not None:
            linear += float(number) * symbol
        else:
            rest += number * term
    return linear, rest


def _parsed(text: str) -> sympy.Expr:
    """Every name that is not called, and is no coordinate, is a field."""
    text = re.sub(r"_([xyt]+)\b", lambda found: f".diff({','.join(found[1])})", text)
    text = re.sub(r"(?<=\d) (?=[A-Za-z(])", "*", text)
    names = set(re.findall(r"\b[A-Za-z]\w*\b(?!\()", text)) - {"x", "y", "t"}
    known = {name: sympy.Function(name)(*VARIABLES) for name in names}
    known |= {each.__name__: each for each in Operator.__subclasses__()}
    return sympy.sympify(text, known)
