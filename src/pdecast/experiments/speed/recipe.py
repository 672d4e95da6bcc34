"""The baseline: the authors' way to run IC-NPDE, written from its description.

One sample's ordinary convolutions are mapped over the batch by `vmap`, and integrated by
`odeint_adjoint` in float32.
"""

import math
from collections.abc import Callable

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional
from torchdiffeq import odeint_adjoint

from pdecast.forecasters.icnpde.hypernetwork import Hypernetwork
from pdecast.forecasters.icnpde.operator import Operator, Theta, Weights
from pdecast.forecasters.trainable import State, Window

type Sample = Float[Tensor, "channel x y"]


def advance(operator: Operator, state: State, theta: Theta, substeps: int) -> State:
    """One frame, on a periodic plane."""
    weights = {name: each.contiguous() for name, each in operator.unpack(theta).items()}
    rate = torch.func.vmap(_rate_of_one(operator))

    def even_steps(rate: object, state: State, ends: Tensor) -> Tensor:
        return torch.linspace(ends[0], ends[-1], substeps + 1).to(ends)

    return odeint_adjoint(
        lambda time, state: rate(state, weights),
        state,
        state.new_tensor([0, 1]),
        method="rk4",
        options={"grid_constructor": even_steps},
        adjoint_params=tuple(weights.values()),
    )[-1]


def emit(hypernetwork: Hypernetwork, context: Window) -> Theta:
    """θ, with the input layer and the encoder run as convolutions. The blocks are ours."""
    frames = context.flatten(0, 1)
    side = math.prod(hypernetwork.kernels)
    frames = functional.pad(frames, (0, -frames.shape[3] % side, 0, -frames.shape[2] % side))
    patches = hypernetwork.encoders.of(2)(hypernetwork.inputs[0](frames))
    tokens = rearrange(patches, "(b t) width x y -> b t x y width", b=len(context))
    for block in hypernetwork.blocks:
        tokens = block(tokens, (True, True), slice(None))
    return hypernetwork.heads[0](hypernetwork.mlp(tokens.flatten(1, -2).mean(1)))


def _rate_of_one(operator: Operator) -> Callable[[Sample, Weights], Sample]:
    def rate(state: Sample, weights: Weights) -> Sample:
        def pointwise(maps: Tensor, name: str) -> Tensor:
            matrix, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
            return functional.conv2d(maps, matrix[..., None, None], bias)

        def layer(maps: Tensor, name: str) -> Tensor:
            affine = weights[f"{name}.scale"], weights[f"{name}.shift"]
            groups = operator.settings.groups
            return functional.gelu(functional.group_norm(pointwise(maps, name), groups, *affine))

        wrapped = functional.pad(state[None], [operator.stencil // 2] * 4, mode="circular")
        filtered = functional.conv2d(wrapped, weights["stencil.weight"], weights["stencil.bias"])
        hidden = layer(torch.cat([state[None], filtered], dim=1), "lift")
        for block in range(operator.settings.blocks):
            hidden = hidden + layer(layer(hidden, f"block{block}.widen"), f"block{block}.narrow")
        return pointwise(hidden, "output")[0]

    return rate
