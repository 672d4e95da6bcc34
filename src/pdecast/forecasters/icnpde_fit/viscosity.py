"""Artificial viscosity, which acts only where a forecast is rougher or larger than its context."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch

from pdecast.forecasters.icnpde_fit.differences import laplacian, shifts
from pdecast.forecasters.icnpde_fit.equation import Equation
from pdecast.forecasters.trainable import State


@dataclass(frozen=True)
class Viscosity:
    equation: Equation
    roughest: State
    latitude: State
    """One, or more for an equation that fits so closely that its surprises are believed."""

    @classmethod
    def of(cls, states: Sequence[State], equation: Equation, latitude: State) -> Self:
        roughness = torch.stack([_roughness(each, equation.periodic) for each in states]).amax(0)
        space = tuple(range(2, roughness.ndim))
        return cls(equation, latitude * roughness.amax(space, keepdim=True) + 1e-6, latitude)

    def excess(self, state: State) -> State:
        """How far the state lies outside the range that the equation is believed in."""
        low, high = self.equation.low, self.equation.high
        outside = (state - high).relu() + (low - state).relu()
        return outside / ((high - low) * self.latitude + 1e-6)

    def need(self, state: State) -> State:
        """From none to one in each cell, the same for all fields."""
        rougher = _roughness(state, self.equation.periodic) / self.roughest - 1
        return torch.maximum(rougher, 10 * self.excess(state)).clamp(0, 1).amax(1, keepdim=True)

    def applied(self, state: State, need: State) -> State:
        """At its strongest, it removes the finest wave in one frame. It changes no total."""
        periodic, present = self.equation.periodic, self.equation.present
        strength = need / (4 * len(periodic))
        change = torch.zeros_like(state)
        for dim, wraps in enumerate(periodic, start=2):
            faces = state.shape[dim] + 1
            behind, ahead = shifts(state, dim, wraps, 1, faces)
            open_faces = torch.mul(*shifts(present, dim, wraps, 1, faces))
            nearby = torch.stack(shifts(strength, dim, wraps, 2, faces)).amax(0)
            change = change + (open_faces * nearby * (ahead - behind)).diff(dim=dim)
        return state + change


def _roughness(state: State, periodic: Sequence[bool]) -> State:
    return laplacian(laplacian(state, periodic), periodic).abs()
