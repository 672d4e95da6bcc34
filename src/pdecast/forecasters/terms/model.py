"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

from collections.abc import Iterator

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.integrator import Integrator
from pdecast.forecasters.terms.record import Series, record_of
from pdecast.forecasters.terms.trial import Trial
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid

VISCOSITIES = (0, 1, 4, 16)


class Terms:
    """Fit an equation to each context and integrate it.

    The diagnostics hold "unexplained", the share of the change that the equation misses, and
    "held", the number of last frames that repeat an earlier one because the equation blew up.
    """

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        values, unexplained, held = zip(*(_one(f, steps, grid) for f in context), strict=True)
        diagnostics = {"unexplained": np.array(unexplained), "held": np.array(held)}
        return Forecast(np.stack(values).astype(context.dtype), diagnostics)


def _one(frames: Series, steps: int, grid: Grid) -> tuple[Series, float, int]:
    record = record_of(frames, grid)
    values = np.repeat(frames[-1:].astype(np.float64), steps, axis=0)
    if not record.moving:
        return values, 0.0, 0
    trials = fit(record)
    with np.errstate(all="ignore"):
        states = _roll_out(trials, steps)
    if states:
        leads = np.minimum(np.arange(steps), len(states) - 1)
        moved = record.physical(np.stack(states)[:, : len(record.kept)])
        values[:, record.kept[record.moving]] = moved[leads][:, record.moving]
    return values, min(trials[0].unexplained, 1.0), steps - len(states)


def _roll_out(trials: list[Trial], steps: int) -> list[Series]:
    """Whenever a run blows up, keep its first half and go on from there more cautiously."""
    best, record = trials[0], trials[0].record
    if not best.unexplained < 1:
        return []
    # An equation that fits closely may be believed when it predicts strong growth.
    trust = np.clip(0.1 / (best.beyond_noise + 1e-2 * record.noisy + 1e-9), 2, 1e4)
    bound = trust * np.abs(record.values).max()

    states = [best.estimates[-1:]]
    for trial, substeps, viscosity in _ever_more_cautious(trials):
        kept = len(states)
        integrator = Integrator(trial.equation, states[-1], trial.budget, viscosity)
        while len(states) <= steps:
            time = np.array([len(record.values) + len(states) - 2.0])
            state = integrator.advance(states[-1], time, substeps)
            if not np.abs(state[:, : len(record.kept)]).max() < bound:
                break
            states.append(state)
        else:
            break
        states = states[: (kept + len(states)) // 2]
    return [state[0] for state in states[1:]]


def _ever_more_cautious(trials: list[Trial]) -> Iterator[tuple[Trial, int, float]]:
    """Shorter steps, then the shorter equation, then viscosity."""

    def substeps(trial: Trial, factor: int) -> int:
        return min(factor * trial.substeps, max(trial.substeps, factor * trial.most_substeps // 2))

    yield trials[0], substeps(trials[0], 2), 0
    yield trials[0], substeps(trials[0], 4), 0
    for viscosity in VISCOSITIES:
        yield trials[-1], substeps(trials[-1], 2), viscosity
