"""Seeded inputs on which the operator is checked and timed.

An untrained model's own θ would not do: its output layer is zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.trainable import State

type Advance = Callable[[State, Theta], State]

# Shrinks the output layer, so that a frame changes the state by a few percent, as in the data.
OUTPUT_GAIN = 0.1


@dataclass(frozen=True)
class OperatorInputs:
    operator: Operator
    state: State
    theta: Theta

    @classmethod
    def draw(
        cls, operator: Operator, shape: Sequence[int], device: torch.device, seed: int = 0
    ) -> Self:
        """`shape` is the state's."""
        rng = torch.Generator().manual_seed(seed)
        parts = []
        for slot in operator.slots:
            spread = slot.spread * (OUTPUT_GAIN if slot.name.startswith("output") else 1)
            draws = 2 * torch.rand(shape[0], slot.size, generator=rng) - 1
            parts.append(slot.centre + spread * draws)
        state = torch.randn(*shape, generator=rng)
        return cls(operator, state.to(device), torch.cat(parts, dim=1).to(device))

    def __getitem__(self, samples: slice) -> Self:
        return replace(self, state=self.state[samples], theta=self.theta[samples])

    def double(self) -> Self:
        return replace(self, state=self.state.double(), theta=self.theta.double())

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


def loss_of(change: State) -> Tensor:
    return change.square().mean()
