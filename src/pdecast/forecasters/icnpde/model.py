"""IC-NPDE as a forecaster: emit θ from the context, then integrate f_θ from the last frame."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.icnpde.choices import Choice
from pdecast.forecasters.icnpde.hypernetwork import FixedTheta, Hypernetwork
from pdecast.forecasters.icnpde.operator import Operator, Theta
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.icnpde.solver import advance, uses_bfloat16
from pdecast.forecasters.icnpde.statistics import Scales
from pdecast.forecasters.icnpde.trial import Total, choose_backend
from pdecast.forecasters.trainable import (
    Batch,
    Scaling,
    Signature,
    Trainable,
    Window,
    floored_nrmse,
)
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

# With `context_units`, an output of one is a rate of this many of the context's changes.
OUTPUT_GAIN = 3


class Icnpde(Trainable):
    settings: IcnpdeSettings

    def __init__(
        self, settings: IcnpdeSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        self.frames = 2 if settings.measures_changes else 1
        self.operators = [Operator(settings.operator, each) for each in signatures]
        slots = [operator.slots for operator in self.operators]
        self.hypernetwork = (
            Hypernetwork(settings.hypernetwork, signatures, slots)
            if settings.hypernetwork
            else FixedTheta(slots)
        )

    @classmethod
    def frames_beyond(cls, settings: IcnpdeSettings) -> int:
        return settings.pushforward

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        """With the pushforward trick of Brandstetter et al. (2022): own frames take no gradient."""
        loss, dataset = self.error(batch), self.dataset_index(batch.grid)
        later = batch.context[:, :0] if batch.later is None else batch.later
        if not (ahead := min(later.shape[1], self.settings.pushforward)):
            return loss
        with torch.no_grad():
            own = self.rollout(batch.context, ahead, dataset)[0]
        last = self.rollout(torch.cat([batch.context, own], dim=1)[:, ahead:], 1, dataset)[0]
        late = floored_nrmse(last[:, 0], replace(batch, target=later[:, ahead - 1]))
        # The error grows about linearly with the lead.
        return loss + late.mean() / (1 + ahead)

    def rollout(
        self, context: Window, steps: int, dataset: int, donor: Window | None = None
    ) -> tuple[Window, dict[str, Tensor]]:
        """With a `donor`, the hypernetwork reads that in place of the context, and only once."""
        operator, frames = self.operators[dataset], list(context.split(1, dim=1))
        for step in range(steps):
            if step == 0 or (self.settings.emit == "each_step" and donor is None):
                scaling, standard = self._standardised(torch.cat(frames[step:], dim=1))
                read = standard if donor is None else self._standardised(donor)[1]
                theta = self.hypernetwork(read, dataset, uses_bfloat16(self.settings, read))
                theta = self._constrained(operator, theta, standard)
            if step == 0:
                diagnostics = {"theta": theta} | operator.parts(theta)
            before = scaling.standardise(frames[-1]).to(self.dtype)[:, 0]
            after = advance(operator, before, theta, self.settings)
            # Adding only the change keeps the context's precision, mask and constant fields.
            frames.append(frames[-1] + scaling.spread * (after - before)[:, None])
        return torch.cat(frames[-steps:], dim=1), diagnostics

    @torch.no_grad()
    def forecast_swapped(self, context: Frames, donor: Frames, steps: int, grid: Grid) -> Forecast:
        """The context keeps its own units, so this tests what the network itself has read."""
        own, other = (self.as_window(each, grid) for each in (context, donor))
        return self.as_forecast(
            *self.eval().rollout(own, steps, self.dataset_index(grid), other), grid
        )

    def choose_backend(self, shape: Sequence[int], total: Total) -> Choice | None:
        """For the preflight, whose model has one data set with states of this shape."""
        device = next(self.parameters()).device
        return choose_backend(self.operators[0], self.settings, shape, device, total)

    def _standardised(self, context: Window) -> tuple[Scaling, Window]:
        """By the whole context, even if only its last frames are read."""
        scaling = Scaling.of(context)
        read = context[:, -(self.settings.frames or 0) :]
        return scaling, scaling.standardise(read).to(self.dtype)

    def _constrained(self, operator: Operator, theta: Theta, context: Window) -> Theta:
        settings, weights = self.settings, operator.unpack(theta)
        if not (settings.zero_sum or settings.context_units):
            return theta
        stencils = weights["stencil.weight"].flatten(3)
        if settings.zero_sum:
            stencils = stencils - stencils.mean(3, keepdim=True)
        if settings.context_units:
            scales = Scales.of(context)
            # The mask of the edge cells, if it is an input, has no unit.
            slope = functional.pad(scales.slope, (0, stencils.shape[2] - context.shape[2]), value=1)
            stencils = stencils / slope[:, None, :, None]
            rate = OUTPUT_GAIN * scales.change
            weights["output.weight"] = rate[..., None] * weights["output.weight"]
            weights["output.bias"] = rate * weights["output.bias"]
        weights["stencil.weight"] = stencils
        return torch.cat([each.flatten(1) for each in weights.values()], dim=1)
