"""The frames that follow from a contest's winner, and how far other choices would take them."""

import numpy as np
from jaxtyping import Float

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


class Continuation:
    def __init__(
        self, contest: Contest, last: Float[np.ndarray, "field *space"], steps: int, grid: Grid
    ) -> None:
        self._contest, self._steps, self._grid = contest, steps, grid
        self._fluid: Tracked | None = contest.fluid
        self._first_of_fluid = 0
        self.data = (contest.fluid or contest.candidates[0]).data
        self.values = np.repeat(last[None], steps, axis=0)
        states = self._own = (
            contest.fluid.roll_out(steps) if contest.fluid else run_ahead(contest.candidates, steps)
        )
        self._fill(self.values, self.data, states)
        if not contest.fluid and (
            shocked := contest.past_a_shock(np.array(states), with_lookahead(steps))
        ):
            self._first_of_fluid, self._fluid = shocked
            self._own, states = states[: self._first_of_fluid], self._fluid.roll_out(steps)
            self._fill(self.values, self._fluid.data, states, self._first_of_fluid)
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
        variance = self._unresolved() ** 2
        if self._fluid and (states := self._fluid.coarser_roll_out(self._steps)):
            distance = self._distance(self._fluid.data, states, self._first_of_fluid)
            variance = np.where(distance > 0, COARSER_WEIGHT * distance**2, variance)
        # Noise hides what a value is while the frames are smooth. A shock brings it out.
        fluid, is_hidden = self._fluid, self.data.noisy and self._contest.finest_now.max() < STEEP
        if fluid and is_hidden and (other := fluid.equation.sampled_otherwise()):
            states = Tracked(other, fluid.data, fluid.pairs).roll_out(self._steps)
            variance += RIVAL_WEIGHT * self._distance(fluid.data, states, self._first_of_fluid) ** 2
        if not self._contest.fluid:
            best, *rivals = self._contest.candidates
            for rival in (each for each in rivals if each.drift < CLOSE_RIVAL * best.drift):
                distance = self._distance(self.data, roll_out([rival], self._steps))
                variance += RIVAL_WEIGHT * distance**2
        return np.sqrt(variance)

    def _unresolved(self) -> Series:
        """A solution that grows finer than the context errs by a share of its finest waves."""
        data, result = self.data, np.zeros_like(self.values)
        if states := self._own[: self._steps]:
            fields = np.stack(states)
            excess = finest_waves(fields, data) - 2 * self._contest.finest_now
            spreads = fields[:, data.moving].std(axis=tuple(range(2, fields.ndim)))
            sizes = UNRESOLVED_SHARE * np.maximum(excess, 0) * spreads * data.scale[data.moving]
            result[: len(states), data.kept[data.moving]] = np.expand_dims(
                sizes, tuple(range(2, result.ndim))
            )
        return result

    def _distance(self, data: Units, states: list[Series], first: int = 0) -> Series:
        """To another rollout, for as long as that lasts."""
        other = self.values.copy()
        self._fill(other[: len(states)], data, states, first)
        return np.abs(other - self.values)

    def _fill(self, values: Series, data: Units, states: list[Series], first: int = 0) -> None:
        """From the lead `first` on. The last state is held."""
        if states:
            fields = _on_grid(data.physical(np.stack(states[: len(values)])), data.grid, self._grid)
            leads = np.minimum(np.arange(first, len(values)), len(fields) - 1)
            values[first:, data.kept[data.moving]] = fields[:, data.moving][leads]


def _on_grid(fields: Series, own: Grid, grid: Grid) -> Series:
    """From fewer points, or from fewer axes if nothing varies along the others."""
    names = [axis.name for axis in own.axes]
    fields = resample(fields, own.axes, [axis for axis in grid.axes if axis.name in names])
    missing = (2 + index for index, axis in enumerate(grid.axes) if axis.name not in names)
    return np.expand_dims(fields, tuple(missing))
