"""The features of the correction: what the last few frames say of the equation's residual.

Every weight is shared by all fields and axes and sees a few cells only, so the features serve any
number of fields in any dimension, and move exactly as the frames do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.icnpde_fit.differences import edge_masks, laplacian, shifts
from pdecast.forecasters.trainable import State

type Features = Float[Tensor, "batch field *space feature"]
type FieldStatistics = Float[Tensor, "batch field value"]

PLAIN, SIGNALS = 13, 7


@dataclass(frozen=True)
class Moment:
    """A frame, and what is known when it is the latest."""

    state: State
    predicted: State
    """The change that the equation predicts from here."""
    changes: Sequence[State]
    """The two before, latest first."""
    residuals: Sequence[State]
    """Those changes, less what the equation had predicted."""
    carried: State
    """How the equation's rate responds to the latest residual."""


def plain_features(now: Moment, periodic: Sequence[bool]) -> Features:
    """The residuals carry on forcing and pressure; the changes stand for a hidden velocity."""
    edges = sum(edge_masks(now.state, periodic), torch.zeros_like(now.state))
    smoothed = [now.state, now.predicted, now.changes[0], now.residuals[0]]
    curved = laplacian(torch.cat(smoothed), periodic).chunk(len(smoothed))
    in_time = now.predicted, *now.changes, *now.residuals, now.carried
    at_edges = edges * now.changes[0], edges * curved[0]
    return torch.stack([*in_time, *curved, laplacian(curved[0], periodic), *at_edges], dim=-1)


class Fluxes(nn.Module):
    """Learned features, each the divergence of a signal times a gate, on the faces between cells.

    A gate can act as a limiter or a viscosity, and no flux changes a total.
    """

    def __init__(self, width: int, gates: int) -> None:
        super().__init__()
        self.gates = gates
        self.own = nn.Linear(SIGNALS + 3, width)
        self.pooled = nn.Linear(width, width)
        self.hidden = nn.Linear(width, width)
        self.gate = nn.Linear(width, gates * SIGNALS)

    def forward(
        self, now: Moment, periodic: Sequence[bool], units: FieldStatistics, shift: FieldStatistics
    ) -> Features:
        """`units` are the sizes of the signals, and `shift` is the hypernetwork's."""
        units, shift = (x.view(*x.shape[:2], *[1] * len(periodic), -1) for x in (units, shift))
        divergence = now.state.new_zeros(())
        for dim, wraps in enumerate(periodic, start=2):
            signals, around = face_signals(now, dim, wraps)
            signals = signals / units
            inputs = torch.cat([signals, around[..., :2] / units[..., :1], around[..., 2:]], dim=-1)
            own = functional.silu(self.own(inputs / (1 + inputs.abs() / 4)) + shift)
            hidden = functional.silu(self.hidden(own) + self.pooled(own.mean(1, keepdim=True)))
            gates = self.gate(hidden).tanh().unflatten(-1, (self.gates, SIGNALS))
            divergence = divergence + (gates * signals[..., None, :]).flatten(-2).diff(dim=dim)
        return divergence


def face_signals(now: Moment, dim: int, wraps: bool) -> tuple[Features, Features]:
    """The signals on each face, and the jumps next to it with the state on it."""
    faces = now.state.shape[dim] + 1
    outer_left, left, right, outer_right = shifts(now.state, dim, wraps, 2, faces)
    jump, before, after = right - left, left - outer_left, outer_right - right
    signals = [jump, before - 2 * jump + after]
    for each in (now.predicted, now.residuals[0]):
        behind, ahead = shifts(each, dim, wraps, 1, faces)
        signals += [(behind + ahead) / 2, ahead - behind]
    behind, ahead = shifts(now.changes[0], dim, wraps, 1, faces)
    around = before, after, (left + right) / 2
    return torch.stack([*signals, ahead - behind], dim=-1), torch.stack(around, dim=-1)
