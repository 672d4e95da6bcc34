"""Expressions' values on a grid, with the derivatives of a discretisation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pdecast.forecasters.terms.discretisation.base import (
    Discretisation,
    FieldArray,
    StateArray,
    Times,
)
from pdecast.forecasters.terms.expression import Derivative, Expression, Field, Mean, Values, split


class Evaluator(Values):
    def __init__(self, disc: Discretisation, state: StateArray, times: Times | float = 0.0) -> None:
        super().__init__(state.swapaxes(0, 1), disc.coordinates, disc.grid.static)
        self.discretisation, self._times = disc, np.atleast_1d(times)
        self.time = disc.grid.interval * self._times.reshape(-1, *[1] * disc.rank)

    def given(self, name: str) -> Any:
        return self.discretisation.given(name, self._times)

    def mean(self, node: Mean) -> Any:
        return self.discretisation.mean(self.cells(node.argument))

    def derivative(self, node: Derivative) -> Any:
        disc = self.discretisation
        if not node.inputs:
            return disc.one_sided_derivative(self.cells(node.argument), node.axes)
        if not (disc.bounded or disc.scaling.masked):
            return disc.periodic_derivative(self(node.argument), node.axes)
        fields = {u.index: self(u) for u in node.inputs if isinstance(u, Field)}
        stored = {u.name: self(u) for u in node.inputs if not isinstance(u, Field)}

        def argument(fields: dict[int, FieldArray], stored: dict[str, FieldArray]) -> FieldArray:
            return node.argument.evaluate(Values(fields, static=stored))

        return disc.derivative(argument, fields, stored, node.axes)

    def inverse_laplacian(self, node: Derivative) -> Any:
        return self.discretisation.inverse_laplacian(self.cells(node.argument), node.axes)


def as_solved(
    disc: Discretisation, state: StateArray, times: Times
) -> Callable[[Expression], Evaluator]:
    """Each term's evaluator, which has its factors cut to the band if the solver cut them."""
    whole, band = Evaluator(disc, state, times), disc.band
    if not (band and band.before):
        return lambda term: whole
    inside = band.weights(disc.grid.shape) * disc.to_modes(state)
    cut = Evaluator(disc, disc.to_cells(inside), times)

    def evaluator(term: Expression) -> Evaluator:
        parts = (split(part) for _, part in term.summands())
        is_whole = all(isinstance(u, Field) and not band.cuts_field(len(axes)) for u, axes in parts)
        return whole if is_whole else cut

    return evaluator
