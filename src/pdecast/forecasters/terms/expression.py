"""Terms as expressions that nest, such as `(m**2 / rho).d(0)` for (m²/ρ)_x.

NumPy evaluates them on a grid, in `evaluator.py`. SymPy differentiates them for the Jacobian, and
in `notation.py` multiplies them out and prints them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property, reduce
from operator import add, mul
from typing import Any

import numpy as np
import sympy

from pdecast.forecasters.terms.discretisation.base import (
    Axes,
    FieldArray,
)

type Summands = tuple[tuple[float, Expression], ...]
type Linearisation = Iterator[tuple[FieldArray | float, int, Axes]]
"""Triples (a, field, axes): a change δ in the field adds a ∂δ, differentiated along the axes."""

FUNCTIONS = ("power", "sin", "cos", "exp", "log", "tanh")


class Expression(ABC):
    """Subclasses are frozen dataclasses. Build them with `+ - * / **` and `d`."""

    @abstractmethod
    def evaluate(self, values: Values) -> Any: ...

    def linearise(self, values: Values) -> Linearisation:
        """The Jacobian, by the chain rule through the parts that are not pointwise."""
        leaves = _Leaves()
        slopes = _gradient(leaves(self), tuple(leaves.symbols.values()))(
            *map(values, leaves.symbols)
        )
        for leaf, slope in zip(leaves.symbols, slopes, strict=True):
            if isinstance(leaf, Field | Derivative):
                yield from ((slope * a, field, axes) for a, field, axes in leaf.linearise(values))

    def children(self) -> tuple[Expression, ...]:
        return ()

    def summands(self) -> Summands:
        return ((1.0, self),)

    def d(self, *axes: int) -> Expression:
        """The derivative along each of `axes` in turn: `u.d(0, 0)` is u_xx."""
        return Derivative(self, tuple(sorted(axes))) if axes else self

    def substituted(self, replacements: Mapping[Any, Expression]) -> Expression:
        def within(part: Any) -> Any:
            if isinstance(part, tuple):
                return tuple(map(within, part))
            return part.substituted(replacements) if isinstance(part, Expression) else part

        if self in replacements:
            return replacements[self]
        return type(self)(*(within(getattr(self, each.name)) for each in fields(self)))  # type: ignore[arg-type]

    @cached_property
    def nodes(self) -> list[Expression]:
        """All the expressions within this one."""
        return [node for child in self.children() for node in (child, *child.nodes)]

    @cached_property
    def key(self) -> str | None:
        """What its value is kept under. Products are many, and each belongs to one term."""
        many = any(isinstance(node, Product) for node in (self, *self.children()))
        return None if many or isinstance(self, Sum) else repr(self)

    def __add__(self, other: Expression | float) -> Expression:
        if isinstance(other, Expression):
            return Sum(self.summands() + other.summands())
        return self + other * ONE if other else self

    def __mul__(self, other: Expression | float) -> Expression:
        if not isinstance(other, Expression):
            scaled = tuple((float(other * weight), part) for weight, part in self.summands())
            return self if other == 1 else Sum(scaled)
        left, right = (x.factors if isinstance(x, Product) else (x,) for x in (self, other))
        return Product(left + right)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __sub__(self, other: Expression | float) -> Expression:
        return self + -other

    def __rsub__(self, other: float) -> Expression:
        return -self + other

    def __rtruediv__(self, other: float) -> Expression:
        return self**-1 * other

    def __truediv__(self, other: Expression | float) -> Expression:
        return self * other**-1

    def __pow__(self, exponent: float) -> Expression:
        if isinstance(exponent, int) and exponent > 0:
            return reduce(mul, [self] * exponent)
        return Function("power", self, exponent)


@dataclass(frozen=True)
class Field(Expression):
    """One of the state's fields, scaled to size one."""

    index: int

    def evaluate(self, values: Values) -> Any:
        return values.fields[self.index]

    def linearise(self, values: Values) -> Linearisation:
        yield 1.0, self.index, ()


@dataclass(frozen=True)
class Coordinate(Expression):
    axis: int

    def evaluate(self, values: Values) -> Any:
        return values.coordinates[self.axis]


@dataclass(frozen=True)
class Time(Expression):
    """Since the last frame fitted, in the data's units."""

    def evaluate(self, values: Values) -> Any:
        return values.time


@dataclass(frozen=True)
class Static(Expression):
    """One of the grid's static fields, in its own units."""

    name: str

    def evaluate(self, values: Values) -> Any:
        return values.static[self.name]


@dataclass(frozen=True)
class Given(Expression):
    """One of the grid's given fields, in its own units."""

    name: str

    def evaluate(self, values: Values) -> Any:
        return values.given(self.name)


@dataclass(frozen=True)
class Sum(Expression):
    """Weighted parts that share one coefficient, such as those of a Laplacian."""

    parts: Summands

    def children(self) -> tuple[Expression, ...]:
        return tuple(part for _, part in self.parts)

    def summands(self) -> Summands:
        return self.parts

    def evaluate(self, values: Values) -> Any:
        return reduce(add, (values.number(weight) * values(part) for weight, part in self.parts))


@dataclass(frozen=True)
class Product(Expression):
    factors: tuple[Expression, ...]

    def children(self) -> tuple[Expression, ...]:
        return self.factors

    def evaluate(self, values: Values) -> Any:
        return reduce(mul, map(values, self.factors)) if self.factors else values.number(1)


