"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.discretisation.base import Scheme
from pdecast.forecasters.terms.discretisation.schemes import Mirrored, SecondOrder, Spectral
from pdecast.forecasters.terms.fit.regression import Optimizer, forward_ols
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.frames import Series, normalise, resample, thinned
from pdecast.forecasters.terms.library.base import Library
from pdecast.forecasters.terms.library.linear import LinearTerms
from pdecast.forecasters.terms.library.means import SpatialMeans
from pdecast.forecasters.terms.library.reactions import Reactions
from pdecast.forecasters.terms.library.stored import StoredFields
from pdecast.forecasters.terms.library.transport import Transport
from pdecast.forecasters.terms.library.varying import VaryingCoefficients
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.forecasters.terms.solve.rollout import roll_out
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


@dataclass(frozen=True)
class Terms:
    """Fit an equation to each context by weak-form SINDy, and integrate it by ETDRK4."""

    library: Library = DEFAULT_LIBRARY
    discretisations: Sequence[Scheme] = (Spectral, Mirrored, SecondOrder)
    optimizer: Optimizer | None = None
    """The sparse regression. By default `forward_ols`."""
    settings: TermsSettings = field(default_factory=TermsSettings)

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        results = [self._continue(frames, steps, grid) for frames in context]
        values, errors, held = zip(*results, strict=True)
        frames = np.stack(values).astype(context.dtype)
        return Forecast(frames, step_error=np.array(errors), held=np.array(held))

    def search(self, frames: Series, grid: Grid) -> Search | None:
        """The search for these frames' equation, or None if nothing in them changes."""
        data = thinned(normalise(frames, grid, self.settings), frames)
        if not data.moving.size:
            return None
        optimizer = self.optimizer or partial(forward_ols, most=self.settings.most_terms)
        return Search(data, self.library, self.discretisations, optimizer)

    def _continue(self, frames: Series, steps: int, grid: Grid) -> tuple[Series, float, int]:
        values = np.repeat(frames[-1:].astype(np.float64), steps, axis=0)
        if not (search := self.search(frames, grid)):
            return values, 0.0, 0
        with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
            data, candidates = search.data, search.run()
            states = roll_out(candidates, steps)
        if states:
            fields = resample(data.physical(np.stack(states)), data.grid.axes, grid.axes)
            leads = np.minimum(np.arange(steps), len(states) - 1)
            values[:, data.kept[data.moving]] = fields[:, data.moving][leads]
        errors = np.minimum(candidates[0].errors, data.change[data.moving])
        sizes = data.size(data.physical(data.values[-1:])) / data.scale
        step_error = np.sum(errors / (sizes[data.moving] + 1e-30)) / len(grid.fields)
        return values, float(step_error), steps - len(states)
