"""Split an equation into a stiff linear part L and the rest N, and advance it by frames."""

from collections import defaultdict
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.base import (
    Modes,
    StateArray,
    Times,
)
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Derivative, Expression, Field, split
from pdecast.forecasters.terms.solve.integrators import ETDRK4, Integrator, times
from pdecast.forecasters.terms.solve.jacobian import coupling, damping, frozen_jacobian
from pdecast.forecasters.terms.solve.stepping import METHODS, Stepping

type Perturbations = Float[np.ndarray, "batch entry"] | None
"""What to add to the coefficients, for each member of a batch."""

CACHE_VALUES = 40_000
"""Batches are advanced in chunks of about this many values, which fit the processor's cache."""


class Stepper:
    def __init__(
        self,
        equation: FittedEquation,
        state: StateArray,
        viscosity: float = 0,
        integrator: Integrator = ETDRK4,
        damped: bool = True,
    ) -> None:
        """Linearise about `state`. A `viscosity` damps the finest mode at that rate per frame."""
        self.equation, disc = equation, equation.discretisation
        # Viscosity is a last resort, which another solver's steps may not bear.
        self._stepping, self._evaluations = None if viscosity else equation.stepping, 4
        stiff = summands = equation.summands()
        if stepping := self._stepping:
            integrator, _, self._evaluations, _ = METHODS[stepping.method]
            stiff = {key: weight for key, weight in summands.items() if _is_stiff(*key, stepping)}
        jacobian, self.spread = frozen_jacobian(disc, stiff, state)
        """By how much the Jacobian differs from L, either way, across the grid."""
        coupled = disc.hidden or coupling(jacobian) > (0 if stepping else 1)
        fields = np.arange(len(jacobian))
        fineness = disc.wavenumber / (disc.wavenumber.max() or 1)

        # On a periodic grid L holds the linear terms whole, and they need no evaluating.
        whole = not disc.bounded and not disc.scaling.masked
        self._explicit, inside = {}, np.zeros_like(jacobian)
        for (field, term), weight in summands.items():
            u, axes = split(term)
            is_cut = disc.band and disc.band.cuts_field(len(axes))
            is_inside = whole and (field, term) in stiff and not is_cut
            if is_inside and isinstance(u, Field) and (coupled or u.index == field):
                inside[field, u.index] += weight * disc.symbol(u.index, axes)
            else:
                self._explicit[field, term] = weight

        self._borrowed, self.linear = jacobian - inside, jacobian.copy()
        removed = damping(disc, jacobian, state) if damped and not stepping else 0
        self.linear[fields, fields] -= removed + viscosity * fineness**4
        if not coupled:
            self._borrowed = self._borrowed[fields, fields][:, None]
            self.linear = self.linear[fields, fields][:, None]
        self._step = cache(partial(integrator, self.linear))
        self._band = disc.band.weights(disc.grid.shape) if disc.band else 1.0
        self._chunk = max(1, CACHE_VALUES // state[0].size)

        nodes = {node for _, term in self._explicit for node in (term, *term.nodes)}
        derivatives = sum(isinstance(node, Derivative) for node in nodes)
        transforms = len(self.linear) * (6 + 2 * self.linear.shape[1])
        self._passes = transforms + (8 if disc.bounded else 4) * derivatives + len(self._explicit)
        """About how many passes over a field one evaluation of the rate takes."""

    def cost(self, batch: int, substeps: int) -> float:
        """Rough seconds to advance a batch by one frame."""
        disc = self.equation.discretisation
        chunks, cells = -(-batch // self._chunk), prod(disc.grid.shape)
        # The modes of a bounded axis are dense matrices, which take time even to read.
        lengths = np.array(disc.grid.shape)[disc.bounded]
        dense = np.sum(6e-10 * chunks * lengths**2 + 1e-10 * batch * cells * lengths)
        passes = self._passes * (8e-6 * chunks + 1.5e-9 * batch * cells)
        return self._evaluations * substeps * (passes + len(self.linear) * dense)

    def advance(
        self,
        state: StateArray,
        start: Times,
        substeps: float,
        perturbations: Perturbations = None,
        span: float = 1.0,
    ) -> StateArray:
        """The state `span` frames after `start`, by `substeps` steps to a frame.

        An equation that has its own stepping keeps to that.
        """
        chunks, substeps = [], self._stepping.steps if self._stepping else substeps
        for low in range(0, len(state), self._chunk):
            part = slice(low, low + self._chunk)
            weights = self._weights(None if perturbations is None else perturbations[part])
            chunks.append(self._advance(state[part], start[part], weights, substeps, span))
        return np.concatenate(chunks)

    def _advance(
        self, state: StateArray, start: Times, weights: dict, substeps: float, span: float
    ) -> StateArray:
        disc, step = self.equation.discretisation, self._step(1 / substeps)
        band = disc.band

        def rest(modes: Modes, time: float) -> Modes:
            cells = disc.to_cells(self._band * modes if band and band.before else modes)
            values, rate = Evaluator(disc, cells, start + time), np.zeros_like(cells)
            for term, targets in weights.items():
                value = values(term)
                for field, weight in targets.items():
                    rate[:, field] += weight * value
            rate = disc.constrain(rate, start + time, order=1)
            rest = disc.to_modes(rate) - times(self._borrowed, modes)
            return self._band * rest if band and not band.before else rest

        modes = disc.to_modes(disc.constrain(state.copy(), start, order=0))
        for index in range(round(span * substeps)):
            modes = step(modes, rest, index / substeps)
            if not np.isfinite(modes).any():
                break
        return disc.to_cells(modes)

    def _weights(self, perturbations: Perturbations) -> dict[Expression, dict[int, Any]]:
        weights: dict[Expression, dict[int, Any]] = defaultdict(lambda: defaultdict(float))
        for (field, term), weight in self._explicit.items():
            weights[term][field] += weight
        if perturbations is not None:
            column = (-1, *[1] * self.equation.discretisation.rank)
            for (field, term), added in zip(self.equation.entries, perturbations.T, strict=True):
                for share, summand in term.summands() if added.any() else ():
                    weights[summand][field] += share * added.reshape(column)
        return weights


def _is_stiff(field: int, term: Expression, stepping: Stepping) -> bool:
    """Whether a solver would put it in L. Only second derivatives couple fields there."""
    u, axes = split(term)
    return isinstance(u, Field) and len(axes) >= (stepping.stiff_from if u.index == field else 2)
