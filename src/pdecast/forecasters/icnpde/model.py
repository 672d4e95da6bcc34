"""IC-NPDE as a forecaster: emit θ from the context, then integrate f_θ from the last frame."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pdecast.forecasters.icnpde.hypernetwork import Hypernetwork
from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.icnpde.solver import advance, uses_bfloat16
from pdecast.forecasters.trainable import Scaling, Signature, Trainable, Window


class Icnpde(Trainable):
    """Its diagnostics are the first step's `theta`, and its parts `stencils` and `pointwise`."""

    settings: IcnpdeSettings

    def __init__(
        self, settings: IcnpdeSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.operators = [Operator(settings.operator, each) for each in signatures]
        self.hypernetwork = Hypernetwork(
            settings.hypernetwork, signatures, [operator.slots for operator in self.operators]
        )

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        operator, dtype = self.operators[dataset], self.dtype
        frames = list(context.split(1, dim=1))
        for step in range(steps):
            if step == 0 or self.settings.emit == "each_step":
                window = torch.cat(frames[step:], dim=1)
                scaling = Scaling.of(window)
                standard = scaling.standardise(window).to(dtype)
                theta = self.hypernetwork(standard, dataset, uses_bfloat16(self.settings, standard))
            if step == 0:
                diagnostics = {"theta": theta} | operator.parts(theta)
            before = scaling.standardise(frames[-1]).to(dtype)[:, 0]
            after = advance(operator, before, theta, self.settings)
            # Adding only the change keeps the context's precision, mask and constant fields.
            frames.append(frames[-1] + scaling.spread * (after - before)[:, None])
        return torch.cat(frames[-steps:], dim=1), diagnostics
