"""What is measured on a standardised context without any weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor

from pdecast.forecasters.icnpde.operator import neighbourhoods
from pdecast.forecasters.trainable import Window

type FieldScale = Float[Tensor, "batch field"]

# They keep a field that is steady, or uniform, from being divided by zero.
LEAST_CHANGE, LEAST_SLOPE = 1e-6, 1e-3
NEIGHBOURHOOD = 3


@dataclass(frozen=True)
class Scales:
    """Each field's root mean square difference: between frames, and between neighbouring cells."""

    change: FieldScale
    slope: FieldScale

    @classmethod
    def of(cls, context: Window) -> Self:
        last = context[:, -1]
        slopes = [_mean_square(last.diff(dim=d)) for d in range(2, last.ndim) if last.shape[d] > 1]
        return cls(
            _mean_square(context.diff(dim=1).transpose(1, 2)).sqrt() + LEAST_CHANGE,
            torch.stack(slopes).mean(0).sqrt() + LEAST_SLOPE,
        )

    def logarithms(self) -> Float[Tensor, "batch 2*field"]:
        """Near zero for a change of 5% per frame, and a slope of 37% per cell."""
        return torch.cat([self.change.log() / 2 + 1.5, self.slope.log() + 1], dim=1)


def changes(context: Window, scales: Scales) -> Window:
    """From each frame to the next, with a root mean square of one."""
    ones = [1] * (context.ndim - 3)
    return context.diff(dim=1) / scales.change.view(len(context), 1, -1, *ones)


def correlations(
    context: Window, scales: Scales, periodic: Sequence[bool]
) -> Float[Tensor, "batch field*field*neighbour"]:
    """The mean product of each field's change with each field's difference to each neighbour.

    They are the right-hand side of a least-squares fit of linear stencils.
    """
    halfway = (context[:, 1:] + context[:, :-1]) / 2
    around = neighbourhoods(halfway.flatten(0, 1), NEIGHBOURHOOD, periodic)
    around = around.view(*halfway.shape[:3], -1, around.shape[-1])
    differences = (around - halfway.flatten(3)[:, :, :, None]) / scales.slope[
        :, None, :, None, None
    ]
    products = changes(context, scales).flatten(3) @ differences.flatten(2, 3).mT
    return products.mean(1).flatten(1) / around.shape[-1]


def _mean_square(values: Float[Tensor, "batch field ..."]) -> FieldScale:
    return values.square().flatten(2).mean(2)
