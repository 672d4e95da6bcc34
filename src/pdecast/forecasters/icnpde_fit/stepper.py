"""One context's fitted equation and correction, and stepping with them. All is standardised."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch

from pdecast.forecasters.icnpde_fit.correction import Correction
from pdecast.forecasters.icnpde_fit.features import Moment
from pdecast.forecasters.icnpde_fit.limiter import Limiter, Limits
from pdecast.forecasters.icnpde_fit.ridge import RidgeFit
from pdecast.forecasters.trainable import State, Window

# The correction is fitted on the last few frames, since what it stands for changes with time.
RECENT = 9
# A total that moves by less than this, in units of the field's spread, counts as conserved.
CONSERVED = 1e-5
# Stands for a change that has overflowed, so that the limiter can stop it.
LARGEST = 1e6


class LimitedState(NamedTuple):
    state: State
    limits: Limits


class CorrectedStepper:
    def __init__(
        self,
        frames: Window,
        present: State,
        periodic: Sequence[bool],
        correction: Correction,
        *,
        conserves: bool,
    ) -> None:
        self.present, self.space = present, tuple(range(2, present.ndim))
        totals = torch.stack([f.double().mean(self.space, keepdim=True) for f in frames.unbind(1)])
        self.conserved = present * (conserves & (totals.amax(0) - totals.amin(0) < CONSERVED))
        with torch.no_grad():
            self.equation = RidgeFit.fit(frames, present, periodic)

        states = frames[:, -RECENT:].unbind(1)
        changes, residuals = self._history(states[:3])
        moments = []
        for state, after in pairwise(states[2:]):
            moments.append(self._moment(state, changes, residuals))
            changes.append(after - state)
            residuals.append(changes[-1] - moments[-1].predicted)
        self.predict = correction.fit(moments, residuals[2:], present, periodic)
        self.last = states[-1], changes, residuals
        self.limiter = Limiter.of(self.equation, states, changes, residuals)

    def __iter__(self) -> Iterator[LimitedState]:
        """The states that follow the context, without end."""
        state, changes, residuals = self.last
        cells = self.present.sum(self.space, keepdim=True).clamp(min=1)
        while True:
            now = self._moment(state, changes, residuals)
            change = (
                (now.predicted + self.predict(now)).nan_to_num(LARGEST).clamp(-LARGEST, LARGEST)
            )
            limits = self.limiter.limits((state + change).detach())
            change = (1 - limits.friction) * change
            change = change - self.conserved * change.sum(self.space, keepdim=True) / cells
            changes, residuals = [changes[-1], change], [residuals[-1], change - now.predicted]
            state = self.limiter.diffused(state + change, limits.viscosity)
            yield LimitedState(state, limits)

    def _history(self, states: Sequence[State]) -> tuple[list[State], list[State]]:
        changes = [after - before for before, after in pairwise(states)]
        predicted = (self.equation.change(state, self.equation.rate(state)) for state in states)
        return changes, [change - next(predicted) for change in changes]

    def _moment(self, state: State, changes: Sequence[State], residuals: Sequence[State]) -> Moment:
        """The equation takes no part in gradients, which would triple the cost of training."""
        with torch.no_grad():
            rate = self.equation.rate(state)
            predicted = self.equation.change(state, rate)
            carried = self.equation.rate(state + residuals[-1]) - rate
        return Moment(
            state, predicted, (changes[-1], changes[-2]), (residuals[-1], residuals[-2]), carried
        )
