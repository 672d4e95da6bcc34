"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.contest import Contest
from pdecast.forecasters.terms.discretisation.base import Scheme
from pdecast.forecasters.terms.discretisation.schemes import Mirrored, SecondOrder, Spectral
from pdecast.forecasters.terms.fit.regression import Optimizer, forward_ols
from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.fluids.families import FAMILIES, Family
from pdecast.forecasters.terms.fluids.toolkit import Toolkit
from pdecast.forecasters.terms.frames import Series, Units, normalise, resample, thinned
from pdecast.forecasters.terms.library.base import Library
from pdecast.forecasters.terms.library.linear import LinearTerms
from pdecast.forecasters.terms.library.means import SpatialMeans
from pdecast.forecasters.terms.library.reactions import Reactions
from pdecast.forecasters.terms.library.stored import StoredFields
from pdecast.forecasters.terms.library.transport import Transport
from pdecast.forecasters.terms.library.user import UserTerms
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

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate([self._continue(frames, steps, grid) for frames in context])

    def contest(self, frames: Series, grid: Grid) -> Contest | None:
        """The search for these frames' equation, or None if nothing in them changes."""
        data = normalise(frames, grid, self.settings)
        if not data.moving.size:
            return None
        optimizer = self.optimizer or partial(forward_ols, most=self.settings.most_terms)
        search = Search(thinned(data, frames), self.library, self.discretisations, optimizer)
        written = [kind for kind in self.library.kinds() if isinstance(kind, UserTerms)]
        return Contest(data, search, self._families(), Toolkit(optimizer, written))

    def _families(self) -> Sequence[Family]:
        if self.families is not None:
            return self.families
        kinds, usual = ({*map(type, each.kinds())} for each in (self.library, DEFAULT_LIBRARY))
        if not (kinds >= usual and {*self.discretisations} >= {*DEFAULT_SCHEMES}):
            return ()
        if kinds - usual - {UserTerms}:  # A kind that was added gets its chance first.
            return [family._replace(evident=False) for family in FAMILIES]
        return FAMILIES

    def _continue(self, frames: Series, steps: int, grid: Grid) -> Forecast:
        values = np.repeat(frames[-1:], steps, axis=0)
        if not (contest := self.contest(frames, grid)):
            return _forecast(values, step_error=0.0, held=0, is_fluid=False, warnings=[])

        def fill(data: Units, states: list[Series], first: int = 0) -> None:
            """From the lead `first` on. The last state is held."""
            fields = _on_grid(data.physical(np.stack(states)), data.grid, grid)
            leads = np.minimum(np.arange(first, steps), len(states) - 1)
            values[first:, data.kept[data.moving]] = fields[:, data.moving][leads]

        with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
            best = contest.fluid or contest.candidates[0]
            states = (
                contest.fluid.roll_out(steps)
                if contest.fluid
                else roll_out(contest.candidates, steps)
            )
            if states:
                fill(best.data, states)
            if not contest.fluid and (shocked := contest.past_a_shock(np.array(states), steps)):
                smooth, law = shocked
                if len(later := law.roll_out(steps)) >= max(len(states), 1):
                    fill(law.data, states := later, first=smooth)
        data = best.data
        errors = contest.fluid.step_errors if contest.fluid else best.errors
        errors = np.minimum(errors, data.change[data.moving])
        sizes = data.size(data.physical(data.values[-1:])) / data.scale
        step_error = np.sum(errors / (sizes[data.moving] + 1e-30)) / len(grid.fields)
        held, is_fluid = steps - len(states), contest.fluid is not None
        warnings = [f"no equation fits {name}, so it is held" for name in contest.left_out]
        return _forecast(values, step_error, held, is_fluid, warnings)


def _on_grid(fields: Series, own: Grid, grid: Grid) -> Series:
    """From fewer points, or from fewer axes if nothing varies along the others."""
    names = [axis.name for axis in own.axes]
    fields = resample(fields, own.axes, [axis for axis in grid.axes if axis.name in names])
    missing = (2 + index for index, axis in enumerate(grid.axes) if axis.name not in names)
    return np.expand_dims(fields, tuple(missing))


def _forecast(
    values: Series, step_error: float, held: int, is_fluid: bool, warnings: list[str]
) -> Forecast:
    return Forecast(
        values[None],
        step_error=np.array([step_error]),
        held=np.array([held]),
        is_fluid=np.array([is_fluid]),
        warnings=[warnings],
    )
