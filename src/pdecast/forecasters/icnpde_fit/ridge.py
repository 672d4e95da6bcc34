"""The equation in named terms that a context follows: its fit, and its integration."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from jaxtyping import Float
from torch import Tensor

from pdecast.forecasters.icnpde_fit.differences import laplacian
from pdecast.forecasters.icnpde_fit.named import named_terms
from pdecast.forecasters.trainable import State, Window

type TermValues = Float[Tensor, "batch term cell"]

# How far past the context's range, as a share of it, a polynomial is believed.
MARGIN = 0.3
# What the context is worth in independent values: its errors are alike from cell to cell.
EVIDENCE = 15
# Perturbations that the context does not show are taken to decay at rates between these, per frame.
LEAST_DECAY, FINEST_DECAY = 0.02, 0.8
REWEIGHTINGS = 4
# The share of the context, at its end, on which a fit is judged.
HELD_BACK = 0.3
EPSILON = 1e-2
# Runge-Kutta is stable up to 2.8, and the state's stiffness changes along a rollout.
RATE_PER_SUBSTEP, MOST_SUBSTEPS = 1.5, 32


class Normal(NamedTuple):
    """The normal equations of a least-squares fit, as means over cells and frames."""

    gram: Float[Tensor, "batch term term"]
    moments: Float[Tensor, "batch field term"]
    power: Float[Tensor, "batch field 1"]

    @classmethod
    def of(cls, products: Float[Tensor, "batch row row"], fields: int) -> Self:
        """From the products of all rows, which are the terms and then each field's target."""
        power = products[:, -fields:, -fields:].diagonal(dim1=1, dim2=2)[..., None]
        return cls(products[:, :-fields, :-fields], products[:, -fields:, :-fields], power)

    def residual_of(
        self, solved: Float[Tensor, "batch field term"]
    ) -> Float[Tensor, "batch field 1"]:
        gain = (solved * (2 * self.moments - solved @ self.gram)).sum(-1, keepdim=True)
        return (self.power - gain.relu()).clamp(min=1e-14)


@dataclass(frozen=True)
class RidgeFit:
    periodic: Sequence[bool]
    present: State
    """One where there is data, and zero on masked cells."""
    low: State
    high: State
    coefficients: Float[Tensor, "batch field term"] | None = None
    substeps: int = 1

    @classmethod
    def fit(cls, frames: Window, present: State, periodic: Sequence[bool]) -> Self:
        """A ridge solve on Simpson's rule, reweighted until it leans on few terms.

        Both penalties scale with the residual, on the late frames, of a fit to the early ones.
        So they leave an exact fit alone, and pull a doubtful one towards a mild decay.
        """
        over = (1, *range(3, frames.ndim))
        low, high = frames.amin(over, keepdim=True)[:, 0], frames.amax(over, keepdim=True)[:, 0]
        blank = cls(periodic, present, low - MARGIN * (high - low), high + MARGIN * (high - low))
        last, perturbation = frames[:, -1], _perturbation(frames, periodic)
        products = blank._products(frames)
        held = max(1, int(len(products) * HELD_BACK))
        early, late, whole = (
            Normal.of(part.mean(0), last.shape[1])
            for part in (products[:-held], products[-held:], products)
        )
        decay = blank._decay(last, perturbation)

        families = named_terms(last, last, periodic)
        sizes = products.new_tensor([size for each, size in families for _ in each.unbind(1)])
        variance, unexplained = sizes.square(), 1e-2 * whole.power
        for normal in [early] * REWEIGHTINGS + [whole]:
            ridge = torch.diag_embed((unexplained / EVIDENCE + 1e-14) / variance)
            matrix = normal.gram[:, None] + unexplained[..., None] * decay.gram[:, None] + ridge
            solved = torch.linalg.solve(matrix, normal.moments + unexplained * decay.moments)
            unexplained, variance = late.residual_of(solved), sizes * (solved.abs() + 1e-4 * sizes)
        fitted = replace(blank, coefficients=solved.to(frames.dtype))
        return replace(fitted, substeps=fitted._substeps(last, laplacian(perturbation, periodic)))

    def rate(self, state: State) -> State:
        assert self.coefficients is not None
        return self.present * (self.coefficients @ self._terms(state)).view_as(state)

    def change(self, state: State, rate: State) -> State:
        """Over one frame, by the classical Runge-Kutta rule. `rate` is that of `state`."""
        step, change = 1 / self.substeps, torch.zeros_like(state)
        for substep in range(self.substeps):
            start = state + change
            first = self.rate(start) if substep else rate
            second = self.rate(start + step / 2 * first)
            third = self.rate(start + step / 2 * second)
            fourth = self.rate(start + step * third)
            change = change + step / 6 * (first + 2 * (second + third) + fourth)
        return change

    def _terms(self, state: State) -> TermValues:
        families = named_terms(state, state.clamp(self.low, self.high), self.periodic)
        return torch.cat([each for each, _ in families], dim=1).flatten(2)

    def _products(self, frames: Window) -> Float[Tensor, "time batch row row"]:
        """Made frame by frame, so that a large grid holds the terms of only three."""
        everywhere = self.present.amin(1, keepdim=True).flatten(2)
        terms: deque[TermValues] = deque(maxlen=3)
        products = []
        for time, frame in enumerate(frames.unbind(1)):
            terms.append(self._terms(frame))
            if time >= 2:
                change = (frame - frames[:, time - 2]).flatten(2) / 2
                mean = (terms[0] + 4 * terms[1] + terms[2]) / 6
                rows = (everywhere * torch.cat([mean, change], dim=1)).double()
                products.append(rows @ rows.mT)
        return torch.stack(products) / everywhere.sum(2, keepdim=True).clamp(min=1)

    def _decay(self, state: State, perturbation: State) -> Normal:
        """The dissipativity regulariser: perturbations of the state should decay."""
        response = (
            self._terms(state + EPSILON * perturbation) - self._terms(state)
        ).double() / EPSILON
        wanted = FINEST_DECAY * laplacian(perturbation, self.periodic) - LEAST_DECAY * perturbation
        rows = torch.cat([response, wanted.flatten(2).double()], dim=1)
        return Normal.of(rows @ rows.mT / rows.shape[-1], state.shape[1])

    def _substeps(self, state: State, perturbation: State) -> int:
        """From the fastest rate near the state, which a few power iterations find."""
        rate = self.rate(state)
        for _ in range(3):
            perturbation = (self.rate(state + EPSILON * _unit(perturbation)) - rate) / EPSILON
        fastest = float(perturbation.flatten(1).square().mean(1).max().sqrt().nan_to_num())
        return max(1, min(MOST_SUBSTEPS, math.ceil(fastest / RATE_PER_SUBSTEP)))


def _perturbation(frames: Window, periodic: Sequence[bool]) -> State:
    """Noise at all scales, made from the frames so that it moves when they do."""
    noise = smooth = torch.sin(300 * frames[:, -1] + 110 * frames[:, -2])
    for _ in range(4):
        smooth = smooth + laplacian(smooth, periodic)
    return _unit(laplacian(noise, periodic) + _unit(smooth))


def _unit(state: State) -> State:
    return state / (state.square().mean(tuple(range(1, state.ndim)), keepdim=True).sqrt() + 1e-20)
