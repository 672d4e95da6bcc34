"""`icnpde_fit` as a forecaster: fit an equation, fit a correction to it, and step with both."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.icnpde_fit.correction import Correction
from pdecast.forecasters.icnpde_fit.settings import IcnpdeFitSettings
from pdecast.forecasters.icnpde_fit.stepper import Stepper
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trainable import (
    Batch,
    Scaling,
    Signature,
    State,
    Trainable,
    Window,
    floored_nrmse,
)
from pdecast.scores import Frames, unit_free_nrmse
from pdecast.trajectories.grid import Grid

CAUTIONS = (1, 30)
# A rollout has run away once it is this far outside the range that its equation is believed in.
RUNAWAY = 0.2
# `terms` may miss a frame by this many times more, since its errors grow more slowly.
LEEWAY = 2


class IcnpdeFit(Trainable):
    """It has no layers for a data set, so it forecasts any fields on any grid.

    Its diagnostic `fell_back` marks the frames that the first fit did not give, and `by_terms` the
    forecasts that were left to `terms`.
    """

    settings: IcnpdeFitSettings
    frames = 4

    def __init__(
        self, settings: IcnpdeFitSettings, signatures: Sequence[Signature], context: int
    ) -> None:
        super().__init__(settings, signatures, context)
        if context < self.frames:
            raise PdecastError(f"icnpde_fit needs a context of {self.frames} frames or more")
        self.correction = Correction(settings)

    def loss(self, batch: Batch) -> Float[Tensor, ""]:
        """The logarithm of NRMSE along a rollout, so that no lead or data set drowns the others."""
        frames = torch.cat([batch.context, batch.target[:, None]], dim=1)
        shown = max(self.frames, frames.shape[1] - self.settings.unroll)
        context, targets = frames[:, :shown], frames[:, shown:].unbind(1)
        predicted, _ = self.rollout(context, len(targets), self.dataset_index(batch.grid))
        errors = [
            floored_nrmse(each, replace(batch, target=target))
            for each, target in zip(predicted.unbind(1), targets, strict=True)
        ]
        return (torch.stack(errors) + 1e-4).log().mean()

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        """With no fallback, for training and validation."""
        stepper, known = self._stepper(context, self.signatures[dataset].periodic)
        return _physical(context, [known[-1], *islice(stepper.after(known), steps)]), {}

    @torch.no_grad()
    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if context.shape[1] < self.frames or min(grid.shape) < 2:
            raise PdecastError(
                f"icnpde_fit needs {self.frames} frames, and 2 cells along each axis"
            )
        members = (self._one(member[None], steps, grid) for member in context)
        values, fell_back, by_terms = zip(*members, strict=True)
        diagnostics = {"fell_back": np.stack(fell_back), "by_terms": np.array(by_terms)}
        return Forecast(np.concatenate(values), diagnostics)

    def _one(self, given: Frames, steps: int, grid: Grid) -> tuple[Frames, np.ndarray, bool]:
        device = next(self.parameters()).device
        context = torch.as_tensor(given[:, -self.context :].copy(), device=device).double()
        stepper, known = self._stepper(context, grid.periodic)
        if self.settings.tries_terms:
            missed = (Scaling.of(context).spread * stepper.last_error()[:, None]).cpu().numpy()
            theirs = Terms().forecast(given, steps, grid)
            error = unit_free_nrmse(given[:, -1:] + missed, given[:, -1:]).item()
            if theirs.diagnostics["step_error"] < LEEWAY * error and not theirs.diagnostics["held"]:
                return theirs.values, np.zeros(steps, bool), True

        states = self._while_believable(stepper, known, steps)
        fell_back = np.arange(steps) >= len(states)
        for caution in CAUTIONS[1:]:
            if len(states) < steps:
                stepper, _ = self._stepper(context, grid.periodic, caution)
                states += self._while_believable(stepper, known + states, steps - len(states))
        held = (known + states)[-1:] * (steps - len(states))
        return _physical(context, [known[-1], *states, *held]).cpu().numpy(), fell_back, False

    def _while_believable(self, stepper: Stepper, known: list[State], steps: int) -> list[State]:
        """A runaway starts well before it shows, so the last third of its steps is taken back."""
        states: list[State] = []
        for state in islice(stepper.after(known), steps):
            if self.settings.falls_back and not stepper.viscosity.excess(state).max() < RUNAWAY:
                return states[: 2 * len(states) // 3]
            states.append(state)
        return states

    def _stepper(
        self, context: Window, periodic: Sequence[bool], caution: float = 1
    ) -> tuple[Stepper, list[State]]:
        """Also returns the context's frames, standardised."""
        frames = Scaling.of(context).standardise(context).to(self.dtype)
        present = (~context[:, -1].isnan()).to(frames)
        conserves = self.settings.conserves
        stepper = Stepper(
            frames, present, periodic, self.correction, conserves=conserves, caution=caution
        )
        return stepper, list(frames.unbind(1))


def _physical(context: Window, states: Sequence[State]) -> Window:
    """All but the first state, which is the context's last. Adding changes keeps its mask."""
    changes = torch.stack(list(states[1:]), dim=1) - states[0][:, None]
    return context[:, -1:] + Scaling.of(context).spread * changes
