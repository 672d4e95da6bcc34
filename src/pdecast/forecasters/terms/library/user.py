"""Terms that a user writes as text, in the notation that `explain` prints.

Python's parser makes a syntax tree of each, from which an `Expression` is built node by node.
Nothing is ever evaluated as code.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import (
    FUNCTIONS,
    ONE,
    Coordinate,
    Derivative,
    Expression,
    Field,
    Function,
    Given,
    InverseLaplacian,
    Mean,
    Product,
    Static,
)
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.library.base import Library, Variables, total
from pdecast.trajectories.grid import Grid

type Value = Expression | float

MOST_TERMS, MOST_CHARACTERS, MOST_DEPTH, MOST_DEGREE, MOST_ORDER = 50, 200, 24, 10, 6
ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
CALLS: dict[str, Callable[[Expression], Expression]] = {
    **{name: partial(Function, name) for name in FUNCTIONS if name != "power"},
    "sqrt": lambda u: u**0.5,
    "abs": lambda u: Function("power", u, 2) ** 0.5,
    "invlap": InverseLaplacian,
    "mean": Mean,
}
_UNKNOWN = Field(-1)
"""A field's rate, in a fit whose state holds none."""


class UserTerms(Library):
    """Terms such as "u_x/x, sin(x)*u", in the names and units of `grid`."""

    # Tried later, they would lose to a long series that is merely good enough.
    stage = "first"

    def __init__(self, texts: str | Sequence[str], grid: Grid) -> None:
        """Mistakes are refused here, before any fit."""
        joined = texts if isinstance(texts, str) else ",".join(texts)
        self.texts = [text.strip() for text in re.split(r",(?![^()]*\))", joined) if text.strip()]
        if len(self.texts) > MOST_TERMS:
            raise PdecastError(f"--terms takes up to {MOST_TERMS} terms, not {len(self.texts)}")
        self._grid, fields = grid, {name: Field(index) for index, name in enumerate(grid.fields)}
        for text in self.texts:
            parse(text, grid, _rates(fields) | fields)

    def terms(self, of: Variables) -> Iterator[Expression]:
        data, disc = of.data, of.discretisation
        fields = _physical(data)
        rates = _rates(fields)
        for u in of.state[disc.observed :]:
            origin = disc.origins[u.index]
            rates[f"{data.names[origin]}_t"] = float(data.scale[origin] / data.grid.interval) * u
        for text in self.texts:
            term = parse(text, data.grid, rates | fields)
            if _UNKNOWN not in (term, *term.nodes):
                _check_finite(text, term, of)
                yield term

    def of_fields(self, units: Units) -> list[Expression]:
        """Those that hold no time derivative. A field that the units lack may be static there."""
        fields = _physical(units) | {name: Static(name) for name in units.grid.static}
        terms = (parse(text, self._grid, _rates(fields) | fields) for text in self.texts)
        return [term for term in terms if _UNKNOWN not in (term, *term.nodes)]


def _physical(units: Units) -> dict[str, Expression]:
    """A field that is the same everywhere is not in the state. A coefficient takes its value."""
    return dict.fromkeys(units.grid.fields, ONE) | {
        name: float(units.scale[index]) * Field(index) + float(units.shift[index])
        for index, name in enumerate(units.names)
    }


def _rates(fields: Iterable[str]) -> dict[str, Expression]:
    return {f"{name}_t": _UNKNOWN for name in fields}


def _check_finite(text: str, term: Expression, of: Variables) -> None:
    data = of.data
    if any(isinstance(node, Field) and node not in of.fields for node in (term, *term.nodes)):
        return
    times = np.arange(1.0 - len(data.values), 1)
    with np.errstate(all="ignore"):
        values = Evaluator(of.discretisation, data.values, times).cells(term)
    if len(cells := np.argwhere(~np.isfinite(values))):
        pairs = zip(data.grid.axes, cells[0, 1:], strict=True)
        place = ", ".join(f"{axis.name} = {axis.points[cell]:g}" for axis, cell in pairs)
        raise PdecastError(f"the term {text!r} is not finite at {place}")


def parse(text: str, grid: Grid, fields: Mapping[str, Expression]) -> Expression:
    """`fields` says what the names of the state's fields stand for."""
    if len(text) > MOST_CHARACTERS:
        raise PdecastError(f"the term {text[:20]!r}... has over {MOST_CHARACTERS} characters")
    try:
        return _checked(_as_expression(_Parser(grid, fields)(text)))
    except SyntaxError:
        cause = "it is no formula; check its brackets, and write products with *"
    except ArithmeticError:
        cause = "it divides by zero, or holds a number that is not finite"
    except ValueError as error:
        cause = str(error)
    raise PdecastError(f"cannot read the term {text!r}: {cause}")


