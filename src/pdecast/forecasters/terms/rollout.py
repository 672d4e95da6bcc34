"""Integrate a fitted equation past the context, without ever returning a blown-up field."""

from collections.abc import Iterator

import numpy as np

from pdecast.forecasters.terms.integrator import Integrator
from pdecast.forecasters.terms.record import Series
from pdecast.forecasters.terms.space import long_axes
from pdecast.forecasters.terms.trial import Trial
from pdecast.trajectories.grid import Grid

VISCOSITIES = (0, 1, 4, 16)
"""Rates per frame at which the finest mode is damped."""


def roll_out(trials: list[Trial], steps: int) -> list[Series]:
    """Up to `steps` states. Whenever a run goes wrong, step back and go on more cautiously."""
    best, record = trials[0], trials[0].record
    if not best.unexplained < 1:
        return []
    # An equation that fits closely may be believed when it predicts strong growth.
    trust = np.clip(0.1 / (best.beyond_noise + 1e-2 * record.noisy + 1e-9), 2, 1e4)
    largest = trust * np.abs(record.values).max()
    # Wiggles mean that a front has outgrown the grid, unless the equation is the solver's own.
    roughest = max(1.5 * _roughness(record.values[-4:], record.grid), 0.02)
    if best.unexplained < 1e-4:
        roughest = np.inf

    states = [best.estimates[-1:]]
    for trial, substeps, viscosity in _ever_more_cautious(trials):
        kept = len(states)
        integrator = Integrator(trial.equation, states[-1], trial.budget, viscosity)
        while len(states) <= steps:
            time = np.array([len(record.values) + len(states) - 2.0])
            state = integrator.advance(states[-1], time, substeps)
            fields = state[:, : len(record.kept)]
            if not np.abs(fields).max() < largest:
                states = states[: (kept + len(states)) // 2]
                break
            if viscosity < VISCOSITIES[-1] and _roughness(fields, record.grid) > roughest:
                states = states[: max(kept, len(states) - 2)]
                break
            states.append(state)
        else:
            break
    return [state[0] for state in states[1:]]


def _ever_more_cautious(trials: list[Trial]) -> Iterator[tuple[Trial, int, float]]:
    """Shorter steps, then the shorter equation, then viscosity."""

    def substeps(trial: Trial, factor: int) -> int:
        return min(factor * trial.substeps, max(trial.substeps, factor * trial.most_substeps // 2))

    yield trials[0], substeps(trials[0], 2), 0
    yield trials[0], substeps(trials[0], 4), 0
    shortest = min(trials, key=lambda trial: len(trial.equation.entries))
    for viscosity in VISCOSITIES:
        yield shortest, substeps(shortest, 4), viscosity


def _roughness(series: Series, grid: Grid) -> float:
    """The size of wiggles from cell to cell, as a share of the spread."""
    wiggles = sum(np.mean((np.diff(series, 4, axis=2 + a) / 16) ** 2) for a in long_axes(grid))
    spread = series.var(axis=tuple(range(2, series.ndim))).mean()
    return float(np.sqrt(wiggles / (spread + 1e-6)))
