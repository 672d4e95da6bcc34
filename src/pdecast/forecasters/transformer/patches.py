"""From frames to a token per patch and frame, and through the attention blocks."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.layers import CONVOLUTIONS, Maps, PerDataset, PerDimension
from pdecast.forecasters.trainable import Signature, Window
from pdecast.forecasters.transformer.attention import TimeSpaceBlock, Tokens
from pdecast.forecasters.transformer.settings import TransformerSettings

EVERY_FRAME = slice(None)


class RmsNorm(nn.Module):
    """Divides each channel of a frame by its root mean square over space, and scales it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(channels))

    def forward(self, maps: Maps) -> Maps:
        return self.channels_last(maps.movedim(1, -1)[:, None])[:, 0].movedim(-1, 1)

    def channels_last(self, features: Float[Tensor, "batch time *space channel"]) -> Tensor:
        power = features.square().mean(tuple(range(2, features.ndim - 1)), keepdim=True)
        return features * (self.scale * (power + 1e-8).rsqrt())


class PatchTransformer(nn.Module):
    def __init__(
        self, settings: TransformerSettings, signatures: Sequence[Signature], per_field: int = 1
    ) -> None:
        super().__init__()
        self.signatures, self.kernels = signatures, settings.patch_kernels
        width = settings.width
        self.inputs = PerDataset(
            CONVOLUTIONS[each.dims](per_field * len(each.fields), width // 4, 1)
            for each in signatures
        )
        self.encoders = PerDimension(signatures, lambda dims: _patch_encoder(dims, settings))
        self.blocks = nn.ModuleList(
            TimeSpaceBlock(width, settings.heads, drop_path, settings.layer_scale)
            for drop_path in np.linspace(0, settings.drop_path, settings.blocks).tolist()
        )

    def tokens(
        self, context: Window, dataset: int, bfloat16: bool = False, frames: slice = EVERY_FRAME
    ) -> Tokens:
        """With `bfloat16`, the blocks multiply in it. The encoder never does."""
        tokens = self._encode(context, dataset)
        with torch.autocast(context.device.type, torch.bfloat16) if bfloat16 else nullcontext():
            for block in self.blocks:
                kept = frames if block is self.blocks[-1] else EVERY_FRAME
                tokens = block(tokens, self.signatures[dataset].periodic, kept)
        return tokens if self.blocks else tokens[:, frames]

    def _encode(self, context: Window, dataset: int) -> Tokens:
        """The input layer and the encoder, whose convolutions never overlap, as matrix products."""
        dims = context.ndim - 3
        pointwise: Any = self.inputs[dataset]
        encoder: Any = self.encoders.of(dims)
        first, *others = encoder
        features = _nested_patches(context, self.kernels)
        # Merged into the next layer, the input layer never widens the frames at full resolution.
        weight = first.weight.flatten(2).mT
        bias = weight.sum(1) @ pointwise.bias + (0 if first.bias is None else first.bias)
        features = functional.linear(
            features, (weight @ pointwise.weight.flatten(1)).flatten(1), bias
        )
        for layer in others:
            if isinstance(layer, RmsNorm):
                features = layer.channels_last(features)
            elif isinstance(layer, nn.GELU):
                features = layer(features)
            else:
                weight = layer.weight.movedim(1, -1).flatten(1)
                features = functional.linear(features.flatten(-2), weight, layer.bias)
        return features


def _nested_patches(context: Window, kernels: Sequence[int]) -> Float[Tensor, "batch time ..."]:
    """Over (batch, time, *patch), then an axis for each kernel's taps, the last kernel's first.

    The final axis has each tap's fields too. Grids are padded to whole patches.
    """
    side, space, depth = math.prod(kernels), context.shape[3:], len(kernels) + 1
    frames = functional.pad(
        context, [pad for cells in reversed(space) for pad in (0, -cells % side)]
    )
    patches = [cells // side for cells in frames.shape[3:]]
    digits = [size for count in patches for size in (count, *reversed(kernels))]
    by_kernel = [3 + axis * depth + level for level in range(depth) for axis in range(len(space))]
    nested = frames.reshape(*context.shape[:3], *digits).permute(0, 1, *by_kernel, 2)
    taps = [kernel ** len(space) for kernel in reversed(kernels[1:])]
    return nested.reshape(*context.shape[:2], *patches, *taps, -1)


def _patch_encoder(dims: int, settings: TransformerSettings) -> nn.Sequential:
    layers: list[nn.Module] = []
    for number, kernel in enumerate(settings.patch_kernels, start=1):
        outputs = settings.width if number == len(settings.patch_kernels) else settings.width // 4
        sizes = settings.width // 4, outputs, kernel, kernel
        layers.append(CONVOLUTIONS[dims](*sizes, bias=not settings.patch_norm))
        layers += [RmsNorm(outputs), nn.GELU()] if settings.patch_norm else [nn.GELU()]
    return nn.Sequential(*layers[:-1])
