"""Layers for networks that serve several data sets, with one to three space axes each."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from pdecast.forecasters.trainable import Signature
from pdecast.settings import Predicts

type Maps = Float[Tensor, "batch channel *space"]

CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}
TRANSPOSED = {1: nn.ConvTranspose1d, 2: nn.ConvTranspose2d, 3: nn.ConvTranspose3d}


class PerDataset(nn.ModuleList):
    """A layer for each data set. Fine-tuning starts these afresh, and keeps all others."""


class PerDimension(nn.ModuleDict):
    """A module for each number of space axes among the data sets, which those data sets share."""

    def __init__(self, signatures: Sequence[Signature], build: Callable[[int], nn.Module]) -> None:
        super().__init__({f"{dims}d": build(dims) for dims in sorted({s.dims for s in signatures})})

    def of(self, dims: int) -> nn.Module:
        return self[f"{dims}d"]


class SameConvolution(nn.Module):
    """A convolution that keeps the grid: it wraps on periodic axes, and sees zeros past others."""

    def __init__(self, dims: int, inputs: int, outputs: int, size: int, **options: Any) -> None:
        super().__init__()
        self.reach = size // 2
        self.convolution = CONVOLUTIONS[dims](inputs, outputs, size, **options)

    def forward(self, maps: Maps, periodic: Sequence[bool]) -> Maps:
        return self.convolution(with_halo(maps, self.reach, periodic))


def with_halo(maps: Maps, reach: int, periodic: Sequence[bool]) -> Maps:
    """Add `reach` cells on every side: the far side's on a periodic axis, and zeros on others."""
    for dim, wraps in enumerate(periodic, start=2):
        cells = maps.shape[dim]
        if wraps:
            # Unlike circular padding, this also serves an axis that is shorter than the reach.
            tiled = torch.cat([maps] * -(-reach // cells), dim) if reach > cells else maps
            before = tiled.narrow(dim, tiled.shape[dim] - reach, reach)
            maps = torch.cat([before, maps, tiled.narrow(dim, 0, reach)], dim)
        else:
            maps = functional.pad(maps, (0, 0) * (maps.ndim - 1 - dim) + (reach, reach))
    return maps


def cropped(maps: Maps, space: Sequence[int]) -> Maps:
    """Undo the rounding up of a grid that did not halve evenly, or fill whole patches."""
    for dim, cells in enumerate(space, start=2):
        maps = maps.narrow(dim, 0, cells)
    return maps


def output_layer(signature: Signature, width: int, predicts: Predicts = "change") -> nn.Module:
    """Pointwise. One that predicts the change starts small, and so near persistence."""
    layer = CONVOLUTIONS[signature.dims](width, len(signature.fields), 1)
    if predicts == "change":
        with torch.no_grad():
            for parameter in layer.parameters():
                parameter.mul_(0.1)
    return layer
