"""A fitted equation in the record's scaled units, and its linear part."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Complex, Float

from pdecast.forecasters.terms.space import Space, State
from pdecast.forecasters.terms.term import Derivative, Evaluation, Product, Term

type Blocks = Complex[np.ndarray, "field field *mode"]
"""For each mode, a matrix that couples the fields."""


@dataclass(frozen=True, eq=False)
class Equation:
    """Each entry adds its coefficient times its term to the rate of one of the state's fields."""

    space: Space
    entries: tuple[tuple[int, Term], ...]
    coefficients: Float[np.ndarray, " entry"]

    def with_coefficients(self, coefficients: Float[np.ndarray, " entry"]) -> "Equation":
        """Entries whose coefficient is zero are dropped."""
        used = np.flatnonzero(coefficients)
        entries = tuple(self.entries[index] for index in used)
        return replace(self, entries=entries, coefficients=coefficients[used])

    def products(self) -> dict[tuple[int, Product], float]:
        """The coefficient of each product in each rate, with u_t = v for a hidden velocity."""
        space = self.space
        weights: dict[tuple[int, Product], float] = defaultdict(float)
        for (field, term), coefficient in zip(self.entries, self.coefficients, strict=True):
            for weight, product in term:
                weights[field, product] += weight * coefficient
        for velocity in range(space.observed, len(space.origins)):
            weights[space.origins[velocity], (Derivative((velocity,), (0,) * space.rank),)] = 1.0
        return weights

    def linear_part(self, state: State) -> Blocks:
        """The Jacobian near `state`, with each varying coefficient frozen at its midrange.

        That leaves the smallest remainder, so even nonlinear diffusion is no longer stiff.
        """
        space, values = self.space, Evaluation(self.space, state)
        count = len(space.origins)
        blocks = np.zeros((count, count, *space.wavenumber(0).shape), complex)
        for (field, product), weight in self.products().items():
            for place, factor in enumerate(product):
                if not isinstance(factor, Derivative):
                    continue
                others = values.product(product[:place] + product[place + 1 :])
                for index, source in enumerate(factor.fields):
                    if space.basis[source] == space.basis[field]:
                        rest = list(factor.fields[:index] + factor.fields[index + 1 :])
                        slope = others * state[:, rest].prod(axis=1)
                        middle = weight * (slope.max() + slope.min()) / 2
                        blocks[field, source] += middle * space.symbol(source, factor.orders)
        return blocks if space.cyclic else blocks.real
