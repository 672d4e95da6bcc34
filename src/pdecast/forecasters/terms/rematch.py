"""A contest for more frames of the same run, in which the earlier winner is tried first.

A large frame holds so many values that a few more frames seldom change the equation. If it
predicts them as well as those that it was fitted to, no search is needed.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.fit.candidate import Candidate
from pdecast.forecasters.terms.fit.refine import gauss_newton
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.frames import NormalisedFrames, Series

WORSE = 2.0
"""An equation whose error in a step has grown by this factor no longer holds."""
ROUNDINGS = 32
"""But the steps of the solver that made the frames may add up so many rounding errors."""


class Rematch(Contest):
    def __init__(self, contest: Contest, earlier: Contest, newer: Series) -> None:
        """`contest` is for all the frames, and `earlier` for all but the `newer` ones."""
        super().__init__(contest.data, contest.search, contest.families, contest.toolkit)
        old, new = earlier.search.data, contest.search.data
        is_alike = np.array_equal(old.kept[old.moving], new.kept[new.moving])
        is_alike &= np.array_equal(old.kept, new.kept) and old.grid.shape == newer.shape[2:]
        self._candidate = self._tracked = None
        if is_alike and old.is_large:
            if earlier.fluid:
                self._tracked = self._fluid_carried(earlier, earlier.fluid, newer)
            elif not (old.noisy or new.noisy):  # Against noise, each further frame helps.
                self._candidate = self._terms_carried(earlier.candidates[0], newer)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return [self._candidate] if self._candidate else super().candidates

    @cached_property
    def fluid(self) -> Tracked | None:
        return self._tracked or (None if self._candidate else super().fluid)

    def _terms_carried(self, old: Candidate, newer: Series) -> Candidate | None:
        if not old.adequate or old.equation.is_driven or old.data.grid.given:
            return None
        data = _extended(old.data, old.data.scaled(newer))
        new = Candidate(old.equation, data, self.search.budget(), old.substeps)
        if new.good:
            return new
        is_rounding = bool(np.all(new.errors < ROUNDINGS * np.finfo(data.precision).eps))
        holds = new.adequate and (is_rounding or new.unexplained < WORSE * old.unexplained)
        return gauss_newton(new, self.search.optimizer) if holds else None

    def _fluid_carried(self, earlier: Contest, old: Tracked, newer: Series) -> Tracked | None:
        stored, new = old.equation.stored, None
        if earlier.left_out or stored.grid.shape != newer.shape[2:]:
            return None
        if old.equation.needs_a_rate:
            new = self.fit(earlier.family_of(old), old.data.settings.most_unexplained)
        else:
            frames = [old.equation.completed(each, None) for each in stored.scaled(newer)]
            new = Tracked(old.equation, _extended(old.data, np.stack(frames)), old.pairs)
        return new if new and new.unexplained < WORSE * old.unexplained else None


def _extended(data: NormalisedFrames, newer: Series) -> NormalisedFrames:
    most = data.settings.most_frames
    return replace(data, values=np.concatenate([data.values[-most:], newer])[-most:])
