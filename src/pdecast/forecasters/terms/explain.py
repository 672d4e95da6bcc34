"""The fitted equation, for people to read."""

from dataclasses import dataclass

import numpy as np

from pdecast.forecasters.terms.equation import Equation
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.notation import in_physical_units
from pdecast.forecasters.terms.record import Series, record_of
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

    def __str__(self) -> str:
        share = f"{100 * self.unexplained:.2g}%" if self.unexplained < 0.995 else "all"
        if not self.equations:
            if not self.unexplained:
                return "No equation fits: nothing changes in these frames."
            return f"No equation fits: the best one leaves {share} of the change unexplained."
        lines = [
            f"{field}_{'t' * self.time_order} = {_written(terms)}"
            for field, terms in self.equations.items()
        ]
        blame = f"; noise alone would leave {100 * self.noise:.2g}%" if self.noise else ""
        return "\n".join([*lines, f"This leaves {share} of the change unexplained{blame}."])


def explain(frames: Series, grid: Grid) -> Explanation:
    record = record_of(frames, grid)
    if not record.moving:
        return Explanation({}, 0.0)
    trials = fit(record)
    tolerance = 3 * min(trial.unexplained for trial in trials)
    trial = min(trials, key=lambda t: (t.unexplained > tolerance, len(t.equation.entries)))
    unexplained = min(trial.unexplained, 1.0)
    if not (trial.beyond_noise < MOST_UNEXPLAINED and unexplained < 1 and trial.equation.entries):
        return Explanation({}, unexplained)
    noise = np.mean(record.noise[record.moving] / record.change[record.moving]) * record.noisy
    equations = in_physical_units(_readable(trial))
    return Explanation(equations, unexplained, 1 + trial.space.hidden, min(noise, unexplained))


def _readable(trial: Trial) -> Equation:
    """Without the terms that do less than the error that remains anyway."""
    equation, values = trial.equation, Evaluation(trial.space, trial.estimates[-1:])
    fields = np.array([field for field, _ in equation.entries])
    sizes = np.array([np.sqrt(np.mean(values.term(term) ** 2)) for _, term in equation.entries])
    sizes *= np.abs(equation.coefficients)
    largest = np.array([sizes[fields == field].max() for field in fields])
    matters = sizes > largest * np.clip(trial.beyond_noise / 10, 1e-6, 1e-2)
    return equation.with_coefficients(equation.coefficients * matters)


def _written(terms: dict[str, float]) -> str:
    parts = [f"{value:+.5g} {name}".removesuffix(" 1") for name, value in terms.items()]
    first, *rest = parts or ["0"]
    return " ".join([first.removeprefix("+"), *(f"{part[0]} {part[1:]}" for part in rest)])
