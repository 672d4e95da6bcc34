"""Split an equation into a stiff linear part L and the rest N, and advance it by frames."""

from collections import defaultdict
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.base import (
    Axes,
    Discretisation,
    Modes,
    StateArray,
    Times,
)
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Derivative, Expression, Field, split
from pdecast.forecasters.terms.frames import CACHE_VALUES, pieces
from pdecast.forecasters.terms.solve.integrators import ETDRK4, Integrator, Nonlinear
from pdecast.forecasters.terms.solve.jacobian import blocks, coupling, damping, frozen_jacobian
from pdecast.forecasters.terms.solve.stepping import METHODS, Stepping

type Perturbations = Float[np.ndarray, "batch entry"] | None
"""What to add to the coefficients, for each member of a batch."""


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
        state = state.astype(float, copy=False)
        # Viscosity is a last resort, which another solver's steps may not bear.
        self._stepping, self._evaluations = None if viscosity else equation.stepping, 4
        stiff = summands = equation.summands()
        if stepping := self._stepping:
            integrator, _, self._evaluations, _ = METHODS[stepping.method]
            stiff = {key: weight for key, weight in summands.items() if _is_stiff(*key, stepping)}
        frozen, self.spread = frozen_jacobian(disc, stiff, state)
        """By how much the Jacobian differs from L, either way, across the grid."""
        jacobian = blocks(disc, frozen)
        coupled = disc.hidden or coupling(jacobian) > (0 if stepping else 1)
        removed = damping(disc, jacobian, state) if damped and not stepping else 0
        if viscosity:
            removed = removed + viscosity * (disc.wavenumber / (disc.wavenumber.max() or 1)) ** 4
        self.linear = jacobian if coupled else blocks(disc, frozen, coupled)
        for field, row in enumerate(self.linear):
            row[field if coupled else 0] -= removed

        # A linear term that only multiplies each mode needs no evaluating in the cells.
        self._explicit, self._modal = {}, defaultdict[tuple[int, int, Axes], float](float)
        """The two parts of N. The second takes back what L borrowed from the first."""
        for (field, source, axes), weight in frozen.items():
            self._modal[field, source, axes] -= weight * (coupled or source == field)
        for (field, term), weight in summands.items():
            is_cut = disc.band and disc.band.before and (field, term) not in stiff
            if not is_cut and (key := _as_modal(disc, field, term)):
                self._modal[key] += weight
            else:
                self._explicit[field, term] = weight
        self._step = lru_cache(2)(partial(integrator, self.linear))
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
        result, substeps = (
            np.empty(state.shape),
            self._stepping.steps if self._stepping else substeps,
        )
        disc, step = self.equation.discretisation, self._step(1 / substeps)
        for part in pieces(state):
            changes = None if perturbations is None else perturbations[part]
            rest = self._rest(start[part], changes)
            modes = disc.to_modes(disc.constrain(state[part].astype(float), start[part], order=0))
            for index in range(round(span * substeps)):
                modes = step(modes, rest, index / substeps)
                if index % 4 == 3 and not np.isfinite(modes).any():
                    break
            result[part] = disc.to_cells(modes)
        return result

    def _rest(self, start: Times, perturbations: Perturbations) -> Nonlinear:
        """N, for a batch that begins at these times."""
        disc, band = self.equation.discretisation, self.equation.discretisation.band
        weights, factors = self._weights(perturbations)
        rated = sorted({field for targets in weights.values() for field in targets})
        if disc.is_constrained:
            rated = list(range(len(disc.origins)))
        rows = {field: row for row, field in enumerate(rated)}

        def in_cells(modes: Modes, time: float) -> Modes:
            cells = disc.to_cells(self._band * modes if band and band.before else modes)
            values = Evaluator(disc, cells, start + time)
            rate = np.zeros((len(cells), len(rated), *disc.grid.shape))
            for term, targets in weights.items():
                value = values(term)
                for field, weight in targets.items():
                    rate[:, rows[field]] += weight * value
            return disc.to_modes(disc.constrain(rate, start + time, order=1), rated)

        def rest(modes: Modes, time: float) -> Modes:
            if len(rated) == len(disc.origins):
                rate = in_cells(modes, time)
            else:
                rate = np.zeros_like(modes)
                if rated:
                    rate[:, rated] = in_cells(modes, time)
            for (field, source), factor in factors.items():
                rate[:, field] += factor * modes[:, source]
            if band and not band.before:
                rate *= self._band
            return rate

        return rest

    def _weights(
        self, perturbations: Perturbations
    ) -> tuple[dict[Expression, dict[int, Any]], dict[tuple[int, int], Any]]:
        """Those of each term in each rate, and of each source's modes in a rate's."""
        disc, modal = self.equation.discretisation, self._modal.copy()
        weights: dict[Expression, dict[int, Any]] = defaultdict(lambda: defaultdict(float))
        for (field, term), weight in self._explicit.items():
            weights[term][field] += weight
        if perturbations is not None:
            for (field, term), added in zip(self.equation.entries, perturbations.T, strict=True):
                for share, summand in term.summands() if added.any() else ():
                    change = share * added.reshape(-1, *[1] * disc.rank)
                    key = (field, summand) not in self._explicit and _as_modal(disc, field, summand)
                    if key:
                        modal[key] += change
                    else:
                        weights[summand][field] += change
        factors: dict[tuple[int, int], Any] = defaultdict(float)
        for (field, source, axes), weight in modal.items():
            if np.any(weight):
                symbol = disc.symbol(source, axes) if axes else 1.0
                factors[field, source] = factors[field, source] + weight * symbol
        return weights, factors


def _as_modal(disc: Discretisation, field: int, term: Expression) -> tuple[int, int, Axes] | None:
    """Its field, source and axes, if the term does no more than multiply each mode."""
    u, axes = split(term)
    if not isinstance(u, Field) or (disc.band and disc.band.cuts_field(len(axes))):
        return None
    return (field, u.index, axes) if disc.is_diagonal(field, u.index, axes) else None


def _is_stiff(field: int, term: Expression, stepping: Stepping) -> bool:
    """Whether a solver would put it in L. Only second derivatives couple fields there."""
    u, axes = split(term)
    return isinstance(u, Field) and len(axes) >= (stepping.stiff_from if u.index == field else 2)
