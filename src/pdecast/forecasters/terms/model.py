"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.record import Series, record_of
from pdecast.forecasters.terms.trial import Trial
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid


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
    trial = fit(record)
    with np.errstate(all="ignore"):
        states = _roll_out(trial, steps)
    if states:
        leads = np.minimum(np.arange(steps), len(states) - 1)
        moved = record.physical(np.stack(states)[:, : len(record.kept)])
        values[:, record.kept[record.moving]] = moved[leads][:, record.moving]
    return values, min(trial.unexplained, 1.0), steps - len(states)


def _roll_out(trial: Trial, steps: int) -> list[np.ndarray]:
    """The states that can be trusted: all, or those well before the equation blows up."""
    if not trial.unexplained < 1:
        return []
    record = trial.record
    # An equation that fits closely may be believed when it predicts strong growth.
    bound = np.abs(record.values).max() * np.clip(
        0.1 / (trial.beyond_noise + 1e-2 * record.noisy + 1e-9), 3, 1e4
    )
    substeps, most = (
        min(2 * trial.substeps, max(trial.substeps, trial.most_substeps)),
        2 * trial.most_substeps,
    )
    states, retries = [trial.last_state], 2
    while len(states) <= steps:
        time = np.array([len(record.values) + len(states) - 2.0])
        state = trial.integrator.advance(states[-1], time, substeps)
        if np.abs(state[:, : trial.space.observed]).max() < bound:
            states.append(state)
        elif retries and 2 * substeps <= most:
            states, substeps, retries = states[: max(1, len(states) - 4)], 2 * substeps, retries - 1
        else:
            states = states[: (len(states) + 1) // 2]
            break
    return [state[0] for state in states[1:]]
