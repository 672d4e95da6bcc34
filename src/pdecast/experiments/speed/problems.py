"""Seeded inputs for the operator's benchmarks and checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import OperatorSettings
from pdecast.forecasters.trainable import Signature, State

type Advance = Callable[[State, Theta], State]

# Shrinks the output layer, so that a frame changes the state by a few percent, as in the data.
OUTPUT_GAIN = 0.1


@dataclass(frozen=True)
class Problem:
    operator: Operator
    state: State
    theta: Theta

    @classmethod
    def draw(
        cls,
        settings: OperatorSettings,
        shape: Sequence[int],
        periodic: tuple[bool, ...],
        device: torch.device,
    ) -> Self:
        """`shape` is the state's."""
        operator = Operator(settings, signature_of(shape[1], periodic))
        rng = torch.Generator().manual_seed(0)
        parts = []
        for slot in operator.slots:
            spread = slot.spread * (OUTPUT_GAIN if slot.name.startswith("output") else 1)
            draws = 2 * torch.rand(shape[0], slot.size, generator=rng) - 1
            parts.append(slot.centre + spread * draws)
        state = torch.randn(*shape, generator=rng)
        return cls(operator, state.to(device), torch.cat(parts, dim=1).to(device))

    def train(self, advance: Advance) -> tuple[State, Theta]:
        """The change over a frame, and θ's gradient for a loss on it."""
        theta = self.theta.clone().requires_grad_()
        change = advance(self.state, theta) - self.state
        return change.detach(), torch.autograd.grad(loss_of(change), theta)[0]

    @torch.no_grad()
    def roll_out(self, advance: Advance, steps: int) -> tuple[State]:
        state = self.state
        for _ in range(steps):
            state = advance(state, self.theta)
        return (state - self.state,)

    @property
    def flops_per_evaluation(self) -> int:
        """Of the operator's matrix products, as the paper defines them."""
        weights = sum(slot.size for slot in self.operator.slots if slot.name.endswith("weight"))
        return 2 * weights * self.state[:, 0].numel()


def signature_of(fields: int, periodic: tuple[bool, ...]) -> Signature:
    return Signature("benchmark", tuple(f"u{number}" for number in range(fields)), periodic)


def loss_of(change: State) -> Tensor:
    return change.square().mean()
