"""A U-Net as a forecaster: the last few frames are its input channels."""

from collections.abc import Sequence

import torch
from torch import nn

from pdecast.forecasters.layers import (
    TRANSPOSED,
    Maps,
    PerDataset,
    PerDimension,
    SameConvolution,
    cropped,
    output_layer,
)
from pdecast.forecasters.next_frame import NextFrame
from pdecast.forecasters.trainable import Signature, State, Window
from pdecast.forecasters.unet.settings import UnetSettings

NORMS = {1: nn.BatchNorm1d, 2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
POOLS = {1: nn.MaxPool1d, 2: nn.MaxPool2d, 3: nn.MaxPool3d}


class Unet(NextFrame):
    settings: UnetSettings

    def __init__(
        self, settings: UnetSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.frames, width = min(settings.frames, context), settings.width
        self.inputs = PerDataset(
            Layers(each.dims, self.frames * len(each.fields), width) for each in signatures
        )
        self.trunks = PerDimension(signatures, lambda dims: Level(dims, width, settings.levels))
        self.outputs = PerDataset(
            output_layer(each, width, settings.predicts) for each in signatures
        )

    def predict(self, context: Window, dataset: int) -> State:
        periodic = self.signatures[dataset].periodic
        maps = self.inputs[dataset](context[:, -self.frames :].flatten(1, 2), periodic)
        output = self.outputs[dataset](self.trunks.of(len(periodic))(maps, periodic))
        return output if self.settings.predicts == "state" else context[:, -1] + output


class Level(nn.Module):
    """Go to a grid half as fine, through the levels below, and back to join what was skipped."""

    def __init__(self, dims: int, width: int, levels: int) -> None:
        super().__init__()
        self.pool = POOLS[dims](2, ceil_mode=True)
        self.encode = Layers(dims, width, 2 * width)
        self.below = Level(dims, 2 * width, levels - 1) if levels > 1 else None
        self.refine = TRANSPOSED[dims](2 * width, width, 2, stride=2)
        self.decode = Layers(dims, 2 * width, width)

    def forward(self, maps: Maps, periodic: Sequence[bool]) -> Maps:
        coarse = self.encode(self.pool(maps), periodic)
        if self.below is not None:
            coarse = self.below(coarse, periodic)
        refined = cropped(self.refine(coarse), maps.shape[2:])
        return self.decode(torch.cat([maps, refined], dim=1), periodic)


class Layers(nn.Module):
    """Twice a 3×3 convolution, BatchNorm and tanh."""

    def __init__(self, dims: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            SameConvolution(dims, width, outputs, 3, bias=False) for width in (inputs, outputs)
        )
        self.norms = nn.ModuleList(NORMS[dims](outputs) for _ in self.convolutions)

    def forward(self, maps: Maps, periodic: Sequence[bool]) -> Maps:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            maps = norm(convolution(maps, periodic)).tanh()
        return maps
