"""The operator f_θ: a tiny network that stands for the right-hand side of a PDE.

It owns no weights. Each sample of a batch brings its own θ, so every layer is one batched
matrix product over all cells. This is its definition, and runs wherever `fused.py` does not.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from pdecast.forecasters.icnpde.settings import OperatorSettings
from pdecast.forecasters.trainable import Signature, State

type Theta = Float[Tensor, "batch theta"]
type Weights = dict[str, Float[Tensor, "batch ..."]]
type Activations = Float[Tensor, "batch channel cell"]


@dataclass(frozen=True)
class Slot:
    """One tensor of θ. An ordinary layer would draw it from `centre` ± `spread`."""

    name: str
    shape: tuple[int, ...]
    spread: float
    centre: float = 0.0
    starts_random: bool = True

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Operator:
    def __init__(self, settings: OperatorSettings, signature: Signature) -> None:
        self.settings, self.periodic = settings, signature.periodic
        self.stencil = settings.stencil_by_dataset.get(signature.dataset, settings.stencil)
        self.slots = tuple(self._slots(len(signature.fields)))

    def unpack(self, theta: Theta) -> Weights:
        parts = theta.split([slot.size for slot in self.slots], dim=1)
        return {
            slot.name: part.unflatten(1, slot.shape)
            for slot, part in zip(self.slots, parts, strict=True)
        }

    def parts(self, theta: Theta) -> dict[str, Float[Tensor, "batch ..."]]:
        """The stencils over (filter, input, *offset), and the blocks' matrices in one row."""
        weights = self.unpack(theta.detach())
        blocks = [name for name in weights if name.startswith("block") and name.endswith("weight")]
        return {
            "stencils": weights["stencil.weight"],
            "pointwise": torch.cat([weights[n].flatten(1) for n in blocks or ["lift.weight"]], 1),
        }

    def __call__(self, state: State, weights: Weights, bfloat16: bool = False) -> State:
        """The rate of change, per frame interval. `bfloat16` applies to the blocks alone."""
        inputs = self.inputs(state)
        differences = _linear(
            neighbourhoods(inputs, self.stencil, self.periodic), weights, "stencil"
        )
        hidden = self._layer(torch.cat([inputs.flatten(2), differences], dim=1), weights, "lift")
        for block in range(self.settings.blocks):
            widened = self._layer(
                hidden.bfloat16() if bfloat16 else hidden, weights, f"block{block}.widen"
            )
            hidden = hidden + self._layer(widened, weights, f"block{block}.narrow")
        return _linear(hidden, weights, "output").reshape(state.shape)

    def inputs(self, state: State) -> State:
        """The fields, and a mask of the edge cells if there are edges."""
        if all(self.periodic):
            return state
        return torch.cat([state, boundary_mask(state, self.periodic)], dim=1)

    def _layer(self, features: Activations, weights: Weights, name: str) -> Activations:
        """Linear, GroupNorm, GELU. With the batch folded into the channels, one fused norm gives
        each sample its own scale and shift."""
        features = _linear(features, weights, name)
        normalised = functional.group_norm(
            features.flatten(0, 1)[None],
            len(features) * self.settings.groups,
            weights[f"{name}.scale"].flatten().to(features.dtype),
            weights[f"{name}.shift"].flatten().to(features.dtype),
        )
        return functional.gelu(normalised).view_as(features)

    def _slots(self, fields: int) -> Iterator[Slot]:
        width, inputs = self.settings.width, fields + (not all(self.periodic))
        yield from _linear_slots(
            "stencil", width // 2, inputs, *[self.stencil] * len(self.periodic)
        )
        yield from _layer_slots("lift", width, inputs + width // 2)
        for block in range(self.settings.blocks):
            yield from _layer_slots(f"block{block}.widen", 2 * width, width)
            yield from _layer_slots(f"block{block}.narrow", width, 2 * width)
        # No norm or GELU here, which would rule out large negative rates. Starting from zero
        # makes an untrained model persistence instead of noise.
        yield from _linear_slots("output", fields, width, starts_random=False)


def neighbourhoods(state: State, size: int, periodic: Sequence[bool]) -> Activations:
    """Each cell's `size`-wide box of neighbours as channels, wrapped or padded with zeros."""
    reach = size // 2
    for dim, wraps in enumerate(periodic, start=2):
        cells = state.shape[dim]
        if wraps:
            # An index, unlike circular padding, also serves an axis shorter than the stencil.
            around = torch.arange(-reach, cells + reach, device=state.device) % cells
            state = state.index_select(dim, around)
        else:
            state = functional.pad(state, (0, 0) * (state.ndim - 1 - dim) + (reach, reach))
        shifted = [state.narrow(dim, offset, cells) for offset in range(size)]
        state = torch.stack(shifted, dim=2).flatten(1, 2)
    return state.flatten(2)


def boundary_mask(state: State, periodic: Sequence[bool]) -> Float[Tensor, "batch 1 *space"]:
    """One on the first and last cells of each bounded axis, zero elsewhere."""
    mask = torch.zeros_like(state[:, :1])
    for dim, wraps in enumerate(periodic, start=2):
        if not wraps:
            mask.select(dim, 0).fill_(1)
            mask.select(dim, -1).fill_(1)
    return mask


def _linear(features: Activations, weights: Weights, name: str) -> Activations:
    bias, matrix = (weights[f"{name}.{part}"].to(features.dtype) for part in ("bias", "weight"))
    return torch.baddbmm(bias[..., None], matrix.flatten(2), features)


def _linear_slots(
    name: str, outputs: int, *inputs: int, starts_random: bool = True
) -> Iterator[Slot]:
    spread = 1 / math.sqrt(math.prod(inputs))
    yield Slot(f"{name}.weight", (outputs, *inputs), spread, starts_random=starts_random)
    yield Slot(f"{name}.bias", (outputs,), spread, starts_random=starts_random)


def _layer_slots(name: str, outputs: int, inputs: int) -> Iterator[Slot]:
    yield from _linear_slots(name, outputs, inputs)
    yield Slot(f"{name}.scale", (outputs,), spread=0.5, centre=1.0, starts_random=False)
    yield Slot(f"{name}.shift", (outputs,), spread=0.5, starts_random=False)
