"""The operator as two compiled CUDA graphs: one for its value, and one for its gradients.

A graph's replay overwrites what the last one wrote, and a frame takes up to 120 evaluations. So
each copies its result out and keeps only its inputs, from which the second graph starts again.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from pdecast.forecasters.icnpde.integrate import Rate
from pdecast.forecasters.icnpde.operator import Theta
from pdecast.forecasters.trainable import State


class GraphedRate:
    def __init__(self, rate: Rate) -> None:
        def value(state: State, theta: Theta) -> tuple[State]:
            return (rate(state, theta),)

        def gradients(state: State, theta: Theta, d_rate: State) -> tuple[State, Theta]:
            return torch.func.vjp(rate, state, theta)[1](d_rate)

        self.value, self.gradients = _replayed(value), _replayed(gradients)

    def __call__(self, state: State, theta: Theta) -> State:
        return _Evaluation.apply(state, theta, self)


def _replayed(function: Callable[..., tuple[Tensor, ...]]) -> Callable[..., list[Tensor]]:
    graph = torch.compile(function, dynamic=False, mode="reduce-overhead")

    def replay(*inputs: Tensor) -> list[Tensor]:
        torch.compiler.cudagraph_mark_step_begin()
        # Other strides, or a wish for gradients, would each be compiled anew.
        return [each.clone() for each in graph(*(each.detach().contiguous() for each in inputs))]

    return replay


class _Evaluation(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, state: State, theta: Theta, rate: GraphedRate) -> State:
        ctx.rate = rate
        ctx.save_for_backward(state, theta)
        return rate.value(state, theta)[0]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_rate: State) -> tuple[State, Theta, None]:
        d_state, d_theta = ctx.rate.gradients(*ctx.saved_tensors, d_rate)
        return d_state, d_theta, None
