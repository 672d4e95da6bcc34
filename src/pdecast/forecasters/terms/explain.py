"""The fitted equation, for people to read."""

from dataclasses import dataclass

import numpy as np

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.fronts import fit_between_fronts
from pdecast.forecasters.terms.notation import in_physical_units
from pdecast.forecasters.terms.record import Series
from pdecast.forecasters.terms.refine import shorten
from pdecast.forecasters.terms.resampling import manageable_record
from pdecast.forecasters.terms.space import State
from pdecast.forecasters.terms.term import Evaluation
from pdecast.forecasters.terms.trial import Trial
from pdecast.trajectories.grid import Grid

MOST_UNEXPLAINED = 0.2
"""An equation that misses more of the change than this, noise aside, is not shown."""


@dataclass(frozen=True)
class Explanation:
    equations: dict[str, dict[str, float]]
    """For each field that changes, its terms' coefficients. Empty if no equation fits."""
    unexplained: float
    """The error in predicting each frame from those before, over the change between frames."""
    time_order: int = 1
    """2 if the equations give second time derivatives, as for a wave."""
    noise: float = 0.0
    """The part of `unexplained` that noise in the frames accounts for."""
    between_fronts: bool = False
    """Whether fronts too sharp for the grid were left out, of `unexplained` as well."""

    def __str__(self) -> str:
        share = _share(self.unexplained)
        if not self.equations:
            if not self.unexplained:
                return "No equation fits: nothing changes in these frames."
            return f"No equation fits: the best one leaves {share} of the change unexplained."
        lines = [
            f"{field}_{'t' * self.time_order} = {_written(terms)}"
            for field, terms in self.equations.items()
        ]
        remark = f"; noise alone would leave {_share(self.noise)}" if self.noise else ""
        if self.between_fronts:
            remark = ", away from fronts that are too sharp for the grid"
        return "\n".join([*lines, f"This leaves {share} of the change unexplained{remark}."])


def explain(frames: Series, grid: Grid) -> Explanation:
    record = manageable_record(frames, grid)
    if not record.moving:
        return Explanation({}, 0.0)
    with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
        trial = _plainest(fit(record))
        smooth = None if trial.adequate else fit_between_fronts(record)
    if smooth and smooth.missed < trial.unexplained / 10:
        equation = _readable(smooth.equation, record.values[-1:], smooth.missed)
        return Explanation(in_physical_units(equation), smooth.missed, between_fronts=True)

    unexplained = min(trial.unexplained, 1.0)
    if not (unexplained < 1 and _fits(trial)):
        return Explanation({}, unexplained)
    equation = _readable(trial.equation, trial.estimates[-1:], trial.beyond_noise)
    noise = np.mean(record.noise[record.moving] / record.change[record.moving]) * record.noisy
    order = 1 + trial.space.hidden
    return Explanation(in_physical_units(equation), unexplained, order, min(noise, unexplained))


def _fits(trial: Trial) -> bool:
    """Whether there is more than noise to explain, and the equation explains most of it."""
    record = trial.record
    swing = record.size(record.values - record.values.mean(axis=0))
    moves = bool(np.any(swing > 1.5 * record.noise * record.noisy))
    return moves and bool(trial.equation.entries) and trial.beyond_noise < MOST_UNEXPLAINED


def _plainest(trials: list[Trial]) -> Trial:
    """The shortest equation that does about as well as the best, or misses next to nothing."""
    best = min(trials, key=lambda trial: trial.unexplained)
    if best.good:
        return best
    options = [best, *trials, shorten(best)]
    tolerance = 1.05 * best.unexplained if best.record.noisy else max(2 * best.unexplained, 3e-3)
    close = [trial for trial in options if trial.unexplained <= tolerance]
    return min(close, key=lambda trial: len(trial.equation.entries))


def _readable(equation: Equation, state: State, missed: float) -> Equation:
    """Without the terms that do far less than the share of the change that is `missed` anyway."""
    values = Evaluation(equation.space, state)
    fields = np.array([field for field, _ in equation.entries])
    sizes = np.array([np.sqrt(np.mean(values.term(term) ** 2)) for _, term in equation.entries])
    sizes *= np.abs(equation.coefficients)
    largest = np.array([sizes[fields == field].max() for field in fields])
    matters = sizes > largest * np.clip(missed / 10, 1e-5, 1e-2)
    return equation.with_coefficients(equation.coefficients * matters)


def _share(share: float) -> str:
    if share > 0.995:
        return "all"
    return f"{100 * share:.2g}%" if share > 1e-4 else f"{share:.0e}"


def _written(terms: dict[str, float]) -> str:
    parts = [f"{value:+.5g} {name}".removesuffix(" 1") for name, value in terms.items()]
    first, *rest = parts or ["0"]
    return " ".join([first.removeprefix("+"), *(f"{part[0]} {part[1:]}" for part in rest)])
