"""The denoiser: a U-Net of ConvNeXt blocks, each told how noisy its input is."""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.layers import TRANSPOSED, Maps, SameConvolution, cropped

type Noisiness = Float[Tensor, "batch 4*width"]

HEADS = 4


class Denoiser(nn.Module):
    def __init__(self, dims: int, width: int, levels: int) -> None:
        super().__init__()
        self.width = width
        self.embed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, 4 * width), nn.GELU()
        )
        self.level = DenoiserLevel(dims, width, levels)

    def forward(self, maps: Maps, step: Int[Tensor, " batch"], periodic: Sequence[bool]) -> Maps:
        angles = step[:, None] * torch.logspace(0, -4, self.width // 2).to(maps)
        noisiness = self.embed(torch.cat([angles.sin(), angles.cos()], dim=1))
        return self.level(maps, noisiness, periodic)


class DenoiserLevel(nn.Module):
    """Two blocks, the coarser levels or at the bottom attention, and two blocks more."""

    def __init__(self, dims: int, width: int, levels: int) -> None:
        super().__init__()
        self.before = nn.ModuleList(Block(dims, width, width) for _ in range(2))
        self.inner = Coarser(dims, width, levels - 1) if levels > 1 else Attention(width)
        self.after = nn.ModuleList([Block(dims, 2 * width, width), Block(dims, width, width)])

    def forward(self, maps: Maps, noisiness: Noisiness, periodic: Sequence[bool]) -> Maps:
        for block in self.before:
            maps = block(maps, noisiness, periodic)
        maps = torch.cat([maps, self.inner(maps, noisiness, periodic)], dim=1)
        for block in self.after:
            maps = block(maps, noisiness, periodic)
        return maps


class Coarser(nn.Module):
    def __init__(self, dims: int, width: int, levels: int) -> None:
        super().__init__()
        self.coarsen = SameConvolution(dims, width, width, 3, stride=2)
        self.level = DenoiserLevel(dims, width, levels)
        self.refine = TRANSPOSED[dims](width, width, 2, stride=2)

    def forward(self, maps: Maps, noisiness: Noisiness, periodic: Sequence[bool]) -> Maps:
        coarse = self.level(self.coarsen(maps, periodic), noisiness, periodic)
        return cropped(self.refine(coarse), maps.shape[2:])


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, width)
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)

    def forward(self, maps: Maps, noisiness: Noisiness, periodic: Sequence[bool]) -> Maps:
        cells = self.norm(maps).flatten(2).mT
        mixed, _ = self.attention(cells, cells, cells, need_weights=False)
        return maps + mixed.mT.reshape(maps.shape)


class Block(nn.Module):
    """A 7×7 convolution of each channel by itself, then two 3×3 ones that mix them."""

    def __init__(self, dims: int, inputs: int, width: int) -> None:
        super().__init__()
        self.spread = SameConvolution(dims, inputs, inputs, 7, groups=inputs)
        self.condition = nn.Linear(4 * width, inputs)
        self.norms = nn.ModuleList([nn.GroupNorm(1, inputs), nn.GroupNorm(1, width)])
        self.first = SameConvolution(dims, inputs, width, 3)
        self.second = SameConvolution(dims, width, width, 3)
        self.skip = SameConvolution(dims, inputs, width, 1) if inputs != width else None

    def forward(self, maps: Maps, noisiness: Noisiness, periodic: Sequence[bool]) -> Maps:
        shift = self.condition(noisiness).view(*maps.shape[:2], *[1] * len(periodic))
        hidden = self.first(self.norms[0](self.spread(maps, periodic) + shift), periodic)
        hidden = self.second(self.norms[1](functional.gelu(hidden)), periodic)
        return hidden + (maps if self.skip is None else self.skip(maps, periodic))
