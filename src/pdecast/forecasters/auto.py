"""The default method: backtest every candidate, and weigh them lead by lead."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pdecast.errors import PdecastError
from pdecast.forecasters.backtest import Backtest, far_origins, frames_to_hold_back
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.blend import Blend
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.statistical.base import FEWEST_FRAMES, FLAWLESS
from pdecast.forecasters.statistical.dmd import Dmd
from pdecast.forecasters.statistical.seasonal import Seasonal, calendar_periods
from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.frames import Series
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.rematch import Rematch
from pdecast.forecasters.trivial import Linear, Mean, Persistence
from pdecast.forecasters.trust.candidate import Assessor, Role
from pdecast.forecasters.trust.combination import combined
from pdecast.forecasters.trust.growth import RECENT
from pdecast.progress import doing
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

# The shipped model is not tried once a method has this skill, or outside these sizes.
NEAR_EXACT, FLUID_SKILL = 0.99, 0.3
FEWEST_TO_LEARN_FROM, MOST_VALUES_PER_FRAME = 4, 2**17
LOCAL_RULE = 0.85
"""Nor unless `linear` or `terms` has less than this of persistence's error at some lead. It too
steps each cell by those around it, and gains nothing where they do not."""
EXACT = 1 - 1e-5
"""With this skill, no further method is tried."""
CALENDAR_SKILL = 0.4
"""What a cycle of the calendar must show in a short record, to be taken as known."""
FEWEST_FOR_MODES = 8
"""`dmd` needs so many frames, and `seasonal` a record that is long enough for far origins."""


class Auto:
    """Its forecast has each candidate's `shares`, and the `expected_error` of the whole."""

    def __init__(
        self,
        learned: Mapping[str, Forecaster] | None = None,
        terms: Terms | None = None,
        intervals: bool = False,
    ) -> None:
        self.learned, self.terms, self.intervals = dict(learned or {}), terms or Terms(), intervals
        self._needed = max(
            (getattr(each, "frames", 1) for each in self.learned.values()), default=1
        )

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        fewest = max(FEWEST_FRAMES, self._needed + 1)
        if context.shape[1] < fewest:
            raise PdecastError(
                f"too few frames: auto needs {fewest} to test its methods, "
                f"and got {context.shape[1]}"
            )
        return Forecast.concatenate([self._one(each[None], steps, grid) for each in context])

    def _one(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        trials = _Trials(context, steps, grid, self._needed, self.intervals)
        if trials.anything_changes:
            self._try_all(trials)
        doing("weighing the methods")
        forecast = combined(trials.candidates, context, grid, self.intervals)
        return replace(forecast, frames_used=[trials.frames_used])

    def _try_all(self, trials: "_Trials") -> None:
        frames, grid = trials.context.shape[1], trials.grid
        terms, seen = _FittedOnce(self.terms, frames), frames - trials.origin
        trials.cheap("mean", Mean(RECENT), "fallback")
        trials.cheap("linear", Linear())
        for name, each in self.learned.items():
            trials.costly(name, _sharing(each, terms))
        trials.costly("terms", terms)
        del terms  # It holds its rollouts.
        if trials.is_exact:
            return
        if frames >= FEWEST_FOR_MODES:
            trials.statistical("dmd", Dmd())
        if calendar_periods(seen, grid):
            trials.statistical("seasonal", Seasonal(), "calendar")
        elif trials.far:
            trials.statistical("seasonal", Seasonal())
        is_small = trials.context[0, 0].size <= MOST_VALUES_PER_FRAME and min(grid.shape) > 1
        can_learn = seen >= FEWEST_TO_LEARN_FROM and is_small and shipped.NAME not in self.learned
        if can_learn and trials.promising & {"linear", "terms"} and not trials.is_settled:
            trials.costly(shipped.NAME, shipped.shipped_model())


class _Trials:
    """The backtests on one context, and the forecasts of the methods that were of any use."""

    def __init__(
        self, context: Frames, steps: int, grid: Grid, needed: int, intervals: bool
    ) -> None:
        self.context, self.steps, self.grid = context, steps, grid
        self.origin = frames_to_hold_back(context.shape[1], needed)
        self.far = far_origins(context.shape[1], needed)
        self._all = [*range(1, self.origin), *self.far]
        persistence = Backtest.of(Persistence(), context, self.origin, grid, self.origin, self._all)
        self._assessor = Assessor(context, persistence, steps, intervals)
        self.candidates, self.frames_used = [self._assessor.persistence], dict[str, int]()
        self.anything_changes = any(each.any() for each in persistence.errors.values())
        self.is_settled = self.is_exact = False
        """Whether one is so good that the shipped network would add nothing, or any method."""
        self.promising = set[str]()

    def cheap(self, name: str, method: Forecaster, role: Role = "usual") -> None:
        self._admit(name, method, self._test(name, method, self._all), role)

    def statistical(self, name: str, method: Forecaster, role: Role = "usual") -> None:
        test = self._test(name, method, self.far or [(self.origin + 1) // 2])
        skill = self._assessor.skill(test)
        if not self.far and skill < EXACT:  # Its modes may need nearly all the frames.
            latest = Backtest.of(method, self.context, 1, self.grid, origin=1)
            if self._assessor.skill(latest) > 1 - FLAWLESS:
                test, self.is_settled = latest, True
        if role == "calendar" and not self.far and skill < CALENDAR_SKILL:
            role = "usual"
        self.is_settled |= skill >= NEAR_EXACT
        self._admit(name, method, test, role)

    def costly(self, name: str, method: Forecaster) -> None:
        """It is tested far ahead only if the near test leaves a doubt."""
        test = self._test(name, method, [], self._lagged_steps(self.origin))
        skill = self._assessor.skill(test)
        if self.far and 0 < skill < NEAR_EXACT and not self.is_settled:
            test = test.extended(method, self.context, self.grid, self.far[:1])
            skill = self._assessor.skill(test)
        self.is_exact |= skill >= EXACT
        # A fluid's equation may misplace a shock at once, but stays close when a network drifts.
        is_fluid = test.lagged.is_fluid is not None and test.lagged.is_fluid[0]
        self.is_settled |= skill >= (FLUID_SKILL if is_fluid else NEAR_EXACT)
        self._admit(name, method, test)

    def _test(self, name: str, method: Forecaster, others: list[int], steps: int = 0) -> Backtest:
        """By default it stops at the context's end, as a method that loses need go no further."""
        doing(f"testing {name} on the last frames")
        steps = steps or self.origin
        return Backtest.of(method, self.context, steps, self.grid, self.origin, others)

    def _lagged_steps(self, origin: int) -> int:
        return max(2 * origin, self.steps)

    def _admit(self, name: str, method: Forecaster, test: Backtest, role: Role = "usual") -> None:
        frames = self.context.shape[1]
        if self._assessor.wins(test, by=LOCAL_RULE).any():
            self.promising.add(name)
        if role == "fallback" or self._assessor.wins(test).any():
            doing(f"forecasting by {name}")
            if test.lagged.values.shape[1] < (steps := self._lagged_steps(test.origin)):
                lagged = method.forecast(self.context[:, : -test.origin], steps, self.grid)
                test = replace(test, lagged=lagged)
            forecast = method.forecast(self.context, self.steps, self.grid)
            self.candidates.append(self._assessor.candidate(name, forecast, test, role))
            used = min(getattr(method, "context", 0) or frames, frames)
            self.frames_used |= forecast.frames_used[0] if forecast.frames_used else {name: used}


def _sharing(method: Forecaster, terms: Forecaster) -> Forecaster:
    if isinstance(method, Blend) and method.equation == Terms():
        return replace(method, equation=terms)
    return method


class _FittedOnce:
    """`terms` on the first frames of one context, and then on all of them."""

    def __init__(self, terms: Terms, whole: int) -> None:
        self._terms, self._whole = terms, whole
        self._made: dict[int, Forecast] = {}
        """A blend and `auto` itself ask for the same."""
        self._earlier: tuple[int, Contest | None] = (0, None)
        """The most frames short of all that were fitted, and their contest."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        if (count := context.shape[1]) not in self._made:
            terms, frames = replace(self._terms, ensemble=count == self._whole), context[0]
            with np.errstate(all="ignore"):
                contest = self._contest(frames, grid)
            self._made[count] = terms.continued(contest, frames, steps, grid)
        return self._made[count]

    def _contest(self, frames: Series, grid: Grid) -> Contest | None:
        contest, (seen, earlier) = self._terms.contest(frames, grid), self._earlier
        if seen < len(frames) < self._whole:
            self._earlier = (len(frames), contest)
        elif len(frames) == self._whole and contest and earlier:
            self._earlier = (0, None)
            return Rematch(contest, earlier, frames[seen:])
        return contest
