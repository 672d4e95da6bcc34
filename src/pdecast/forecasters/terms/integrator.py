"""Advance a fitted equation by frames, with its stiff linear part treated exactly."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.budget import Budget
from pdecast.forecasters.terms.equation import Blocks, Equation
from pdecast.forecasters.terms.exponential import ExponentialStep, times
from pdecast.forecasters.terms.space import Modes, Space, State
from pdecast.forecasters.terms.term import Derivative, Evaluation, Product

CACHE_VALUES = 40_000
"""Batches are advanced in chunks of about this many values, which fit the processor's cache."""


class Integrator:
    def __init__(
        self, equation: Equation, state: State, budget: Budget, viscosity: float = 0
    ) -> None:
        """Linearise about `state`. A `viscosity` damps the finest mode at that rate per frame."""
        self.equation, self.space, self.budget = equation, equation.space, budget
        space, jacobian = self.space, equation.linear_part(state)
        self.coupled = space.hidden or _coupling_is_stiff(jacobian)
        fields = np.arange(len(jacobian))
        fineness = space.wavenumber(0) / (space.wavenumber(0).max() or 1)
        damping = _damping(space, jacobian, state) + viscosity * fineness**4

        # On a periodic grid L holds the linear terms whole, and they need no evaluating.
        self._explicit, inside = {}, np.zeros_like(jacobian)
        for (field, product), weight in equation.products().items():
            match product:
                case (Derivative((source,), orders),) if (
                    not space.bounded
                    and not space.record.masked
                    and (self.coupled or source == field)
                ):
                    inside[field, source] += weight * space.symbol(source, orders)
                case _:
                    self._explicit[field, product] = weight

        self._borrowed, self.linear = jacobian - inside, jacobian.copy()
        self.linear[fields, fields] -= damping
        if not self.coupled:
            self._borrowed = self._borrowed[fields, fields][:, None]
            self.linear = self.linear[fields, fields][:, None]
        self._steps: dict[int, ExponentialStep] = {}

    def cost(self, batch: int, substeps: int) -> float:
        """Rough seconds to advance a batch by one frame."""
        chunks = -(-batch // self._chunk)
        # The modes of a bounded axis are dense matrices, which take time even to read.
        lengths = np.array(self.space.grid.shape)[self.space.bounded]
        dense = len(self.linear) * np.sum(
            6e-10 * chunks * lengths**2 + 1e-10 * batch * self._cells * lengths
        )
        return (
            4 * substeps * (self._effort * (8e-6 * chunks + 1.5e-9 * batch * self._cells) + dense)
        )

    def advance(
        self,
        state: State,
        start: Float[np.ndarray, " batch"],
        substeps: int,
        nudges: Float[np.ndarray, "batch entry"] | None = None,
        span: float = 1.0,
    ) -> State:
        """The state `span` frames after `start`. `nudges` are added to the coefficients."""
        self.budget.spend(span * self.cost(len(state), substeps))
        if substeps not in self._steps:
            self._steps[substeps] = ExponentialStep(self.linear, 1 / substeps)
        parts = [slice(low, low + self._chunk) for low in range(0, len(state), self._chunk)]
        return np.concatenate([
            self._advance(state[part], start[part], self._weights(nudges, part), substeps, span)
            for part in parts
        ])  # fmt: skip

    def _advance(
        self, state: State, start: np.ndarray, weights: dict, substeps: int, span: float
    ) -> State:
        space, step = self.space, self._steps[substeps]

        def rest(modes: Modes, time: float) -> Modes:
            values = Evaluation(space, space.to_cells(modes))
            rate = np.zeros_like(values.state)
            for product, targets in weights.items():
                value = values.product(product)
                for field, weight in targets.items():
                    rate[:, field] += weight * value
            rate = space.constrain(rate, start + time, order=1)
            return space.to_modes(rate) - times(self._borrowed, modes)

        modes = space.to_modes(space.constrain(state.copy(), start, order=0))
        for index in range(round(span * substeps)):
            modes = step(modes, rest, index / substeps)
            if not np.isfinite(modes).any():
                break
        return space.to_cells(modes)

    def _weights(self, nudges: np.ndarray | None, part: slice) -> dict[Product, dict[int, Any]]:
        weights: dict[Product, dict[int, Any]] = defaultdict(lambda: defaultdict(float))
        for (field, product), weight in self._explicit.items():
            weights[product][field] += weight
        if nudges is not None:
            for (field, term), nudge in zip(self.equation.entries, nudges[part].T, strict=True):
                for share, product in term if nudge.any() else ():
                    weights[product][field] += share * nudge.reshape(-1, *[1] * self.space.rank)
        return weights

    @cached_property
    def _cells(self) -> int:
        return int(np.prod(self.space.grid.shape))

    @cached_property
    def _chunk(self) -> int:
        return max(1, CACHE_VALUES // (self._cells * len(self.linear)))

    @cached_property
    def _effort(self) -> float:
        """About how many passes over a field one evaluation of the rate takes."""
        factors = {factor for _, product in self._explicit for factor in product}
        derivatives = sum(any(getattr(factor, "orders", ())) for factor in factors)
        transforms = len(self.linear) * (6 + 2 * self.linear.shape[1])
        return transforms + (8 if self.space.bounded else 4) * derivatives + len(self._explicit)


def _coupling_is_stiff(jacobian: Blocks) -> bool:
    loops = np.abs(jacobian * jacobian.swapaxes(0, 1))
    return bool(loops[np.triu_indices(len(jacobian), 1)].max(initial=0) > 1)


def _damping(space: Space, jacobian: Blocks, state: State) -> Float[np.ndarray, "*mode"]:
    """What must be taken from each mode's growth rate for the equation to be well posed.

    The frames say little about modes that they hardly contain, and a tiny error in a high
    derivative makes those grow without bound. A band of growth that dies out at higher
    wavenumbers, as in a pattern-forming equation, is physical and is left alone.
    """
    growth = _growth(jacobian)
    wavenumber = space.wavenumber(0)
    power = (np.abs(space.to_modes(state)) ** 2).sum(axis=(0, 1)) * (wavenumber > 0)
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
