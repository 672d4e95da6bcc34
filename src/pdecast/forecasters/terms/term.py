"""What a term is, and its value on a state."""

from dataclasses import dataclass
from functools import reduce
from operator import add, mul
from typing import Literal

import numpy as np

from pdecast.forecasters.terms.space import Cells, Orders, Space, State


@dataclass(frozen=True)
class Derivative:
    """A derivative, perhaps of order zero, of a product of fields: u, u_xx or (u*v)_x."""

    fields: tuple[int, ...]
    orders: Orders


@dataclass(frozen=True)
class Potential:
    """A derivative of a field's inverse Laplacian, which turns vorticity into velocity."""

    field: int
    orders: Orders


@dataclass(frozen=True)
class Sine:
    """The sine of a field in its physical units."""

    field: int


@dataclass(frozen=True)
class Profile:
    """A coefficient that varies along an axis: a power of the coordinate, or a harmonic."""

    axis: int
    shape: Literal["power", "sin", "cos"]
    number: float
    """The exponent or the wavenumber."""


type Factor = Derivative | Potential | Sine | Profile
type Product = tuple[Factor, ...]
type Term = tuple[tuple[float, Product], ...]
"""A sum of products that share one coefficient, such as the parts of a Laplacian."""


def complexity(term: Term) -> float:
    """The relative price of a term, from 1 up. Those that equations seldom hold cost more."""
    degree, order, rare = 0, 0, False
    for factor in term[0][1]:
        if isinstance(factor, Derivative):
            degree, order = degree + len(factor.fields), order + sum(factor.orders)
        else:
            rare = True
    rare |= degree > 3 or order > 4 or (degree > 1 and order > 1)
    return 1 + 0.2 * degree + 0.1 * order + rare


class Evaluation:
    """Terms' values on one state. A factor that several of them share is computed once."""

    def __init__(self, space: Space, state: State) -> None:
        self.space, self.state = space, state
        self._factors: dict[Factor, Cells] = {}

    def term(self, term: Term) -> Cells:
        return reduce(add, (weight * self.product(product) for weight, product in term))

    def product(self, product: Product) -> Cells:
        values = reduce(mul, map(self.factor, product)) if product else 1.0
        return np.broadcast_to(values, self.state[:, 0].shape)

    def factor(self, factor: Factor) -> Cells:
        if (known := self._factors.get(factor)) is not None:
            return known
        values = self._compute(factor)
        # Products of fields are many, and each belongs to one term.
        if not isinstance(factor, Derivative) or len(factor.fields) == 1:
            self._factors[factor] = values
        return values

    def _compute(self, factor: Factor) -> Cells:
        space, record = self.space, self.space.record
        match factor:
            case Derivative(fields, orders):
                return space.derivative(self.state, fields, orders)
            case Potential(field, orders):
                return space.potential(self.state[:, field], orders)
            case Sine(field):
                return np.sin(record.shift[field] + record.scale[field] * self.state[:, field])
            case Profile(axis, shape, number):
                points = space.grid.axes[axis].points.astype(np.float64)
                points = points.reshape(-1, *[1] * (space.rank - 1 - axis))
                if shape == "power":
                    return points**number
                return np.sin(number * points) if shape == "sin" else np.cos(number * points)
