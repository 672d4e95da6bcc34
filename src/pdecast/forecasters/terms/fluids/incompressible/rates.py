"""A flow's explicit terms, planned once so that each stage takes the fewest transforms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from pdecast.forecasters.terms.discretisation.base import Axes
from pdecast.forecasters.terms.expression import Expression, Field, InverseLaplacian, split
from pdecast.forecasters.terms.fluids.incompressible.galerkin import (
    AtQuadrature,
    FlowState,
    Galerkin,
)
from pdecast.forecasters.terms.fluids.incompressible.library import Summand, in_flux_form
from pdecast.forecasters.terms.fluids.incompressible.space import Modes, Space

type Flux = dict[Expression, float]
"""Weighted parts that are summed at the quadrature points, and then transformed together."""
type Source = int | tuple[Space, Axes, tuple[tuple[Expression, float], ...]]
"""A field's own modes, or a flux as a space tests it, with its derivatives between walls."""


class Rates:
    """Each field's rate is a sum of sources' modes, each times a factor for every mode."""

    def __init__(self, galerkin: Galerkin, summands: Iterable[Summand], precision: type) -> None:
        self._galerkin, spaces = galerkin, galerkin.spaces
        self._kind = np.result_type(precision, 1j if galerkin.box.fourier else 1.0)
        self._precision = precision
        factors: dict[Source, dict[int, Any]] = defaultdict(lambda: dict.fromkeys(spaces, 0))
        for source, field, factor in self._sources(summands):
            factors[source][field] = factors[source][field] + factor * spaces[field].free

        self._factors: dict[Source, FlowState] = {}
        for source, by_field in factors.items():
            modes = {f: each + np.zeros(spaces[f].free.shape) for f, each in by_field.items()}
            if not galerkin.box.walls:
                modes = galerkin.projected(modes)  # Each mode is then projected by itself.
            self._factors[source] = {f: m.astype(self._kind) for f, m in modes.items() if m.any()}

    def __call__(self, state: FlowState) -> FlowState:
        """Between walls they are not yet projected."""
        state = {field: modes.astype(self._kind, copy=False) for field, modes in state.items()}
        values = AtQuadrature(self._galerkin, state)
        rates = {field: np.zeros_like(modes) for field, modes in state.items()}
        for source, factors in self._factors.items():
            modes = state[source] if isinstance(source, int) else self._tested(values, *source)
            for field, factor in factors.items():
                rates[field] += factor * modes
        return rates

    def _tested(
        self, values: AtQuadrature, space: Space, axes: Axes, flux: Iterable[tuple[Any, float]]
    ) -> Modes:
        parts = (values.cells(u) if w == 1 else w * values.cells(u) for u, w in flux)
        return space.tested(reduce(np.add, parts).astype(self._precision, copy=False), axes)

    def _sources(self, summands: Iterable[Summand]) -> Iterator[tuple[Source, int, Any]]:
        """With the field that each adds to, and its factor."""
        galerkin, walls = self._galerkin, self._galerkin.box.walls
        fluxes: dict[tuple[int, Axes, bool], Flux] = defaultdict(lambda: defaultdict(float))
        for weight, field, term in summands:
            for share, part in in_flux_form(term).summands():
                inverse = isinstance(part, InverseLaplacian)
                u, axes = (part.argument, part.axes) if inverse else split(part)  # type: ignore[attr-defined]
                if isinstance(u, Field) and not walls:
                    yield u.index, field, weight * share * self._symbol(field, axes, inverse)
                else:
                    fluxes[field, axes, inverse][u] += weight * share

        # The pressure takes any gradient, so one normal stress may come off all of them. That
        # saves a transform (Basdevant, 1983).
        for vector in galerkin.projections:
            *others, last = ((field, (axis,), False) for axis, field in enumerate(vector))
            if all(each in fluxes for each in (*others, last)):
                for u, weight in fluxes.pop(last).items():
                    for each in others:
                        fluxes[each][u] -= weight

        for (field, axes, inverse), flux in fluxes.items():
            if parts := [(u, weight) for u, weight in flux.items() if weight]:
                lead, across = parts[0][1], tuple(axis for axis in axes if axis in walls)
                shape = tuple((u, weight / lead) for u, weight in parts)
                source = galerkin.spaces[field], across, shape
                yield source, field, lead * self._symbol(field, axes, inverse)

    def _symbol(self, field: int, axes: Axes, inverse: bool) -> Modes:
        """Of the derivatives along the periodic axes."""
        space = self._galerkin.spaces[field]
        return space.along_periodic(space.inverse_laplacian if inverse else 1.0 * space.free, axes)
