"""Quicker forms of a network's linear layers, which stand in for them while it decodes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from pdecast.forecasters.compilation import has_native_bfloat16

# Packed weights are a second copy, which a large model might not have room for.
PACKED_BYTES = 2**30

type Features = Float[Tensor, "*place feature"]
type Forwards = dict[nn.Module, Callable[[Features], Features]]


@contextmanager
def standing_in(forwards: Forwards) -> Iterator[None]:
    for layer, forward in forwards.items():
        vars(layer)["forward"] = forward
    try:
        yield
    finally:
        for layer in forwards:
            del vars(layer)["forward"]


def packed(network: nn.Module) -> Forwards:
    """With bfloat16 weights in oneDNN's own layout. Else it rearranges them at every token."""
    forwards: Forwards = {}
    left = PACKED_BYTES
    if torch.backends.mkldnn.is_available() and has_native_bfloat16(torch.device("cpu")):
        for layer in network.modules():
            if type(layer) is not nn.Linear or not layer.weight.is_cpu:
                continue
            if layer.weight.dtype == torch.bfloat16 and (left := left - layer.weight.nbytes) >= 0:
                weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach())
                forwards[layer] = partial(_multiply_packed, weight, layer.bias)
    return forwards


def narrowed(layer: nn.Module, wanted: Int[Tensor, " output"]) -> Forwards:
    """With all but the `wanted` outputs left at zero, and each in its usual place."""
    if type(layer) is not nn.Linear:
        return {}
    weight, bias = layer.weight[wanted], None if layer.bias is None else layer.bias[wanted]

    def forward(features: Features) -> Features:
        outputs = nn.functional.linear(features, weight, bias)
        zeros = outputs.new_zeros(*features.shape[:-1], layer.out_features)
        return zeros.index_copy_(-1, wanted, outputs)

    return {layer: forward}


def _multiply_packed(weight: Tensor, bias: Tensor | None, features: Features) -> Features:
    return torch.ops.mkldnn._linear_pointwise.default(features, weight, bias, "none", [], "")
