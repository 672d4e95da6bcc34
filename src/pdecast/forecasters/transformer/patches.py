"""From frames to a token per patch and frame, and through the attention blocks."""

import math
from collections.abc import Sequence

from einops import rearrange
from torch import nn
from torch.nn import functional

from pdecast.forecasters.layers import CONVOLUTIONS, PerDataset, PerDimension
from pdecast.forecasters.trainable import Signature, Window
from pdecast.forecasters.transformer.attention import TimeSpaceBlock, Tokens
from pdecast.forecasters.transformer.settings import TransformerSettings


class PatchTransformer(nn.Module):
    def __init__(self, settings: TransformerSettings, signatures: Sequence[Signature]) -> None:
        super().__init__()
        self.signatures, self.patch = signatures, math.prod(settings.patch_kernels)
        width = settings.width
        self.inputs = PerDataset(
            CONVOLUTIONS[each.dims](len(each.fields), width // 4, 1) for each in signatures
        )
        self.encoders = PerDimension(
            signatures, lambda dims: _patch_encoder(dims, width, settings.patch_kernels)
        )
        self.blocks = nn.ModuleList(
            TimeSpaceBlock(width, settings.heads, settings.drop_path, settings.layer_scale)
            for _ in range(settings.blocks)
        )

    def tokens(self, context: Window, dataset: int) -> Tokens:
        space = context.shape[3:]
        to_whole_patches = [pad for cells in reversed(space) for pad in (0, -cells % self.patch)]
        frames = functional.pad(context.flatten(0, 1), to_whole_patches)
        patches = self.encoders.of(len(space))(self.inputs[dataset](frames))
        tokens = rearrange(patches, "(b t) width ... -> b t ... width", b=len(context))
        for block in self.blocks:
            tokens = block(tokens, self.signatures[dataset].periodic)
        return tokens


def _patch_encoder(dims: int, width: int, kernels: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for kernel in kernels[:-1]:
        layers += [CONVOLUTIONS[dims](width // 4, width // 4, kernel, stride=kernel), nn.GELU()]
    last = CONVOLUTIONS[dims](width // 4, width, kernels[-1], stride=kernels[-1])
    return nn.Sequential(*layers, last)
