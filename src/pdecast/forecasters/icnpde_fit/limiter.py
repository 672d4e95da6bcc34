"""The limiter: where a forecast is rougher or larger than its context, it diffuses and slows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch

from pdecast.forecasters.icnpde_fit.differences import laplacian, rms, shifts
from pdecast.forecasters.icnpde_fit.ridge import RidgeFit
from pdecast.forecasters.trainable import State

# A cell stops this far outside the range that its equation is believed in, and only diffuses.
RUNAWAY = 0.1
# In multiples of the context's roughest cell. Each is at full strength one multiple later.
VISCOUS_FROM, SLOWED_FROM = 1, 2
# An equation that leaves less than this share of a frame's change is believed further.
TRUSTED = 0.01
# Or the round-off in a constant field would count as a runaway, and stop the others.
FAINT = 1e-5


class Limits(NamedTuple):
    """Each is from none to one, and the same for all fields."""

    friction: State
    viscosity: State


@dataclass(frozen=True)
class Limiter:
    equation: RidgeFit
    roughest: State
    latitude: State

    @classmethod
    def of(
        cls,
        equation: RidgeFit,
        states: Sequence[State],
        changes: Sequence[State],
        residuals: Sequence[State],
    ) -> Self:
        roughness = torch.cat([_roughness(each, equation.periodic) for each in states], dim=2)
        roughest = roughness.amax(tuple(range(2, roughness.ndim)), keepdim=True) + FAINT
        unexplained = (rms(torch.cat([*residuals], 2)) + 1e-9) / (
            rms(torch.cat([*changes], 2)) + 1e-6
        )
        return cls(equation, roughest, 1 + TRUSTED / unexplained.mean(1, keepdim=True))

    def limits(self, proposed: State) -> Limits:
        low, high, periodic = self.equation.low, self.equation.high, self.equation.periodic
        outside = (proposed - high).relu() + (low - proposed).relu()
        runaway = outside / (RUNAWAY * (high - low) * self.latitude + FAINT)
        rough = _roughness(proposed, periodic) / (self.roughest * self.latitude)
        friction, viscosity = (
            torch.maximum(rough - onset, runaway).clamp(0, 1).amax(1, keepdim=True)
            for onset in (SLOWED_FROM, VISCOUS_FROM)
        )
        for dim, wraps in enumerate(periodic, start=2):
            viscosity = torch.stack(shifts(viscosity, dim, wraps, 1, proposed.shape[dim])).amax(0)
        return Limits(friction, viscosity)

    def diffused(self, state: State, viscosity: State) -> State:
        """At its strongest, it removes the finest wave in one frame. It changes no total."""
        periodic, present = self.equation.periodic, self.equation.present
        strength, change = viscosity / (4 * len(periodic)), torch.zeros_like(state)
        for dim, wraps in enumerate(periodic, start=2):
            faces = state.shape[dim] + 1
            behind, ahead = shifts(state, dim, wraps, 1, faces)
            open_faces = torch.mul(*shifts(present, dim, wraps, 1, faces))
            nearby = torch.maximum(*shifts(strength, dim, wraps, 1, faces))
            change = change + (open_faces * nearby * (ahead - behind)).diff(dim=dim)
        return state + change


def _roughness(state: State, periodic: Sequence[bool]) -> State:
    return laplacian(laplacian(state, periodic), periodic).abs()
