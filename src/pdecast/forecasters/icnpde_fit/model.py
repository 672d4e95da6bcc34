"""`icnpde_fit` as a forecaster: fit an equation, fit a correction to it, and step with both."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.icnpde_fit.correction import Correction
from pdecast.forecasters.icnpde_fit.settings import IcnpdeFitSettings
from pdecast.forecasters.icnpde_fit.stepper import CorrectedStepper
from pdecast.forecasters.trainable import (
    Batch,
    Scaling,
    Signature,
    State,
    Trainable,
    Window,
    floored_nrmse,
    per_sample,
)
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

# Training keeps some 20 kB for each cell and field, so it sees only a part of a large grid.
MOST_TRAINING_CELLS = 96**2


class IcnpdeFit(Trainable):
    """It has no layers for a data set, so it forecasts any fields on any grid."""

    settings: IcnpdeFitSettings
    frames = 4
    needs_its_resolution = False
    partner: str | None = "terms"

    def __init__(
        self, settings: IcnpdeFitSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        if context < self.frames:
            raise PdecastError(f"icnpde_fit needs a context of {self.frames} frames or more")
        self.correction = Correction(settings)
        self.partner = self.partner if settings.tries_terms else None

    @classmethod
    def frames_beyond(cls, settings: IcnpdeFitSettings) -> int:
        return settings.unroll - 1

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        """The logarithm of NRMSE, along a rollout."""
        parts = batch.context, batch.target[:, None], batch.later
        frames = torch.cat([each for each in parts if each is not None], dim=1)
        frames, periodic = _cropped(frames, batch.grid.periodic)
        context, targets = frames.tensor_split([batch.context.shape[1]], dim=1)
        predicted = self._rollout(context, targets.shape[1], periodic)
        errors = [
            floored_nrmse(each, replace(batch, context=context, target=target))
            for each, target in zip(predicted.unbind(1), targets.unbind(1), strict=True)
        ]
        # Errors under 1e-4 count as equal.
        return (torch.stack(errors) + 1e-4).log().mean()

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        return self._rollout(context, steps, self.signatures[dataset].periodic), {}

    @torch.no_grad()
    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if context.shape[1] < self.frames or min(grid.shape) < 2:
            raise PdecastError(
                f"icnpde_fit needs {self.frames} frames, and 2 cells along each axis"
            )
        return Forecast.concatenate([self._one(each[None], steps, grid) for each in context])

    def _rollout(self, context: Window, steps: int, periodic: Sequence[bool]) -> Window:
        stepper = self._stepper(context, periodic)
        return _physical(context, [step.state for step in islice(stepper, steps)])

    def _one(self, given: Frames, steps: int, grid: Grid) -> Forecast:
        device = next(self.parameters()).device
        context = torch.as_tensor(given[:, -self.context :].copy(), device=device).double()
        states, damped, stalled = [], [], []
        for state, limits in islice(self._stepper(context, grid.periodic), steps):
            states.append(state)
            damped.append(float((limits.viscosity > 0).float().mean()))
            stalled.append(float((limits.friction > 0.5).any()))
        values, fell_back = _physical(context, states).cpu().numpy(), np.maximum.accumulate(stalled)
        return Forecast(values, damped=np.array([damped]), fell_back=fell_back[None])

    def _stepper(self, context: Window, periodic: Sequence[bool]) -> CorrectedStepper:
        frames = Scaling.of(context).standardise(context).to(self.dtype)
        present = (~context[:, -1].isnan()).to(frames)
        conserves = self.settings.conserves
        return CorrectedStepper(frames, present, periodic, self.correction, conserves=conserves)


def _cropped(frames: Window, periodic: Sequence[bool]) -> tuple[Window, list[bool]]:
    """A random box of the grid, whose cut edges are taken for bounded ones."""
    wraps = list(periodic)
    while frames[0, 0, 0].numel() > MOST_TRAINING_CELLS:
        axis = int(np.argmax(frames.shape[3:]))
        cells = frames.shape[3 + axis]
        starts = per_sample(partial(torch.randint, cells // 4 + 1), len(frames)).tolist()
        boxes = zip(frames, starts, strict=True)
        frames = torch.stack([each.narrow(2 + axis, at, 3 * cells // 4) for each, at in boxes])
        wraps[axis] = False
    return frames, wraps


def _physical(context: Window, states: Sequence[State]) -> Window:
    """Adding changes to the context's last frame keeps its mask and its precision."""
    scaling = Scaling.of(context)
    last = scaling.standardise(context[:, -1:]).to(states[0].dtype)
    return context[:, -1:] + scaling.spread * (torch.stack(list(states), dim=1) - last)
