"""neuraloperator's FNO as a forecaster: the last few frames are its input channels."""

from collections.abc import Sequence
from typing import Any

from torch import nn
from torch.nn import functional

from pdecast.forecasters.fno.settings import FnoSettings
from pdecast.forecasters.layers import CONVOLUTIONS, PerDataset, PerDimension, cropped, output_layer
from pdecast.forecasters.next_frame import NextFrame
from pdecast.forecasters.trainable import Signature, State, Window
from pdecast.imports import optional

# The library's network has one size of input and output, so each data set is mapped to this one.
CHANNELS = 32
# A Fourier series joins the two ends of an axis. This share of zeros keeps bounded ones apart.
MARGIN = 1 / 8


class Fno(NextFrame):
    settings: FnoSettings
    # Its modes count waves across the box.
    needs_its_shape = True

    def __init__(
        self, settings: FnoSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.frames = min(settings.frames, context)
        self.inputs = PerDataset(
            CONVOLUTIONS[each.dims](self.frames * len(each.fields), CHANNELS, 1)
            for each in signatures
        )
        self.trunks = PerDimension(signatures, lambda dims: _network(dims, settings))
        self.outputs = PerDataset(
            output_layer(each, CHANNELS, settings.predicts) for each in signatures
        )
        self.register_state_dict_post_hook(_drop_metadata)

    def predict(self, context: Window, dataset: int) -> State:
        space, periodic = context.shape[3:], self.signatures[dataset].periodic
        margins = [
            0 if wraps else int(MARGIN * n) for n, wraps in zip(space, periodic, strict=True)
        ]
        maps = self.inputs[dataset](context[:, -self.frames :].flatten(1, 2))
        maps = functional.pad(maps, [pad for margin in reversed(margins) for pad in (0, margin)])
        output = self.outputs[dataset](cropped(self.trunks.of(len(space))(maps), space))
        return output if self.settings.predicts == "state" else context[:, -1] + output


def _network(dims: int, settings: FnoSettings) -> nn.Module:
    return optional("neuralop.models").FNO(
        n_modes=(settings.modes,) * dims,
        in_channels=CHANNELS,
        out_channels=CHANNELS,
        hidden_channels=settings.width,
        n_layers=settings.blocks,
    )


def _drop_metadata(module: nn.Module, state: dict[str, Any], *_: Any) -> None:
    """The library files its constructor's arguments among the weights, which are tensors only."""
    state.pop("_metadata", None)
