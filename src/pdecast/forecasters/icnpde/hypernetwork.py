"""The hypernetwork ψ: reads a standardised context and emits the operator's weights θ."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from pdecast.forecasters.icnpde.operator import Slot, Theta
from pdecast.forecasters.icnpde.settings import HypernetworkSettings
from pdecast.forecasters.icnpde.statistics import NEIGHBOURHOOD, Scales, changes, correlations
from pdecast.forecasters.layers import PerDataset
from pdecast.forecasters.trainable import Signature, Window
from pdecast.forecasters.transformer.patches import PatchTransformer


class Hypernetwork(PatchTransformer):
    """A shared trunk between an input layer and a head for each data set."""

    def __init__(
        self,
        settings: HypernetworkSettings,
        signatures: Sequence[Signature],
        slots: Sequence[Sequence[Slot]],
    ) -> None:
        super().__init__(settings, signatures, per_field=2 if settings.reads_change else 1)
        self.settings, width, head_width = settings, settings.width, settings.head_width
        if settings.reads_change:
            self.scales = PerDataset(nn.Linear(2 * len(each.fields), width) for each in signatures)
        if settings.correlations:
            self.correlations = PerDataset(
                nn.Linear(len(each.fields) ** 2 * NEIGHBOURHOOD**each.dims, width)
                for each in signatures
            )
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, head_width),
            nn.GELU(),
            nn.Linear(head_width, head_width),
            nn.GELU(),
        )
        self.heads = PerDataset(
            WeightHead(head_width, each, settings.weight_bound) for each in slots
        )

    def forward(self, context: Window, dataset: int, bfloat16: bool = False) -> Theta:
        frames, pooled = context, []
        settings = self.settings
        scales = Scales.of(context) if settings.reads_change or settings.correlations else None
        if scales and settings.reads_change:
            # A coefficient relates a change to a derivative, so the two must meet in one token.
            frames = torch.cat([context[:, 1:], changes(context, scales)], dim=2)
            pooled.append(self.scales[dataset](scales.logarithms()))
        if scales and settings.correlations:
            products = correlations(context, scales, self.signatures[dataset].periodic)
            pooled.append(self.correlations[dataset](products))
        summary = self.tokens(frames, dataset, bfloat16).flatten(1, -2).mean(1)
        return self.heads[dataset](self.mlp(sum(pooled, summary)))


class FixedTheta(nn.Module):
    """The control without a hypernetwork: one learned θ for each data set, whatever the context."""

    def __init__(self, slots: Sequence[Sequence[Slot]]) -> None:
        super().__init__()
        bound = HypernetworkSettings.weight_bound
        self.heads = PerDataset(WeightHead(1, each, bound) for each in slots)

    def forward(self, context: Window, dataset: int, bfloat16: bool = False) -> Theta:
        return self.heads[dataset](context.new_zeros(len(context), 1))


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
