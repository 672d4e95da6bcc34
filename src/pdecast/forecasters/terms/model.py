"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.continuation import Continuation
from pdecast.forecasters.terms.discretisation.base import Scheme
from pdecast.forecasters.terms.discretisation.schemes import Mirrored, SecondOrder, Spectral
from pdecast.forecasters.terms.fit.regression import Optimizer, forward_ols
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fluids.families import FAMILIES, Family
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.frames import Series, normalise, thinned
from pdecast.forecasters.terms.library.base import Library
from pdecast.forecasters.terms.library.linear import LinearTerms
from pdecast.forecasters.terms.library.means import SpatialMeans
from pdecast.forecasters.terms.library.reactions import Reactions
from pdecast.forecasters.terms.library.stored import StoredFields
from pdecast.forecasters.terms.library.transport import Transport
from pdecast.forecasters.terms.library.user import UserTerms
from pdecast.forecasters.terms.library.varying import VaryingCoefficients
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

DEFAULT_LIBRARY = (
    LinearTerms()
    + Reactions()
    + Transport()
    + VaryingCoefficients()
    + StoredFields()
    + SpatialMeans()
)
DEFAULT_SCHEMES = (Spectral, Mirrored, SecondOrder)


@dataclass(frozen=True)
class Terms:
    """Fit an equation to each context by weak-form SINDy, and integrate it by ETDRK4."""

    library: Library = DEFAULT_LIBRARY
    discretisations: Sequence[Scheme] = DEFAULT_SCHEMES
    optimizer: Optimizer | None = None
    """The sparse regression. By default `forward_ols`."""
    settings: TermsSettings = field(default_factory=TermsSettings)
    families: Sequence[Family] | None = None
    """The equations of fluids that compete with a sum of the library's terms. By default all,
    unless the library or the discretisations are narrower than their defaults."""
    ensemble: bool = False
    """Whether a forecast has a `spread`, over rival equations and the solver's resolution."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate(
            [self.continued(self.contest(frames, grid), frames, steps, grid) for frames in context]
        )

    def contest(self, frames: Series, grid: Grid) -> Contest | None:
        """The search for these frames' equation, or None if nothing in them changes."""
        data = normalise(frames, grid, self.settings)
        if not data.moving.size:
            return None
        optimizer = self.optimizer or partial(forward_ols, most=self.settings.most_terms)
        search = Search(thinned(data, frames), self.library, self.discretisations, optimizer)
        written = [kind for kind in self.library.kinds() if isinstance(kind, UserTerms)]
        return Contest(data, search, self._families(), Toolkit(optimizer, written))

    def continued(
        self, contest: Contest | None, frames: Series, steps: int, grid: Grid
    ) -> Forecast:
        """By the winner of these frames' contest."""
        if not contest:
            values = np.repeat(frames[None, -1:], steps, axis=1)
            return Forecast(
                values,
                frames_used=[{"terms": len(frames)}],
                spread=np.zeros_like(values) if self.ensemble else None,
                step_error=np.zeros(1),
                held=np.zeros(1, int),
                is_fluid=np.zeros(1, bool),
                warnings=[[]],
            )
        with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
            run = Continuation(contest, frames[-1], steps, grid)
            spread = run.spread()[None] if self.ensemble else None
        return Forecast(
            run.values[None],
            frames_used=[{"terms": len(run.data.values)}],
            spread=spread,
            step_error=np.array([run.step_error]),
            held=np.array([run.held]),
            is_fluid=np.array([contest.fluid is not None]),
            warnings=[[f"no equation fits {name}, so it is held" for name in contest.left_out]],
        )

    def _families(self) -> Sequence[Family]:
        if self.families is not None:
            return self.families
        kinds, usual = ({*map(type, each.kinds())} for each in (self.library, DEFAULT_LIBRARY))
        if not (kinds >= usual and {*self.discretisations} >= {*DEFAULT_SCHEMES}):
            return ()
        if kinds - usual - {UserTerms}:  # A kind that was added gets its chance first.
            return [family._replace(evident=False) for family in FAMILIES]
        return FAMILIES
