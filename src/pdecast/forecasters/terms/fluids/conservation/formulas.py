"""A law's expressions as NumPy functions of the conserved fields, written by SymPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from pdecast.forecasters.terms.expression import Derivative, Expression, Values

type Formula = Callable[..., list[Any]]
"""From the coefficients and some lists of values to one list."""


@dataclass(frozen=True)
class Coefficient(Expression):
    """One of a law's coefficients. It may stand in several places, as a pressure's does."""

    index: int

    def evaluate(self, values: Values) -> Any:
        return values.coefficients[self.index]  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Balance:
    """q_t + ∇·flux = source for each conserved q. All but `fields` are of the frame's fields."""

    conserved: tuple[Expression, ...]
    fields: tuple[Expression, ...]
    """The frame's fields, of the conserved ones."""
    fluxes: tuple[tuple[Expression, ...], ...]
    """For each conserved field, along each axis. Those with a derivative are viscous."""
    sources: tuple[Expression, ...]
    positive: tuple[Expression, ...] = ()
    """Without these above zero the law has no meaning."""
    bounded: tuple[Expression, ...] = ()
    """These should stay above zero, and do wherever a scheme of first order keeps them there."""

    @property
    def terms(self) -> float:
        """How many it has, with those of a flux counted once for all axes."""
        fluxes = sum(len(flux.summands()) for row in self.fluxes for flux in row)
        return fluxes / len(self.fluxes[0]) + sum(len(each.summands()) for each in self.sources)


class Formulas(Values):
    """Those that vary in space take the static fields, and after them the coordinates."""

    module = sympy

    def __init__(self, balance: Balance, coefficients: int, static: tuple[str, ...]) -> None:
        rank = len(balance.fluxes[0])
        counts = len(balance.conserved), len(balance.fields), coefficients, len(static) + rank
        q, w, self.coefficients, s = (
            sympy.symbols(f"{x}:{n}") for x, n in zip("qwcs", counts, strict=True)
        )
        self._space = s[len(static) :], dict(zip(static, s, strict=False))
        self._slopes: dict[tuple[sympy.Expr, int], sympy.Symbol] = {}

        fields = self._all(q, balance.fields)
        self.to_conserved = self._formula(self._all(w, balance.conserved), w)
        self.to_fields = self._formula(fields, q)
        self.positive = self._formula(self._all(fields, balance.positive + balance.bounded), q)

        fluxes = [
            sympy.Matrix(self._all(fields, each)) for each in zip(*balance.fluxes, strict=True)
        ]
        sources, slopes = self._all(fields, balance.sources), list(self._slopes.values())
        inviscid = [flux.xreplace(dict.fromkeys(slopes, sympy.S.Zero)) for flux in fluxes]
        self.fluxes = [self._formula(list(flux), q) for flux in inviscid]
        self.speeds = [self._formula(_speeds(flux.jacobian(q)), q) for flux in inviscid]
        self.sources, self.has_sources = self._formula(sources, q, slopes, s), any(sources)

        arguments = list(dict.fromkeys(argument for argument, _ in self._slopes))
        self.sloped = self._formula(arguments, q, s)
        """What is differentiated in viscous fluxes and sources."""
        self.slopes = [(arguments.index(argument), axis) for argument, axis in self._slopes]
        """Which of those, and along which axis."""
        self.viscous = [
            self._formula(list(flux.jacobian(slopes) * sympy.Matrix(slopes)), q, slopes)
            for flux in (fluxes if fluxes != inviscid else ())
        ]

    @staticmethod
    def number(value: float) -> sympy.Number:
        return sympy.Integer(int(value)) if value % 1 == 0 else sympy.Float(value, 17)

    def derivative(self, node: Derivative) -> Any:
        (axis,) = node.axes
        return self._slopes.setdefault(
            (self(node.argument), axis), sympy.Symbol(f"d{len(self._slopes)}")
        )

    def _all(self, fields: Any, expressions: Sequence[Expression]) -> list[Any]:
        super().__init__(fields, *self._space)
        return [self(each) for each in expressions]

    def _formula(self, outputs: list[Any], *inputs: Sequence[sympy.Symbol]) -> Formula:
        return sympy.lambdify(
            [self.coefficients, *inputs], outputs, [np], cse=True, docstring_limit=0
        )


def _speeds(jacobian: sympy.Matrix) -> list[sympy.Expr]:
    """The slowest and the fastest wave, from two traces of the Jacobian.

    This is exact for a pair of waves about a common speed, as sound is in a gas.
    """
    count = jacobian.rows
    mean = jacobian.trace() / count
    centred = jacobian - mean * sympy.eye(count)
    square = sum(centred[i, j] * centred[j, i] for i in range(count) for j in range(count))
    spread = sympy.sqrt(sympy.Abs(square / 2, evaluate=False), evaluate=False) if count > 1 else 0
    return [sympy.Add(mean, -spread, evaluate=False), sympy.Add(mean, spread, evaluate=False)]
