"""The `terms` forecaster. Choose it for resolved simulations; it needs no training."""

import numpy as np

from pdecast.forecasters.base import Forecast
from pdecast.forecasters.terms.fit import fit
from pdecast.forecasters.terms.record import Series
from pdecast.forecasters.terms.resampling import manageable_record, resample
from pdecast.forecasters.terms.rollout import roll_out
from pdecast.scores import Frames
from pdecast.trajectories.grid import Grid


class Terms:
    """Fit an equation to each context and integrate it.

    The diagnostics hold "step_error", the NRMSE of the equation's one-frame predictions within
    the context, and "held", how many last frames repeat an earlier one for want of an equation
    that stays finite.
    """

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        values, errors, held = zip(*(_one(frames, steps, grid) for frames in context), strict=True)
        diagnostics = {"step_error": np.array(errors), "held": np.array(held)}
        return Forecast(np.stack(values).astype(context.dtype), diagnostics)


def _one(frames: Series, steps: int, grid: Grid) -> tuple[Series, float, int]:
    record = manageable_record(frames, grid)
    values = np.repeat(frames[-1:].astype(np.float64), steps, axis=0)
    if not record.moving:
        return values, 0.0, 0
    with np.errstate(all="ignore"):  # Wrong candidates overflow, and lose by their errors.
        trials = fit(record)
        states = roll_out(trials, steps)
    if states:
        fields = record.physical(np.stack(states)[:, : len(record.kept)])[:, record.moving]
        leads = np.minimum(np.arange(steps), len(states) - 1)
        values[:, record.kept[record.moving]] = resample(fields, record.grid, grid)[leads]
    errors = np.minimum(trials[0].errors, record.change[record.moving])
    sizes = record.size(record.physical(record.values[-1:])) / record.scale
    step_error = np.sum(errors / (sizes[record.moving] + 1e-30)) / len(grid.fields)
    return values, float(step_error), steps - len(states)
