"""A network's forecast and a fitted equation's, with inverse-variance weights at each lead."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.backtest import frames_to_hold_back
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.norms import fields_with_data
from pdecast.scores import Frames, nrmse
from pdecast.trajectories.grid import Grid

type Errors = Float[np.ndarray, " lead"]


@dataclass(frozen=True)
class Blend:
    """The equation often starts worse, and goes wrong more slowly.

    Its error is taken to grow linearly. The network's comes from a backtest.
    """

    network: Forecaster
    equation: Forecaster
    frames: int
    """The fewest that the network forecasts from."""

    def forecast(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        return Forecast.concatenate([self._one(each[None], steps, grid) for each in context])

    def _one(self, context: Frames, steps: int, grid: Grid) -> Forecast:
        ours, theirs = (m.forecast(context, steps, grid) for m in (self.network, self.equation))
        assert theirs.step_error is not None
        assert theirs.held is not None
        variance = power_law(self._network_errors(context, grid), steps) ** 2
        growth = np.arange(1, steps + 1)
        share = variance / (variance + (theirs.step_error[0] * growth) ** 2 + 1e-60)
        share[steps - theirs.held[0] :] = 0
        weight = share.reshape(-1, *[1] * (context.ndim - 2))
        values = ours.values + weight * (theirs.values - ours.values)
        return replace(ours, values=values, by_terms=share[None])

    def _network_errors(self, context: Frames, grid: Grid) -> Errors:
        scored = fields_with_data(context[0])
        if held := frames_to_hold_back(context.shape[1], self.frames):
            values = self.network.forecast(context[:, :-held], held, grid).values
        else:  # With no frame to spare, it is taken to be as good as persistence.
            held, values = 1, context[:, -2:-1]
        return nrmse(values[:, :, scored], context[:, -held:, scored])[0]


def power_law(errors: Errors, steps: int) -> Errors:
    """As a power of the lead: near 0 for noise, 1 for a wrong rate, 2 for a wrong acceleration."""
    held = len(errors)
    power = 1.0
    if held > 1:
        power = np.polyfit(np.log(np.arange(1, held + 1)), np.log(errors + 1e-30), 1)[0]
    beyond = errors[-1] * (np.arange(held + 1, steps + 1) / held) ** np.clip(power, 0.25, 2)
    return np.concatenate([errors[:steps], beyond])
