"""A sum of the library's terms and the equations of fluids compete for one context."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fluids.families import Family
from pdecast.forecasters.terms.fluids.frames import moving_fields
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames, Series
from pdecast.forecasters.terms.solve.rollout import LOOKAHEAD

ROUGH = 0.1
"""Frames with more roughness hold fronts or eddies that are too fine for their grid."""
SMOOTH, STEEP = 3e-4, 3e-3
"""Shares of a field's spread in its finest waves. Past the second, a front is too steep."""


class Contest:
    def __init__(
        self, data: NormalisedFrames, search: Search, families: Sequence[Family], toolkit: Toolkit
    ) -> None:
        """`data` is on the frames' own grid, which the search may have thinned."""
        self.search, self.frames, self.toolkit = search, moving_fields(data), toolkit
        self._families = families if self.frames else ()
        self._fitted = cache(lambda family: family.fit(self.frames, toolkit))
        self._tuned = cache(lambda fit: fit.tuned())

    @cached_property
    def candidates(self) -> list[Candidate]:
        return self.search.run()

    @cached_property
    def fluid(self) -> Tracked | None:
        """The equation of a fluid, if that is the one to use."""
        if evident := self._evident():
            return evident
        rival = self.candidates[0]
        if rival.good or self._signal(rival.drift) < self.search.data.noise_share / 2:
            return None
        best = self._best_of(self._families, bound=min(1.0, 6 * rival.beyond_noise))
        allowed = self._head_start(rival) * self._signal(rival.drift)
        return best if best and self._signal(best.drift_over_eight) < allowed else None

    @property
    def left_out(self) -> list[str]:
        """The fields that change, and that the fluid's equation does not hold."""
        data, fluid = self.search.data, self.fluid
        return [data.names[f] for f in data.moving if fluid and data.kept[f] not in fluid.data.kept]

    @property
    def finest_now(self) -> Float[np.ndarray, " moving"]:
        """The finest waves of the state that a rollout starts from, which holds little noise."""
        if self.fluid:
            return finest_waves(self.fluid.data.values[-1:], self.fluid.data)[0]
        return finest_waves(self.candidates[0].estimates[-1:], self.search.data)[0]

    def past_a_shock(self, states: Series, steps: int) -> tuple[int, Tracked] | None:
        """If a rollout steepens or ends early: how many states to keep, and a law to go on by."""
        data = self.search.data
        before = self.finest_now.max()
        finest = finest_waves(states, data).max(axis=1) if len(states) else np.zeros(0)
        if (onset := int(np.cumprod(finest < max(STEEP, 3 * before)).sum())) == steps:
            return None
        bound = max(0.05, 3 * min(self.candidates[0].beyond_noise, 0.1))
        law = self._best_of([each for each in self._families if each.captures_shocks], bound)
        if not law or len(law.roll_out(onset + 1)) <= onset:
            return None
        smooth = int(np.cumprod(finest[:onset] < SMOOTH).sum())
        return max(smooth, onset // 2, onset - LOOKAHEAD), law

    def _evident(self) -> Tracked | None:
        """One that needs no contest. Smooth frames of a law within the library do."""
        settings = self.search.data.settings
        fits = (
            self._fit(each, settings.most_unexplained) for each in self._families if each.evident
        )
        if not (fit := next(filter(None, fits), None)) or fit.data.roughness.max() > ROUGH:
            return fit
        is_beyond_library = self.search.promise > max(fit.unexplained / 30, settings.adequate_error)
        return fit if is_beyond_library else None

    def _best_of(self, families: Sequence[Family], bound: float) -> Tracked | None:
        fits = (self._fit(family, bound) for family in families)
        return min(filter(None, fits), key=lambda fit: fit.drift, default=None)

    def _fit(self, family: Family, bound: float) -> Tracked | None:
        """Tuned, if it then leaves less than `bound` of the change unexplained."""
        fit = self._fitted(family)
        if fit and fit.beyond_noise < 3 * bound and self._tuned(fit).beyond_noise < bound:
            return self._tuned(fit)
        return None

    def _head_start(self, rival: Candidate) -> float:
        """By what factor a fluid's equation may drift more than the library's terms, and win."""
        data = self.search.data
        if self._signal(rival.drift) < 3 * data.noise_share:
            return 0.7  # Close to the noise, their Kalman filter finds the better start.
        # Many free terms can follow a few frames closely. With a hidden velocity they can
        # follow even a shock, but not for long.
        return 6 if rival.hidden and data.roughness[data.moving].max() > ROUGH else 2

    def _signal(self, drift: float) -> float:
        """Without what noise accounts for."""
        return float(np.sqrt(max(drift**2 - self.search.data.noise_share**2, 0)))


def finest_waves(states: Series, data: NormalisedFrames) -> Float[np.ndarray, "time moving"]:
    """Their share of each field's spread."""
    fields, space = states[:, data.moving], tuple(range(2, states.ndim))
    power = np.zeros(fields.shape[:2])
    for axis in long_axes(data.grid):
        order = min(12, data.grid.shape[axis] // 2)
        power += np.mean(np.diff(fields, order, axis=2 + axis) ** 2, axis=space) / 4**order
    return np.sqrt(power / (fields.var(axis=space) + 1e-6))
