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
from pdecast.forecasters.icnpde_fit.stepper import Step, Stepper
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

# Training keeps some 20 kB for each cell and field, so it sees only a part of a large grid.
MOST_TRAINING_CELLS = 96**2
# The penalties of the second fit, in multiples of the first's.
CAUTION = 30
# A rollout has run away once it is this far outside the range that its equation is believed in.
RUNAWAY = 0.2
# `terms` may miss a frame by this many times more, since its errors grow more slowly.
LEEWAY = 2
# If it misses less than this share of a frame's change, it has all but found the equation.
CLOSE = 0.03


class IcnpdeFit(Trainable):
    """It has no layers for a data set, so it forecasts any fields on any grid.

    Its diagnostics say, for each frame, whether it was left to `terms` (`by_terms`), on what share
    of the cells the viscosity acted (`damped`), and whether the first fit ran away (`fell_back`).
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
        frames, periodic = _cropped(frames, batch.grid.periodic)
        shown = max(self.frames, frames.shape[1] - self.settings.unroll, frames.shape[1] // 2 + 1)
        context, targets = frames[:, :shown], frames[:, shown:].unbind(1)
        predicted = self._unguarded(context, len(targets), periodic)
        batch = replace(batch, context=frames[:, :-1])
        errors = [
            floored_nrmse(each, replace(batch, target=target))
            for each, target in zip(predicted.unbind(1), targets, strict=True)
        ]
        return (torch.stack(errors) + 1e-4).log().mean()

    def rollout(
        self, context: Window, steps: int, dataset: int
    ) -> tuple[Window, dict[str, Tensor]]:
        return self._unguarded(context, steps, self.signatures[dataset].periodic), {}

    @torch.no_grad()
    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if context.shape[1] < self.frames or min(grid.shape) < 2:
            raise PdecastError(
                f"icnpde_fit needs {self.frames} frames, and 2 cells along each axis"
            )
        members = (self._one(member[None], steps, grid) for member in context)
        values, diagnostics = zip(*members, strict=True)
        stacked = {name: np.stack([each[name] for each in diagnostics]) for name in diagnostics[0]}
        return Forecast(np.concatenate(values), stacked)

    def _unguarded(self, context: Window, steps: int, periodic: Sequence[bool]) -> Window:
        """With no fallback, for training and validation."""
        stepper, known = self._stepper(context, periodic)
        later = (step.state for step in islice(stepper.after(known), steps))
        return _physical(context, [known[-1], *later])

    def _one(self, given: Frames, steps: int, grid: Grid) -> tuple[Frames, dict[str, np.ndarray]]:
        device = next(self.parameters()).device
        context = torch.as_tensor(given[:, -self.context :].copy(), device=device).double()
        stepper, known = self._stepper(context, grid.periodic)
        notes = {name: np.zeros(steps) for name in ("by_terms", "damped", "fell_back")}
        if self.settings.tries_terms:
            theirs = Terms().forecast(given, steps, grid)
            if _is_better(theirs, stepper, context):
                return theirs.values, notes | {"by_terms": np.ones(steps)}

        taken = self._while_believable(stepper, known, steps)
        notes["fell_back"][len(taken) :] = 1
        if len(taken) < steps:
            cautious, _ = self._stepper(context, grid.periodic, CAUTION)
            so_far = known + [step.state for step in taken]
            taken += self._while_believable(cautious, so_far, steps - len(taken))
        notes["damped"][: len(taken)] = [float(step.damped) for step in taken]
        states = [known[-1], *(step.state for step in taken)]
        states += states[-1:] * (steps - len(taken))
        return _physical(context, states).cpu().numpy(), notes

    def _while_believable(self, stepper: Stepper, known: list[State], steps: int) -> list[Step]:
        """A runaway starts well before it shows, so the last third of its steps is taken back."""
        taken: list[Step] = []
        for step in islice(stepper.after(known), steps):
            believable = stepper.viscosity.excess(step.state).max() < RUNAWAY
            if self.settings.falls_back and not believable:
                return taken[: 2 * len(taken) // 3]
            taken.append(step)
        return taken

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


def _is_better(terms: Forecast, stepper: Stepper, context: Window) -> bool:
    """A correction helps for a few frames only, so a close equation need not beat it."""
    last, spread = context[:, -1:], Scaling.of(context).spread
    guesses = [
        context[:, -2:-1],
        *(last + spread * miss[:, None] for miss in stepper.last_misses()),
    ]
    change, ours, corrected = (
        unit_free_nrmse(g.cpu().numpy(), last.cpu().numpy()) for g in guesses
    )
    theirs = terms.diagnostics["step_error"]
    rival = ours if theirs < CLOSE * change else corrected
    return bool(theirs < LEEWAY * max(rival, corrected)) and not terms.diagnostics["held"]


def _cropped(frames: Window, periodic: Sequence[bool]) -> tuple[Window, list[bool]]:
    """A random box of the grid, whose cut edges are taken for bounded ones."""
    wraps = list(periodic)
    while frames[0, 0, 0].numel() > MOST_TRAINING_CELLS:
        axis = int(np.argmax(frames.shape[3:]))
        cells = frames.shape[3 + axis]
        frames = frames.narrow(3 + axis, int(torch.randint(cells // 4 + 1, ())), 3 * cells // 4)
        wraps[axis] = False
    return frames, wraps


def _physical(context: Window, states: Sequence[State]) -> Window:
    """All but the first state, which is the context's last. Adding changes keeps its mask."""
    changes = torch.stack(list(states[1:]), dim=1) - states[0][:, None]
    return context[:, -1:] + Scaling.of(context).spread * changes
