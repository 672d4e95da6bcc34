"""A candidate equation, scored by how well it predicts each frame from those before."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.base import Discretisation, StateArray, Times
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.fit.kalman import KalmanFilter
from pdecast.forecasters.terms.fit.windows import states_of
from pdecast.forecasters.terms.frames import Frame, NormalisedFrames, Series, differences
from pdecast.forecasters.terms.solve.stepper import Perturbations, Stepper
from pdecast.forecasters.terms.solve.stepping import Stepping

type Residuals = Float[np.ndarray, "batch time field *space"]


class Budget:
    """Rough seconds of work: counted, not timed, so no forecast depends on a machine's load."""

    def __init__(self, seconds: float) -> None:
        self.whole = self.left = self._reserve = seconds

    def secure(self, share: float) -> bool:
        """Top up to `share` of the whole for a new line of search, if the reserve allows."""
        needed = max(0.0, share * self.whole - self.left)
        if needed > self._reserve:
            return False
        self._reserve -= needed
        self.left += needed
        return True


class Candidate:
    def __init__(
        self,
        equation: FittedEquation,
        data: NormalisedFrames,
        budget: Budget,
        substeps: int = 1,
        step_error: float = np.inf,
    ) -> None:
        """`substeps` is where the search for the number per frame starts.

        There is none if a like equation's `step_error` with so many is small enough.
        """
        self.equation, self.data, self.budget = equation, data, budget
        self.discretisation, self.length = equation.discretisation, len(equation.entries)
        self.hidden, self.observed = self.discretisation.hidden, len(data.kept)
        self.filtered = self._needs_filter()
        self.sensitivities: Any = None
        """What `refine` has found of how this equation, or one close to it, takes a change."""

        # The latest frames matter most, and on a large grid a few say enough.
        size = data.values[0].size
        pairs = np.clip(300_000 // size, 7, 15) if self.filtered else np.clip(20_000 // size, 2, 8)
        self.states = states_of(data, self.hidden, first=0 if data.is_long else -1 - pairs)
        self.times = np.arange(1.0 - len(self.states), 0)
        self.spin_up = min(4, len(self.times) - 2) if self.hidden else 0
        changes = differences(self.states[self.spin_up :, : self.observed])
        self._change = data.size(changes)[data.moving] + 1e-300
        self._noise = data.noise[data.moving]

        self.substeps = equation.stepping.steps if equation.stepping else substeps
        self.step_error = 0.0 if equation.stepping else step_error
        """The integrator's own error in a frame."""
        self._filter = KalmanFilter(self.stepper, data, self.states) if self.filtered else None
        if is_scored := self.step_error < np.inf:
            self._score()
        # A large error may be that of steps too long to be stable.
        is_enough = is_scored and self.beyond_noise < 1 and self.step_error < self.tolerance
        if not (equation.stepping or is_enough):
            self.substeps, self.step_error = self._enough_substeps(substeps)
            if not is_scored or self.substeps != substeps:
                self._score()

    def _needs_filter(self) -> bool:
        return self.data.noisy or self.hidden

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.equation, self.states[-2:])

    @property
    def most_substeps(self) -> int:
        return max(2, int(self.budget.whole / 32 / self.stepper.cost(1, 1)))

    def _score(self) -> None:
        self.residuals, self.estimates = self.predict()
        errors = self.data.size(self.residuals[0])[self.data.moving]
        self.errors = np.where(np.isfinite(errors), errors, np.inf)
        """For each moving field, the root mean square of its residuals."""
        self.finite = bool(np.isfinite(errors).all())

    def like(self, equation: FittedEquation) -> "Candidate":
        """An equation that differs little from this one."""
        new = Candidate(equation, self.data, self.budget, self.substeps, self.step_error)
        new.sensitivities = self.sensitivities
        return new

    def moved(self, disc: Discretisation) -> "Candidate":
        """The same terms and coefficients in another scheme, or with other boundaries."""
        return self.like(self.equation.moved(disc))

    def with_budget(self, budget: Budget) -> "Candidate":
        same = copy(self)
        same.budget = budget
        return same

    def stepped(self, stepping: Stepping | None) -> "Candidate":
        """The same by another solver's time steps, or by as many of our own as it needs."""
        new = Candidate(replace(self.equation, stepping=stepping), self.data, self.budget)
        new.sensitivities = self.sensitivities
        return new

    def advance(
        self,
        state: StateArray,
        start: Times,
        substeps: int,
        perturbations: Perturbations = None,
        span: float = 1.0,
    ) -> StateArray:
        """`Stepper.advance`, charged to the budget."""
        self.budget.left -= span * self.stepper.cost(len(state), substeps)
        return self.stepper.advance(state, start, substeps, perturbations, span)

    def predict(
        self, perturbations: Perturbations = None, substeps: int = 0
    ) -> tuple[Residuals, Series]:
        """Predictions less frames for each perturbation, and the best guess at each state."""
        truth, substeps = self.states[1:, : self.observed], substeps or self.substeps
        batch = 1 if perturbations is None else len(perturbations)
        if self._filter:
            residuals, estimates = self._filter.run(
                lambda state, time: self.advance(state, time, substeps, perturbations), batch
            )
            return residuals[:, self.spin_up :], estimates
        predictions = self.advance(
            np.concatenate([self.states[:-1]] * batch),
            np.tile(self.times, batch),
            substeps,
            None if perturbations is None else np.repeat(perturbations, len(truth), axis=0),
        )
        predictions = predictions.reshape(batch, *truth.shape)
        predictions -= truth
        return predictions, self.states

    def cost(self, batch: int) -> float:
        """Rough seconds that `predict` takes for this many perturbations."""
        if self.filtered:
            return len(self.times) * self.stepper.cost(batch, self.substeps)
        return self.stepper.cost(batch * len(self.times), self.substeps)

    @property
    def unexplained(self) -> float:
        """The error of a step, as a share of the change in a step."""
        return float(np.mean(self.errors / self._change))

    @property
    def change(self) -> float:
        """The typical size of the change in a step, over the moving fields."""
        return float(np.sqrt(np.mean(self._change**2)))

    @property
    def beyond_noise(self) -> float:
        """Like `unexplained`, but without the part of either that is noise."""
        return self.data.beyond_noise(self.errors, self._change)

    @property
    def exact(self) -> bool:
        """Whether nothing is left to explain but rounding or noise."""
        allowed = (1.03 if self.data.noisy else 3) * self._noise
        return bool(
            np.all(self.errors < np.maximum(allowed, 3 * self.data.settings.negligible_error))
        )

    @property
    def leaves_noise(self) -> bool:
        """Whether the residuals are white, and about as large as the noise was estimated to be."""
        if not (self.data.noisy and np.all(self.errors < 1.5 * self._noise)):
            return False
        residuals = self.residuals[0][:, self.data.moving] / self.data.per_field(self.errors)
        residuals = np.where(self.data.valid[self.data.moving], residuals, np.nan)
        axes = [axis for axis, count in enumerate(residuals.shape) if axis != 1 and count > 1]
        return all(np.nanmean(np.diff(residuals, axis=axis) ** 2) > 1.4 for axis in axes)

    @property
    def good(self) -> bool:
        """Whether there is no point in looking for other terms."""
        return self._within(self.data.settings.good_error)

    @property
    def adequate(self) -> bool:
        """Whether there is no point in looking for another kind of equation."""
        return self._within(self.data.settings.adequate_error)

    def _within(self, unexplained: float) -> bool:
        short = self.length <= 10 * len(self.data.moving)
        return self.exact or (self.unexplained < unexplained and short)

    @cached_property
    def drift(self) -> float:
        """Like `unexplained`, but over a free run of several frames."""
        start = max(self.spin_up, len(self.times) - 8)

        def residuals() -> Iterator[Frame]:
            state = self.estimates[start : start + 1]
            for time, truth in zip(self.times[start:], self.states[start + 1 :], strict=True):
                state = self.advance(state, np.array([time]), self.substeps)
                yield (state[0] - truth)[: self.observed]

        drift = np.mean(self.data.size(residuals())[self.data.moving] / self._change)
        return float(np.nan_to_num(drift, nan=np.inf))

    @cached_property
    def penalty(self) -> float:
        """By how much a term must lower the logarithm of its field's squared error."""
        systematic = np.mean(1 - np.minimum(1, (1.1 * self._noise / self.errors) ** 2))
        # Enough terms can imitate any smooth error, so a close fit has to gain more from each.
        closeness = np.clip(-np.log10(self.unexplained + 1e-30), 1, 3) ** 2
        chance = 15 / self.residuals[0, :, 0].size
        return float(self.data.settings.penalty * closeness * systematic + chance)

    def beats(self, other: "Candidate", margin: float = 1.0) -> bool:
        """Whether the errors are lower by the factor `margin` and the penalty of any new terms."""
        if not other.finite:
            return self.finite
        floor = self.data.settings.negligible_error / 10
        gain = 2 * np.log((other.errors + floor) / (margin * self.errors + floor)).sum()
        return bool(gain > other.penalty * (self.length - other.length))

    def _tolerance(self, error: float) -> float:
        """For the integrator, beside this error of the equation."""
        return max((0.003 if self.filtered else 0.1) * error, self.data.settings.negligible_error)

    @property
    def tolerance(self) -> float:
        """What the integrator may err by in a frame."""
        return self._tolerance(float(np.std(self.residuals[0, -1])))

    def _enough_substeps(self, substeps: int) -> tuple[int, float]:
        """Double them until the integrator's error is small beside the equation's. Give both."""
        index = len(self.times) // 2 if self.hidden else len(self.times) - 1
        state, time = self.states[index : index + 1], self.times[index : index + 1]
        seen = np.s_[0, : self.observed]
        coarse = self.advance(state, time, substeps)[seen]
        while 2 * substeps <= self.most_substeps:
            fine = self.advance(state, time, 2 * substeps)[seen]
            error = float(np.std(fine - self.states[index + 1 :][seen]))
            if (step_error := float(np.std(fine - coarse))) < self._tolerance(error) < 1:
                return substeps, step_error
            if substeps >= 32 and not error < 1:
                break  # Shorter steps do not help: the equation itself blows up.
            coarse, substeps = fine, 2 * substeps
        return substeps, np.inf


class NoChange(Candidate):
    """The equation u_t = 0, for frames that no other suits. It takes no solving or filtering."""

    def __init__(self, disc: Discretisation, data: NormalisedFrames, budget: Budget) -> None:
        super().__init__(FittedEquation.of(disc, {}), data, budget, step_error=0.0)

    def advance(self, state: StateArray, *_: Any, **__: Any) -> StateArray:
        return state.copy()

    def _needs_filter(self) -> bool:
        return False

    def _enough_substeps(self, substeps: int) -> tuple[int, float]:
        return substeps, np.inf


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    return reduce(lambda best, other: other if other.beats(best) else best, candidates)