class _Parser:
    def __init__(self, grid: Grid, fields: Mapping[str, Expression]) -> None:
        self.grid, self.axes = grid, {axis.name: index for index, axis in enumerate(grid.axes)}
        self.names: dict[str, Value] = {
            "pi": math.pi,
            **{name: Coordinate(index) for name, index in self.axes.items()},
            **fields,
            **{name: Static(name) for name in grid.static},
            **{name: Given(name) for name in grid.given},
        }
        self.words: dict[str, str] = {}

    def __call__(self, text: str) -> Value:
        """Each word gets a plain alias first, since a field may be called `lambda` or `u-wind`."""

        def aliased(match: re.Match[str]) -> str:
            if match["number"]:
                return f" {float(match['number'])!r} "
            alias = f"word{len(self.words)}"
            self.words[alias] = match["word"]
            return f").{alias} " if match["bracket"] else f" {alias} "

        number = r"(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)"
        word = rf"(?P<bracket>\)(?=_))?(?P<word>({_any_of(self.names)})(_\w+)?(?!\w)|[^\W\d]\w*)"
        code = re.sub(f"{word}|{number}", aliased, " ".join(text.split())).replace("^", "**")
        if stray := re.search(r"[^\w .,()*/+-]", code):
            raise ValueError(f"{stray[0]!r} has no place in a formula")
        return self._value(ast.parse(code.strip(), mode="eval").body, depth=0)

    def _value(self, node: ast.expr, depth: int) -> Value:
        if depth > MOST_DEPTH:
            raise ValueError(f"it nests more than {MOST_DEPTH} operations")
        value = partial(self._value, depth=depth + 1)
        match node:
            case ast.Constant(float(number)):
                return number
            case ast.Name(alias) if alias in self.words:
                return self._named(self.words[alias])
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -value(operand) if isinstance(sign, ast.USub) else value(operand)
            case ast.BinOp(left, ast.Pow(), right):
                return _power(value(left), value(right))
            case ast.BinOp(left, operation, right) if type(operation) in ARITHMETIC:
                return ARITHMETIC[type(operation)](value(left), value(right))
            case ast.Attribute(operand, alias) if self.words.get(alias, "").startswith("_"):
                return self._derivative(value(operand), self.words[alias])
            case ast.Call(ast.Name(alias), arguments, []) if alias in self.words:
                return self._called(self.words[alias], list(map(value, arguments)))
        raise SyntaxError

    def _named(self, word: str) -> Value:
        """The longest name wins, so `u_x` is a component if the file has one."""
        if word in self.names:
            return self.names[word]
        if match := re.fullmatch(rf"({_any_of(self.names)})(_\w+)", word):
            return self._derivative(self.names[match[1]], match[2])
        known = (name for name, value in self.names.items() if value is not _UNKNOWN)
        raise ValueError(f"{word} is not one of {', '.join(known)}")

    def _derivative(self, value: Value, suffix: str) -> Value:
        names = re.findall(f"{_any_of(self.axes)}|[^_]", suffix)
        if not names or set(names) - set(self.axes):
            raise ValueError(f"{suffix} is no derivative along {' or '.join(self.axes)}")
        axes = [self.axes[name] for name in names]
        if short := set(axes) - set(long_axes(self.grid)):
            raise ValueError(f"{self.grid.axes[min(short)].name} is too short for derivatives")
        # Summand by summand, so that a field's shift drops out exactly.
        summands = () if isinstance(value, float) else value.summands()
        parts = [weight * part.d(*axes) for weight, part in summands if part != ONE]
        return total(parts) if parts else 0.0

    def _called(self, name: str, arguments: list[Value]) -> Value:
        if name not in CALLS:
            raise ValueError(f"{name} is not one of the functions {', '.join(CALLS)}")
        if len(arguments) != 1:
            raise ValueError(f"{name} takes one argument")
        if name == "invlap" and not all(self.grid.periodic):
            raise ValueError("invlap needs a periodic grid")
        return CALLS[name](_as_expression(arguments[0]))


def _as_expression(value: Value) -> Expression:
    return ONE * value if isinstance(value, float) else value


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


def _power(base: Value, exponent: Value) -> Value:
    if not isinstance(exponent, float):
        raise ValueError("an exponent must be a number; write a^u as exp(log(a)*u)")
    if isinstance(base, float):
        if base < 0 and not exponent.is_integer():
            raise ValueError("it takes the root of a negative number")
        return base**exponent
    if not abs(exponent) <= MOST_DEGREE:
        raise ValueError(f"an exponent must lie between -{MOST_DEGREE} and {MOST_DEGREE}")
    # Checked at once, since a power of a power would multiply out to very many factors.
    return _checked(base ** (int(exponent) if exponent.is_integer() else exponent))


def _checked(term: Expression) -> Expression:
    if not all(math.isfinite(w) for node in (term, *term.nodes) for w, _ in node.summands()):
        raise OverflowError
    if _degree(term) > MOST_DEGREE:
        raise ValueError(f"it has more than {MOST_DEGREE} factors, counting powers")
    if _order(term) > MOST_ORDER:
        raise ValueError(f"it has a derivative of an order above {MOST_ORDER}")
    return term


def _degree(term: Expression) -> float:
    degrees = list(map(_degree, term.children())) or [1]
    if isinstance(term, Function):
        return degrees[0] * max(abs(term.exponent), 1)
    return sum(degrees) if isinstance(term, Product) else max(degrees)


def _order(term: Expression) -> int:
    own = len(term.axes) if isinstance(term, Derivative) else 0
    return own + max(map(_order, term.children()), default=0)
