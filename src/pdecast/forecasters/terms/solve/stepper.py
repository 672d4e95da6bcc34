"""Split an equation into a stiff linear part L and the rest N, and advance it by frames."""

from collections import defaultdict
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.base import Discretisation, Modes, StateArray, Times
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.expression import Derivative, Evaluator, Expression, Field
from pdecast.forecasters.terms.solve.integrators import ETDRK4, Blocks, Integrator, times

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
        jacobian, self.spread = _frozen_jacobian(equation, state)
        """By how much the Jacobian differs from L, either way, across the grid."""
        coupled = disc.hidden or _coupling_is_stiff(jacobian)
        fields = np.arange(len(jacobian))
        fineness = disc.wavenumber / (disc.wavenumber.max() or 1)

        # On a periodic grid L holds the linear terms whole, and they need no evaluating.
        whole = not disc.bounded and not disc.scaling.masked
        self._explicit, inside = {}, np.zeros_like(jacobian)
        for (field, term), weight in equation.summands().items():
            u, axes = (term.argument, term.axes) if type(term) is Derivative else (term, ())
            if whole and isinstance(u, Field) and (coupled or u.index == field):
                inside[field, u.index] += weight * disc.symbol(u.index, axes)
            else:
                self._explicit[field, term] = weight

        self._borrowed, self.linear = jacobian - inside, jacobian.copy()
        damping = _damping(disc, jacobian, state) if damped else 0
        self.linear[fields, fields] -= damping + viscosity * fineness**4
        if not coupled:
            self._borrowed = self._borrowed[fields, fields][:, None]
            self.linear = self.linear[fields, fields][:, None]
        self._step = cache(partial(integrator, self.linear))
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
        return 4 * substeps * (passes + len(self.linear) * dense)

    def advance(
        self,
        state: StateArray,
        start: Times,
        substeps: float,
        perturbations: Perturbations = None,
        span: float = 1.0,
    ) -> StateArray:
        """The state `span` frames after `start`, by `substeps` steps to a frame."""
        chunks = []
        for low in range(0, len(state), self._chunk):
            part = slice(low, low + self._chunk)
            weights = self._weights(None if perturbations is None else perturbations[part])
            chunks.append(self._advance(state[part], start[part], weights, substeps, span))
        return np.concatenate(chunks)

    def _advance(
        self, state: StateArray, start: Times, weights: dict, substeps: float, span: float
    ) -> StateArray:
        disc, step = self.equation.discretisation, self._step(1 / substeps)

        def rest(modes: Modes, time: float) -> Modes:
            cells = disc.to_cells(modes)
            values, rate = Evaluator(disc, cells, start + time), np.zeros_like(cells)
            for term, targets in weights.items():
                value = values(term)
                for field, weight in targets.items():
                    rate[:, field] += weight * value
            rate = disc.constrain(rate, start + time, order=1)
            return disc.to_modes(rate) - times(self._borrowed, modes)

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


def _frozen_jacobian(equation: FittedEquation, state: StateArray) -> tuple[Blocks, Blocks]:
    """The Jacobian near `state` with each varying coefficient at its midrange, and half its range.

    The midrange leaves the smallest remainder, so even nonlinear diffusion is no longer stiff.
    """
    disc = equation.discretisation
    values, count = Evaluator(disc, state), len(disc.origins)
    blocks = np.zeros((2, count, count, *disc.wavenumber.shape), complex)
    for (field, term), weight in equation.summands().items():
        for slope, source, axes in term.linearise(values):
            low, high = weight * np.min(slope) / 2, weight * np.max(slope) / 2
            if disc.basis[source] == disc.basis[field] and np.isfinite(high + low):
                symbol = disc.symbol(source, axes)
                blocks[:, field, source] += np.multiply.outer([high + low, high - low], symbol)
    middle, spread = blocks if disc.cyclic else blocks.real
    return middle, spread


def _coupling_is_stiff(jacobian: Blocks) -> bool:
    loops = np.abs(jacobian * jacobian.swapaxes(0, 1))
    return bool(loops[np.triu_indices(len(jacobian), 1)].max(initial=0) > 1)


def _damping(
    disc: Discretisation, jacobian: Blocks, state: StateArray
) -> Float[np.ndarray, "*mode"]:
    """What must be taken from each mode's growth rate for the equation to be well posed.

    The frames say little about modes that they hardly contain, and a tiny error in a high
    derivative makes those grow without bound. A band of growth that dies out at higher
    wavenumbers, as in a pattern-forming equation, is physical and is left alone.
    """
    growth, wavenumber = _growth(jacobian), disc.wavenumber
    power = (np.abs(disc.to_modes(state)) ** 2).sum(axis=(0, 1)) * (wavenumber > 0)
    order = np.argsort(wavenumber, axis=None)
    held = np.cumsum(power.ravel()[order])
    seen = wavenumber <= wavenumber.ravel()[order][np.searchsorted(held, 0.999 * held[-1])]
    finest = wavenumber >= 0.7 * wavenumber.max()
    seen &= ~finest
    if growth[finest].max() <= growth[seen].max(initial=0) + 1e-3:
        return np.zeros_like(growth)
    return np.where(seen, 0, np.maximum(growth, 0))


def _growth(jacobian: Blocks) -> Float[np.ndarray, "*mode"]:
    """The largest real part of each block's eigenvalues."""
    if len(jacobian) > 2:
        return np.linalg.eigvals(np.moveaxis(jacobian, (0, 1), (-2, -1))).real.max(axis=-1)
    if len(jacobian) == 1:
        return jacobian[0, 0].real
    (a, b), (c, d) = jacobian
    return ((a + d) / 2 + np.sqrt((a - d) ** 2 / 4 + b * c + 0j)).real
