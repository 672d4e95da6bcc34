"""The hypernetwork ψ: reads a standardised context and emits the operator's weights θ."""

import math
from collections.abc import Sequence

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.attention import TimeSpaceBlock, Tokens
from pdecast.forecasters.icnpde.operator import Slot
from pdecast.forecasters.icnpde.settings import HypernetworkSettings
from pdecast.forecasters.trainable import Signature, Window

CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}


class Hypernetwork(nn.Module):
    """A shared trunk between an input layer and a head for each data set."""

    def __init__(
        self,
        settings: HypernetworkSettings,
        signatures: Sequence[Signature],
        slots: Sequence[Sequence[Slot]],
    ) -> None:
        super().__init__()
        self.signatures, self.patch = signatures, math.prod(settings.patch_kernels)
        width, head_width = settings.width, settings.head_width
        self.inputs = nn.ModuleList(
            CONVOLUTIONS[len(each.periodic)](len(each.fields), width // 4, 1) for each in signatures
        )
        self.encoders = nn.ModuleDict(
            {
                f"{dims}d": _patch_encoder(dims, width, settings.patch_kernels)
                for dims in sorted({len(each.periodic) for each in signatures})
            }
        )
        self.blocks = nn.ModuleList(
            TimeSpaceBlock(width, settings.heads, settings.drop_path)
            for _ in range(settings.blocks)
        )
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, head_width),
            nn.GELU(),
            nn.Linear(head_width, head_width),
            nn.GELU(),
        )
        self.heads = nn.ModuleList(
            WeightHead(head_width, each, settings.weight_bound) for each in slots
        )

    def forward(self, context: Window, dataset: int) -> Float[Tensor, "batch theta"]:
        tokens = self._tokenise(context, dataset)
        for block in self.blocks:
            tokens = block(tokens, self.signatures[dataset].periodic)
        return self.heads[dataset](self.mlp(tokens.flatten(1, -2).mean(1)))

    def _tokenise(self, context: Window, dataset: int) -> Tokens:
        space = context.shape[3:]
        to_whole_patches = [pad for cells in reversed(space) for pad in (0, -cells % self.patch)]
        frames = functional.pad(context.flatten(0, 1), to_whole_patches)
        patches = self.encoders[f"{len(space)}d"](self.inputs[dataset](frames))
        return rearrange(patches, "(b t) width ... -> b t ... width", b=len(context))


class WeightHead(nn.Module):
    """The layer that emits θ, through a scaled sigmoid that keeps each weight in its range."""

    centre: Float[Tensor, " theta"]
    reach: Float[Tensor, " theta"]

    def __init__(self, width: int, slots: Sequence[Slot], bound: float) -> None:
        super().__init__()

        def per_weight(values: list[float]) -> Float[Tensor, " theta"]:
            return torch.tensor(values).repeat_interleave(torch.tensor([s.size for s in slots]))

        self.register_buffer("centre", per_weight([s.centre for s in slots]), persistent=False)
        reach = per_weight([bound * s.spread for s in slots])
        self.register_buffer("reach", reach, persistent=False)
        # Training starts from an ordinary initial operator that hardly depends on the context.
        self.linear = nn.Linear(width, len(reach))
        with torch.no_grad():
            self.linear.weight.mul_(0.1)
            self.linear.bias.uniform_(-1 / bound, 1 / bound)
            self.linear.bias.mul_(per_weight([float(s.starts_random) for s in slots]))

    def forward(self, summary: Float[Tensor, "batch width"]) -> Float[Tensor, "batch theta"]:
        return self.centre + self.reach * torch.tanh(self.linear(summary))


def _patch_encoder(dims: int, width: int, kernels: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for kernel in kernels[:-1]:
        layers += [CONVOLUTIONS[dims](width // 4, width // 4, kernel, stride=kernel), nn.GELU()]
    last = CONVOLUTIONS[dims](width // 4, width, kernels[-1], stride=kernels[-1])
    return nn.Sequential(*layers, last)
