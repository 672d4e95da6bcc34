"""An equation put to the test: how well its integrator predicts each frame from those before."""

from functools import cached_property

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.budget import Budget
from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.integrator import Integrator
from pdecast.forecasters.terms.record import Series
from pdecast.forecasters.terms.tracking import Tracker
from pdecast.forecasters.terms.weak_form import states_of

type Misses = Float[np.ndarray, "batch time field *space"]

PRECISION = 1e-8
"""An error per frame, in units of the field's size, that is not worth more work."""


class Trial:
    def __init__(self, equation: Equation, budget: Budget, substeps: int = 1) -> None:
        """`substeps` is where the search for the number per frame starts."""
        self.equation, self.budget = equation, budget
        space = self.space = equation.space
        record = self.record = space.record
        self.tracked = record.noisy or space.hidden

        # The latest frames matter most, and on a large grid a few say enough.
        size = record.values[0].size
        pairs = np.clip(300_000 // size, 7, 15) if self.tracked else np.clip(20_000 // size, 2, 8)
        self.first = max(0, len(record.values) - 1 - int(pairs))
        self.states = states_of(space)[self.first :]
        self.times = np.arange(self.first, len(record.values) - 1, dtype=float)
        self.settling = min(4, len(self.times) - 2) if space.hidden else 0

        self.integrator = Integrator(equation, self.states[-2:], budget)
        self.most_substeps = max(2, int(budget.whole / 32 / self.integrator.cost(1, 1)))
        self.substeps = self._enough_substeps(substeps)
        self.misses, self.estimates = self.predict()
        errors = record.size(self.misses[0])[record.moving]
        self.errors = np.where(np.isfinite(errors), errors, np.inf)
        """For each moving field, the root mean square of its misses."""

    def predict(
        self, nudges: Float[np.ndarray, "batch entry"] | None = None
    ) -> tuple[Misses, Series]:
        """Predictions less frames for each row of `nudges`, and the best guess at each state."""
        truth = self.states[1:, : self.space.observed]
        if self.tracked:
            predictions, estimates = self._tracker.run(self.substeps, nudges)
            return (predictions - truth)[:, self.settling :], estimates
        batch = 1 if nudges is None else len(nudges)
        predictions = self.integrator.advance(
            np.concatenate([self.states[:-1]] * batch),
            np.tile(self.times, batch),
            self.substeps,
            None if nudges is None else np.repeat(nudges, len(truth), axis=0),
        )
        return predictions.reshape(batch, *truth.shape) - truth, self.states

    def cost(self, batch: int) -> float:
        """Rough seconds that `predict` takes for this many rows of nudges."""
        if self.tracked:
            return len(self.times) * self.integrator.cost(batch, self.substeps)
        return self.integrator.cost(batch * len(self.times), self.substeps)

    @property
    def unexplained(self) -> float:
        """The error of a step, as a share of the change in a step."""
        return float(np.mean(self.errors / self._change))

    @property
    def beyond_noise(self) -> float:
        """Like `unexplained`, but without the part of either that is noise."""
        noise = self.record.noise[self.record.moving] ** 2 * self.record.noisy
        signal = np.maximum(self._change**2 - 2 * noise, 0.1 * noise)
        return float(np.mean(np.sqrt(np.maximum(self.errors**2 - 1.5 * noise, 0) / signal)))

    @property
    def exact(self) -> bool:
        """Whether nothing is left to explain but rounding or noise."""
        noise = self.record.noise[self.record.moving]
        allowed = (1.03 if self.record.noisy else 3) * noise
        return bool(np.all(self.errors < np.maximum(allowed, 3 * PRECISION)))

    @property
    def good(self) -> bool:
        """Whether there is no point in looking for other terms."""
        return self.exact or (self.unexplained < 3e-5 and self._short)

    @property
    def adequate(self) -> bool:
        """Whether there is no point in looking for another kind of equation."""
        return self.exact or (self.unexplained < 1e-3 and self._short)

    @property
    def _short(self) -> bool:
        return len(self.equation.entries) <= 10 * len(self.record.moving)

    @cached_property
    def drift(self) -> float:
        """Like `unexplained`, but over a free run of several frames."""
        start = max(self.settling, len(self.times) - 8)
        state, path = self.estimates[start : start + 1], []
        for time in self.times[start:]:
            state = self.integrator.advance(state, np.array([time]), self.substeps)
            path.append(state[0, : self.space.observed])
        misses = np.stack(path) - self.states[start + 1 :, : self.space.observed]
        drift = np.mean(self.record.size(misses)[self.record.moving] / self._change)
        return float(np.nan_to_num(drift, nan=np.inf))

    @cached_property
    def price(self) -> float:
        """By how much a term must lower the logarithm of its field's squared error."""
        noise = self.record.noise[self.record.moving]
        systematic = np.mean(1 - np.minimum(1, (1.1 * noise / self.errors) ** 2))
        # Enough terms can imitate any smooth error, so a close fit has to gain more from each.
        closeness = np.clip(-np.log10(self.unexplained + 1e-30), 1, 3) ** 2
        return float(0.05 * closeness * systematic + 15 / self.misses[0, :, 0].size)

    def beats(self, other: "Trial", margin: float = 1.0) -> bool:
        """Whether the errors are lower by the factor `margin` and the price of any new terms."""
        if not np.isfinite(other.errors).all():
            return bool(np.isfinite(self.errors).all())
        floor = PRECISION / 10
        gain = 2 * np.log((other.errors + floor) / (margin * self.errors + floor)).sum()
        return bool(gain > other.price * (len(self.equation.entries) - len(other.equation.entries)))

    @cached_property
    def _change(self) -> Float[np.ndarray, " field"]:
        frames = self.record.values[self.first + self.settling :]
        return self.record.size(np.diff(frames, axis=0))[self.record.moving] + 1e-300

    @cached_property
    def _tracker(self) -> Tracker:
        return Tracker(self.integrator, self.states, self.first)

    def _enough_substeps(self, substeps: int) -> int:
        """Double them until the integrator's error is small beside the equation's."""
        index = len(self.times) // 2 if self.space.hidden else len(self.times) - 1
        state, time = self.states[index : index + 1], self.times[index : index + 1]
        seen = np.s_[0, : self.space.observed]
        coarse = self.integrator.advance(state, time, substeps)[seen]
        while 2 * substeps <= self.most_substeps:
            fine = self.integrator.advance(state, time, 2 * substeps)[seen]
            miss = np.std(fine - self.states[index + 1 :][seen])
            tolerance = max((0.003 if self.tracked else 0.1) * miss, PRECISION)
            if np.std(fine - coarse) < tolerance < 1:
                break
            if substeps >= 32 and not miss < 1:
                break  # Shorter steps do not help: the equation itself blows up.
            coarse, substeps = fine, 2 * substeps
        return substeps
