"""Advancing a state by one frame interval under du/dt = f_θ(u)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from torchdiffeq import odeint, odeint_adjoint

from pdecast.forecasters.icnpde.operator import Weights
from pdecast.forecasters.icnpde.settings import Gradients
from pdecast.forecasters.trainable import State


def integrate(
    operator: Callable[[State, Weights], State],
    state: State,
    weights: Weights,
    *,
    substeps: int,
    gradients: Gradients = "checkpoint",
) -> State:
    """Take `substeps` fourth-order Runge-Kutta steps (the 3/8 rule); with none, return u + f(u).

    "checkpoint" gives the exact gradient of this computation and keeps one state per substep.
    "adjoint" keeps none and solves backwards in time instead. That is only as accurate as the
    substeps are short, and worse for dissipative operators, which are unstable in reverse.
    """
    if substeps == 0:
        return state + operator(state, weights)

    def rate(time: Tensor, state: State) -> State:
        return operator(state, weights)

    if gradients == "adjoint":

        def even_steps(rate: object, state: State, ends: Tensor) -> Tensor:
            return torch.linspace(ends[0], ends[-1], substeps + 1).to(ends)

        return odeint_adjoint(
            rate,
            state,
            state.new_tensor([0, 1]),
            method="rk4",
            options={"grid_constructor": even_steps},
            adjoint_params=tuple(weights.values()),
        )[-1]

    ends = state.new_tensor([0, 1 / substeps])

    def substep(state: State) -> State:
        return odeint(rate, state, ends, method="rk4")[-1]

    for _ in range(substeps - 1):
        state = checkpoint(substep, state, use_reentrant=False, preserve_rng_state=False)
    # The backward pass starts here, so recomputing this step would save no memory.
    return substep(state)
