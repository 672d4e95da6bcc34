"""The frames that follow from a contest's winner, and how far other choices would take them."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.norms import Errors, per_cell
from pdecast.forecasters.terms.contest import STEEP, Contest, finest_waves
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import Series, Units, resample
from pdecast.forecasters.terms.solve.rollout import roll_out, run_ahead, with_lookahead
from pdecast.trajectories.grid import Grid

CLOSE_RIVAL = 1.5
"""An equation that drifts less than so many times as far as the winner might be the right one."""
RIVAL_WEIGHT, COARSER_WEIGHT = 0.25, 0.03
"""What the squared distance to such a member counts for. A coarser solver errs the more."""
UNRESOLVED_SHARE = 0.2


class _Rival(NamedTuple):
    """Another equation that might be the right one."""

    units: Units
    roll_out: Callable[[int], list[Series]]
    first_lead: int = 0


class Continuation:
    def __init__(
        self, contest: Contest, last: Float[np.ndarray, "field *space"], steps: int, grid: Grid
    ) -> None:
        self._contest, self._steps, self._grid = contest, steps, grid
        self._fluid: Tracked | None = contest.fluid
        self._first_of_fluid = 0
        self.data = (contest.fluid or contest.candidates[0]).data
        self.values = np.broadcast_to(last, (steps, *last.shape))
        if contest.fluid:
            states = contest.fluid.roll_out(steps)
        else:
            states = run_ahead(contest.candidates, steps)
        self._finest = finest_waves(states, self.data)
        self._spreads = np.array([[each[f].std() for f in self.data.moving] for each in states])
        self._fill(self.data, states)
        if not contest.fluid and (
            shocked := contest.past_a_shock(self._finest, with_lookahead(steps))
        ):
            self._first_of_fluid, self._fluid = shocked
            self._finest, states = self._finest[: shocked[0]], self._fluid.roll_out(steps)
            self._fill(self._fluid.data, states, self._first_of_fluid)
        self.held = max(steps - len(states), 0)
        """How many last frames repeat an earlier one."""

    @property
    def step_error(self) -> float:
        """The NRMSE of the winner's one-frame predictions within the context."""
        contest, data = self._contest, self.data
        errors = contest.fluid.step_errors if contest.fluid else contest.candidates[0].errors
        errors = np.minimum(errors, data.change[data.moving])
        sizes = data.size(data.physical(data.values[-1:])) / data.scale
        return float(np.sum(errors / (sizes[data.moving] + 1e-30)) / len(self._grid.fields))

    def spread(self) -> Series:
        unresolved, fluid = per_cell(self._unresolved(), self.values), self._fluid
        coarser = fluid.coarser_roll_out(self._steps) if fluid else []
        if not (coarser or self._rivals):
            return np.broadcast_to(unresolved, self.values.shape)
        variance = np.broadcast_to(unresolved**2, self.values.shape).copy()
        if fluid:
            for lead, distance in self._distances(fluid.data, coarser, self._first_of_fluid):
                np.copyto(variance[lead], COARSER_WEIGHT * distance**2, where=distance > 0)
        del coarser
        for data, roll, first in self._rivals:
            for lead, distance in self._distances(data, roll(self._steps), first):
                variance[lead] += RIVAL_WEIGHT * distance**2
        return np.sqrt(variance, out=variance)

    @cached_property
    def _rivals(self) -> list[_Rival]:
        fluid, rivals = self._fluid, []
        # Noise hides what a value is while the frames are smooth. A shock brings it out.
        is_hidden = self.data.noisy and self._contest.finest_now.max() < STEEP
        if fluid and is_hidden and (other := fluid.equation.sampled_otherwise()):
            tracked = Tracked(other, fluid.data, fluid.pairs)
            rivals.append(_Rival(fluid.data, tracked.roll_out, self._first_of_fluid))
        if not self._contest.fluid:
            best, *others = self._contest.candidates
            close = (each for each in others if each.drift < CLOSE_RIVAL * best.drift)
            rivals += [_Rival(self.data, partial(roll_out, [each])) for each in close]
        return rivals

    def _unresolved(self) -> Errors:
        """A solution that grows finer than the context errs by a share of its finest waves."""
        data, result = self.data, np.zeros(self.values.shape[:2])
        if leads := len(finest := self._finest[: self._steps]):
            excess = np.maximum(finest - 2 * self._contest.finest_now, 0)
            sizes = UNRESOLVED_SHARE * excess * self._spreads[:leads] * data.scale[data.moving]
            result[:leads, data.kept[data.moving]] = sizes
        return result

    def _distances(
        self, data: Units, states: list[Series], first: int
    ) -> Iterator[tuple[int, Float[np.ndarray, "field *space"]]]:
        """To another rollout at each lead, for as long as that lasts."""
        fields = data.kept[data.moving]
        for lead in range(first, min(len(states), self._steps)):
            distance = np.zeros(self.values.shape[1:])
            distance[fields] = np.abs(self._stored(data, states[lead]) - self.values[lead, fields])
            yield lead, distance

    def _fill(self, data: Units, states: list[Series], first: int = 0) -> None:
        """From the lead `first` on. The last state is held."""
        if states:
            self.values = np.require(self.values, requirements=["C", "W"])
            for lead in range(first, self._steps):
                state = states[min(lead, len(states) - 1)]
                self.values[lead, data.kept[data.moving]] = self._stored(data, state)

    def _stored(self, data: Units, state: Series) -> Float[np.ndarray, "moving *space"]:
        return _on_grid(data.physical(state[None]), data.grid, self._grid)[0, data.moving]


def _on_grid(fields: Series, own: Grid, grid: Grid) -> Series:
    """From fewer points, or from fewer axes if nothing varies along the others."""
    names = [axis.name for axis in own.axes]
    fields = resample(fields, own.axes, [axis for axis in grid.axes if axis.name in names])
    missing = (2 + index for index, axis in enumerate(grid.axes) if axis.name not in names)
    return np.expand_dims(fields, tuple(missing))
