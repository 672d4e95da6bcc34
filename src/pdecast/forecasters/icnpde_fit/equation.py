"""The equation in named terms that a context follows: its fit, and its integration."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from pdecast.forecasters.icnpde_fit.differences import laplacian
from pdecast.forecasters.icnpde_fit.named import named_terms
from pdecast.forecasters.trainable import State, Window

type Terms = Float[Tensor, "batch term cell"]

# How far past the context's range, as a share of it, a polynomial is believed.
MARGIN = 0.3
# What the context is worth in independent values: its errors are alike from cell to cell.
EVIDENCE = 15
# Ripples that the context does not show are taken to decay at rates between these, per frame.
LEAST_DECAY, FINEST_DECAY = 0.02, 0.8
REWEIGHTINGS = 4
NUDGE = 1e-2
# Runge-Kutta is stable up to 2.8, and the state's stiffness changes along a rollout.
RATE_PER_SUBSTEP, MOST_SUBSTEPS = 1.5, 32


@dataclass(frozen=True)
class Equation:
    periodic: Sequence[bool]
    present: State
    """One where there is data, and zero on masked cells."""
    low: State
    high: State
    coefficients: Float[Tensor, "batch field term"] | None = None
    substeps: int = 1

    @classmethod
    def fit(
        cls, frames: Window, present: State, periodic: Sequence[bool], caution: float = 1
    ) -> Self:
        """A ridge solve on Simpson's rule, reweighted until it leans on few terms.

        Both penalties scale with what is left unexplained, so they leave an exact fit alone.
        """
        over = (1, *range(3, frames.ndim))
        low, high = frames.amin(over, keepdim=True)[:, 0], frames.amax(over, keepdim=True)[:, 0]
        blank = cls(periodic, present, low - MARGIN * (high - low), high + MARGIN * (high - low))
        gram, moments, power = blank._normal_equations(frames)
        last, ripples = frames[:, -1], _ripples(frames, periodic)
        response = (blank._terms(last + NUDGE * ripples) - blank._terms(last)).double() / NUDGE
        ripple_gram = response @ response.mT / response.shape[-1]
        decay = FINEST_DECAY * laplacian(ripples, periodic) - LEAST_DECAY * ripples
        ripple_moments = decay.flatten(2).double() @ response.mT / response.shape[-1]

        families = named_terms(last, last, periodic)
        sizes = gram.new_tensor([size for each, size in families for _ in range(each.shape[1])])
        variance, missed = sizes.square(), 1e-2 * power
        for _ in range(REWEIGHTINGS):
            weight = caution * missed + (caution - 1) * 1e-6 * power
            ridge = torch.diag_embed((weight / EVIDENCE + 1e-14) / variance)
            matrix = gram[:, None] + weight[..., None] * ripple_gram[:, None] + ridge
            solved = torch.linalg.solve(matrix, moments + weight * ripple_moments)
            missed = power + (solved * (solved @ gram - 2 * moments)).sum(-1, keepdim=True)
            missed, variance = missed.clamp(min=1e-14), sizes * (solved.abs() + 1e-4 * sizes)
        fitted = replace(blank, coefficients=solved.to(frames.dtype))
        return replace(fitted, substeps=fitted._substeps(last, laplacian(ripples, periodic)))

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

    def _terms(self, state: State) -> Terms:
        families = named_terms(state, state.clamp(self.low, self.high), self.periodic)
        return torch.cat([each for each, _ in families], dim=1).flatten(2)

    def _normal_equations(self, frames: Window) -> tuple[Tensor, Tensor, Tensor]:
        """Summed frame by frame, so that a large grid holds the terms of only three."""
        everywhere = self.present.amin(1, keepdim=True).flatten(2)
        terms: deque[Terms] = deque(maxlen=3)
        sums = frames.new_zeros((), dtype=torch.float64)
        for time, frame in enumerate(frames.unbind(1)):
            terms.append(self._terms(frame))
            if time >= 2:
                change = (frame - frames[:, time - 2]).flatten(2) / 2
                mean = (terms[0] + 4 * terms[1] + terms[2]) / 6
                both = (everywhere * torch.cat([mean, change], dim=1)).double()
                sums = sums + both @ both.mT
        sums = sums / ((frames.shape[1] - 2) * everywhere.sum(2, keepdim=True).clamp(min=1))
        count = terms[0].shape[1]
        power = sums[:, count:, count:].diagonal(dim1=1, dim2=2)[..., None]
        return sums[:, :count, :count], sums[:, count:, :count], power

    def _substeps(self, state: State, ripples: State) -> int:
        """From the fastest rate near the state, which a few power iterations find."""
        rate = self.rate(state)
        for _ in range(3):
            ripples = (self.rate(state + NUDGE * _unit(ripples)) - rate) / NUDGE
        fastest = float(ripples.flatten(1).square().mean(1).max().sqrt().nan_to_num())
        return max(1, min(MOST_SUBSTEPS, math.ceil(fastest / RATE_PER_SUBSTEP)))


def _ripples(frames: Window, periodic: Sequence[bool]) -> State:
    """Noise at all scales, made from the frames so that it moves when they do."""
    noise = smooth = torch.sin(300 * frames[:, -1] + 110 * frames[:, -2])
    for _ in range(4):
        smooth = smooth + laplacian(smooth, periodic)
    return _unit(laplacian(noise, periodic) + _unit(smooth))


def _unit(state: State) -> State:
    return state / (state.square().mean(tuple(range(1, state.ndim)), keepdim=True).sqrt() + 1e-20)
