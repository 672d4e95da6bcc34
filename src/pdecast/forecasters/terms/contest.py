"""A sum of the library's terms and the equations of fluids compete for one context."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.discretisation.stencils import long_axes
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fluids.equation import Frame
from pdecast.forecasters.terms.fluids.families import Family
from pdecast.forecasters.terms.fluids.frames import moving_fields
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames
from pdecast.forecasters.terms.solve.rollout import LOOKAHEAD

type Waves = Float[np.ndarray, "time moving"]

ROUGH = 0.1
"""Frames with more roughness hold fronts or eddies that are too fine for their grid."""
SMOOTH, STEEP = 3e-4, 3e-3
"""Shares of a field's spread in its finest waves. Past the second, a front is too steep."""
STEEPENED = 1e-3
"""A rollout's own damping may keep its front under `STEEP`. From this share on, a law that fits
closely takes over."""


class Contest:
    def __init__(
        self, data: NormalisedFrames, search: Search, families: Sequence[Family], toolkit: Toolkit
    ) -> None:
        """`data` is on the frames' own grid, which the search may have thinned."""
        self.data, self.search, self.families, self.toolkit = data, search, families, toolkit
        self._fitted: dict[Family, Tracked | None] = {}
        self._tuned: dict[Family, Tracked] = {}

    @cached_property
    def frames(self) -> NormalisedFrames | None:
        """As the fluids take them."""
        return moving_fields(self.data)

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
        best = self._best_of(self.families, bound=min(1.0, 6 * rival.beyond_noise))
        allowed = self._head_start(rival) * self._signal(rival.drift)
        return best if best and self._signal(best.drift_over_eight) < allowed else None

    @property
    def left_out(self) -> list[str]:
        """The fields that change, and that the fluid's equation does not hold."""
        data, fluid = self.search.data, self.fluid
        return [data.names[f] for f in data.moving if fluid and data.kept[f] not in fluid.data.kept]

    @cached_property
    def finest_now(self) -> Float[np.ndarray, " moving"]:
        """The finest waves of the state that a rollout starts from, which holds little noise."""
        if self.fluid:
            return finest_waves(self.fluid.data.values[-1:], self.fluid.data)[0]
        return finest_waves(self.candidates[0].estimates[-1:], self.search.data)[0]

    def past_a_shock(self, finest: Waves, steps: int) -> tuple[int, Tracked] | None:
        """If a rollout steepens or ends early: how many states to keep, and a law to go on by."""
        before, finest = self.finest_now.max(), finest.max(axis=1)
        laws = [each for each in self.families if each.captures_shocks]
        close = self.search.data.settings.adequate_error
        rough = max(0.05, 3 * min(self.candidates[0].beyond_noise, 0.1))
        for steep, bound in ((STEEPENED, close), (STEEP, rough)):
            if (onset := int(np.cumprod(finest < max(steep, 3 * before)).sum())) == steps:
                return None
            if (law := self._best_of(laws, bound)) and len(law.roll_out(onset + 1)) > onset:
                smooth = int(np.cumprod(finest[:onset] < SMOOTH).sum())
                return max(smooth, onset // 2, onset - LOOKAHEAD), law
        return None

    def fit(self, family: Family, bound: float) -> Tracked | None:
        """Tuned, if it then leaves less than `bound` of the change unexplained."""
        if family not in self._fitted:
            self._fitted[family] = family.fit(self.frames, self.toolkit) if self.frames else None
        if not ((fit := self._fitted[family]) and fit.beyond_noise < 3 * bound):
            return None
        if family not in self._tuned:
            self._tuned[family] = fit.tuned()
        return self._tuned[family] if self._tuned[family].beyond_noise < bound else None

    def family_of(self, fluid: Tracked) -> Family:
        return next(family for family, fit in self._tuned.items() if fit is fluid)

    def _evident(self) -> Tracked | None:
        """One that needs no contest. Smooth frames of a law within the library do."""
        settings = self.search.data.settings
        fits = (self.fit(each, settings.most_unexplained) for each in self.families if each.evident)
        if not (fit := next(filter(None, fits), None)) or fit.data.roughness.max() > ROUGH:
            return fit
        is_beyond_library = self.search.promise > max(fit.unexplained / 30, settings.adequate_error)
        return fit if is_beyond_library else None

    def _best_of(self, families: Sequence[Family], bound: float) -> Tracked | None:
        fits = (self.fit(family, bound) for family in families)
        return min(filter(None, fits), key=lambda fit: fit.drift, default=None)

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


def finest_waves(states: Iterable[Frame], data: NormalisedFrames) -> Waves:
    """Their share of each field's spread."""

    def share(field: Float[np.ndarray, "*space"]) -> float:
        power = 0.0
        for axis in long_axes(data.grid):
            order = min(12, data.grid.shape[axis] // 2)
            waves = np.diff(field, order, axis=axis)
            power += np.vdot(waves, waves) / waves.size / 4**order
        return np.sqrt(power / (field.var() + 1e-6))

    shares = [share(state[field]) for state in states for field in data.moving]
    return np.reshape(shares, (-1, len(data.moving)))
