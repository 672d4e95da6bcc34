"""AViT as a forecaster: the last frame's tokens are decoded into the next frame."""

from collections.abc import Sequence

from torch import nn

from pdecast.forecasters.avit.settings import AvitSettings
from pdecast.forecasters.layers import TRANSPOSED, PerDataset, PerDimension, cropped, output_layer
from pdecast.forecasters.next_frame import NextFrame
from pdecast.forecasters.trainable import Signature, State, Window
from pdecast.forecasters.transformer.patches import PatchTransformer, RmsNorm


class Avit(NextFrame):
    settings: AvitSettings

    def __init__(
        self, settings: AvitSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.transformer = PatchTransformer(settings, signatures)
        self.decoders = PerDimension(signatures, lambda dims: _patch_decoder(dims, settings))
        self.outputs = PerDataset(
            output_layer(each, settings.width // 4, settings.predicts) for each in signatures
        )

    def predict(self, context: Window, dataset: int) -> State:
        space = context.shape[3:]
        last = self.transformer.tokens(context, dataset, frames=slice(-1, None))
        last = last[:, 0].movedim(-1, 1)
        output = self.outputs[dataset](cropped(self.decoders.of(len(space))(last), space))
        return output if self.settings.predicts == "state" else context[:, -1] + output


def _patch_decoder(dims: int, settings: AvitSettings) -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs, outputs = settings.width, settings.width // 4
    for kernel in reversed(settings.patch_kernels):
        layers.append(
            TRANSPOSED[dims](inputs, outputs, kernel, kernel, bias=not settings.patch_norm)
        )
        layers += [RmsNorm(outputs), nn.GELU()] if settings.patch_norm else [nn.GELU()]
        inputs = outputs
    # The last convolution and the output layer are one linear map.
    return nn.Sequential(*layers[: -2 if settings.patch_norm else -1])
