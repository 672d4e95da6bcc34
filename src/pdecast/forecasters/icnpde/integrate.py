"""Advancing a state by one frame interval under du/dt = f_θ(u)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pdecast.forecasters.icnpde.operator import Theta
from pdecast.forecasters.icnpde.settings import Gradients
from pdecast.forecasters.trainable import State

type Rate = Callable[[State, Theta], State]


def integrate(
    rate: Rate,
    state: State,
    theta: Theta,
    *,
    substeps: int,
    gradients: Gradients = "checkpoint",
    limits_own_memory: bool = False,
) -> State:
    """Take `substeps` fourth-order Runge-Kutta steps (the 3/8 rule); with none, return u + f(u).

    "checkpoint" gives the exact gradient of this computation and keeps one state per substep,
    unless `rate` limits its own memory. "adjoint" keeps none and solves backwards in time
    instead. That is only as accurate as the substeps are short, and worse for dissipative
    operators, which are unstable in reverse.
    """
    if substeps == 0:
        return state + rate(state, theta)
    if gradients == "adjoint":
        return _with_adjoint(rate, state, theta, substeps)
    recomputes = torch.is_grad_enabled() and not limits_own_memory
    for remaining in reversed(range(substeps)):
        arguments = rate, state, theta, 1 / substeps
        # The backward pass starts at the last step, so recomputing that would save no memory.
        if recomputes and remaining:
            state = checkpoint(_substep, *arguments, use_reentrant=False, preserve_rng_state=False)
        else:
            state = _substep(*arguments)
    return state


def _substep(rate: Rate, state: State, theta: Theta, step: float) -> State:
    """torchdiffeq's `rk4`, without its checks, which make a GPU wait."""
    first = rate(state, theta)
    second = rate(state.add(first, alpha=step / 3), theta)
    third = rate(state.add(second.sub(first, alpha=1 / 3), alpha=step), theta)
    fourth = rate(state.add(first - second + third, alpha=step), theta)
    return state.add((first + fourth).add(second + third, alpha=3), alpha=step / 8)


def _with_adjoint(rate: Rate, state: State, theta: Theta, substeps: int) -> State:
    from torchdiffeq import odeint_adjoint

    def even_steps(rate: object, state: State, ends: Tensor) -> Tensor:
        return torch.linspace(ends[0], ends[-1], substeps + 1).to(ends)

    return odeint_adjoint(
        lambda time, state: rate(state, theta),
        state,
        state.new_tensor([0, 1]),
        method="rk4",
        options={"grid_constructor": even_steps},
        adjoint_params=(theta,),
    )[-1]
