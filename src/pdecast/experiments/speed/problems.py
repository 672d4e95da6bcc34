"""Seeded inputs for the operator's benchmarks, and a check of this device against torchdiffeq."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torchdiffeq import odeint

from pdecast.experiments.speed.timing import require_close
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import IcnpdeSettings, OperatorSettings
from pdecast.forecasters.icnpde.solver import advance
from pdecast.forecasters.trainable import Signature, State

type Advance = Callable[[State, Theta], State]

# Shrinks the output layer, so that a frame changes the state by a few percent, as in the data.
OUTPUT_GAIN = 0.1
SUBSTEPS = 2
GRIDS = {(100,): (False,), (12, 20): (True, False), (5, 6, 7): (True, False, True)}
# Two samples of this are just large enough for a GPU to compile.
GPU_GRIDS = GRIDS | {(128, 256): (True, False)}


@dataclass(frozen=True)
class OperatorInputs:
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


def check_device(device: torch.device) -> None:
    """Raises unless values and gradients agree with float64 ones, in both precisions."""
    for shape, periodic in (GRIDS if device.type == "cpu" else GPU_GRIDS).items():
        sizes = OperatorSettings(width=16, groups=2)
        problem = OperatorInputs.draw(sizes, (2, 3, *shape), periodic, device)
        exact = OperatorInputs(problem.operator, problem.state.double(), problem.theta.double())
        expected = exact.train(partial(_by_torchdiffeq, problem.operator))
        for settings, tolerance in (
            (IcnpdeSettings(substeps=SUBSTEPS), 1e-4),
            (IcnpdeSettings(substeps=SUBSTEPS, precision="mixed"), 3e-2),
        ):
            found = problem.train(partial(advance, problem.operator, settings=settings))
            require_close(f"{settings.precision} on a grid of {shape}", found, expected, tolerance)


def _by_torchdiffeq(operator: Operator, state: State, theta: Theta) -> State:
    weights, times = operator.unpack(theta), torch.linspace(0, 1, SUBSTEPS + 1).to(state)
    return odeint(lambda time, state: operator(state, weights), state, times, method="rk4")[-1]