ONE = Product(())


@dataclass(frozen=True)
class Function(Expression):
    """One of `FUNCTIONS`, applied in each cell. Only "power" uses the exponent."""

    name: str
    argument: Expression
    exponent: float = 1

    def __post_init__(self) -> None:
        if self.name not in FUNCTIONS:
            raise ValueError(f"the function {self.name!r} is not one of {', '.join(FUNCTIONS)}")

    def children(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def evaluate(self, values: Values) -> Any:
        if self.name == "power":
            # As a fraction, any exponent but a root's would make SymPy factorise the units.
            exponent = self.exponent if self.exponent % 0.5 else values.number(self.exponent)
            return values(self.argument) ** exponent
        return getattr(values.module, self.name)(values(self.argument))


@dataclass(frozen=True)
class Mean(Expression):
    """Over space."""

    argument: Expression

    def children(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def evaluate(self, values: Values) -> Any:
        return values.mean(self)


@dataclass(frozen=True)
class Derivative(Expression):
    argument: Expression
    axes: Axes = ()

    def children(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def d(self, *axes: int) -> Expression:
        return replace(self, axes=tuple(sorted(self.axes + axes)))

    def evaluate(self, values: Values) -> Any:
        return values.derivative(self)

    def linearise(self, values: Values) -> Linearisation:
        return ((a, field, axes + self.axes) for a, field, axes in self.argument.linearise(values))

    @cached_property
    def inputs(self) -> list[Field | Static | Given]:
        """The argument's fields of any kind, if it is a function of their values alone."""
        leaves = [node for node in self.nodes if not isinstance(node, Sum | Product | Function)]
        inputs = [leaf for leaf in leaves if isinstance(leaf, Field | Static | Given)]
        return list(dict.fromkeys(inputs)) if len(inputs) == len(leaves) else []


class InverseLaplacian(Derivative):
    """∇⁻² on a periodic grid, or its derivative: for stream functions and the Leray projection."""

    def evaluate(self, values: Values) -> Any:
        return values.inverse_laplacian(self)

    def linearise(self, values: Values) -> Linearisation:
        """It is never stiff, so it is left out."""
        return iter(())


def complexity(term: Expression) -> float:
    """The factor on a term's sparsity penalty, from 1 up. Rare terms cost more."""
    degree, order, rare = 0, 0, False
    nodes = [term]
    while nodes:
        node = nodes.pop()
        if isinstance(node, Field | Static | Given):
            degree += 1
        elif type(node) in (Sum, Product, Derivative):
            order += len(node.axes) if isinstance(node, Derivative) else 0
            nodes += node.children()[:1] if isinstance(node, Sum) else node.children()
        else:
            rare = True
    rare |= degree > 3 or order > 4 or (degree > 1 and order > 1)
    return 1 + 0.2 * degree + 0.1 * order + (1 if rare else 0)


class Values:
    """Expressions' values on one state. A factor that several of them share is computed once.

    This is enough for pointwise expressions. A subclass says how to differentiate.
    """

    module: Any = np
    number: Any = float
    time: Any = 0.0

    def __init__(self, fields: Any, coordinates: Any = (), static: Any = None) -> None:
        self.fields, self.coordinates, self.static = fields, coordinates, static
        self._known: dict[str, Any] = {}

    def __call__(self, expression: Expression) -> Any:
        if (key := expression.key) is None:
            return expression.evaluate(self)
        if key not in self._known:
            self._known[key] = expression.evaluate(self)
        return self._known[key]

    def cells(self, expression: Expression) -> FieldArray:
        """With the shape of a field, even if the expression is constant."""
        return np.broadcast_to(self(expression), self.fields[0].shape)

    def given(self, name: str) -> Any:
        """At a single time, a given field is as good as a static one."""
        return self.static[name]

    def mean(self, node: Mean) -> Any:
        raise NotImplementedError

    def derivative(self, node: Derivative) -> Any:
        raise NotImplementedError

    def inverse_laplacian(self, node: Derivative) -> Any:
        raise NotImplementedError


class _Leaves(Values):
    """A pointwise expression as SymPy's, with a symbol for each of its other parts."""

    module, number = sympy, sympy.Rational

    def __init__(self) -> None:
        self.symbols: dict[Expression, sympy.Symbol] = {}

    def __call__(self, node: Expression) -> Any:
        # The slope of a sine is bounded, so it counts as a constant.
        is_wave = isinstance(node, Function) and node.name in ("sin", "cos")
        if isinstance(node, Sum | Product | Function) and not is_wave:
            return node.evaluate(self)
        return self.symbols.setdefault(node, sympy.Symbol(f"s{len(self.symbols)}"))


@cache
def _gradient(formula: sympy.Expr, symbols: tuple[sympy.Symbol, ...]) -> Callable[..., list[Any]]:
    """Most terms share one of a few formulas, such as s0*s1."""
    return sympy.lambdify(symbols, [formula.diff(each) for each in symbols], [np])


def is_pointwise(term: Expression) -> bool:
    """Whether it is a function of the state and the place in each cell, the same in any scheme."""
    return all(
        isinstance(node, Field | Coordinate | Sum | Product | Function)
        for node in (term, *term.nodes)
    )


def split(term: Expression) -> tuple[Expression, Axes]:
    """What is differentiated, and along which axes."""
    return (term.argument, term.axes) if type(term) is Derivative else (term, ())
