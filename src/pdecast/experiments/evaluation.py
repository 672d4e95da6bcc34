"""Rolling a forecaster out on held-out trajectories, and scoring each of them."""

from dataclasses import dataclass
from itertools import batched, product

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.scores import Frames, nrmse, vrmse
from pdecast.settings import Count, Settings, Some
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.grid import Grid
from pdecast.trajectories.splits import Split

DIVERGED = 10.0
METRICS = ("nrmse", "vrmse", "diverged")


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    horizons: Some[Count] = (1, 4, 8, 16, 32)
    """Those that a data set is too short for are left out."""
    windows: Count = 4
    """Rollouts per trajectory, spread evenly over its length. All horizons share them."""
    split: Split = "test"
    batch_size: Count = 8


@dataclass(frozen=True)
class Evaluation:
    errors: pd.DataFrame
    """A row per trajectory and horizon: its `start_id` and each metric's mean over windows."""
    sample: xr.Dataset
    """The first trajectory's middle rollout: `truth`, `forecast` and, if there is one, `theta`."""


def evaluate(
    forecaster: Forecaster, dataset: xr.Dataset, context: int, settings: EvaluationSettings
) -> Evaluation:
    grid, frames = grid_of(dataset), dataset.sizes["time"]
    horizons = sorted({h for h in settings.horizons if context + h <= frames})
    if not horizons:
        raise PdecastError(f"the {frames} held-out frames of {grid.dataset} reach no horizon")
    length = context + horizons[-1]
    # The middles of equal stretches, so that the initial transient gets no more than its share.
    middles = (np.arange(settings.windows) + 0.5) / settings.windows
    firsts = np.unique((middles * (frames - length + 1)).astype(int))
    shown = (0, firsts[len(firsts) // 2])

    labels = {name: dataset[name].values for name in ("trajectory", "start_id")}
    rows = []
    for batch in batched(product(range(dataset.sizes["trajectory"]), firsts), settings.batch_size):
        windows = np.stack(
            [stack_fields(dataset.isel(trajectory=n, time=slice(t, t + length))) for n, t in batch]
        )
        truth = windows[:, context:]
        forecast = forecaster.forecast(windows[:, :context].copy(), horizons[-1], grid)
        scores = score_rollouts(forecast.values, truth)
        for (member, (trajectory, _)), horizon in product(enumerate(batch), horizons):
            where = {name: each[trajectory] for name, each in labels.items()} | {"horizon": horizon}
            rows.append(where | {name: scores[name][member, horizon - 1] for name in METRICS})
        if shown in batch:
            sample = _sample(forecast, truth, batch.index(shown), grid)
    errors = pd.DataFrame(rows).groupby([*labels, "horizon"], as_index=False).mean()
    return Evaluation(errors, sample)


def score_rollouts(forecast: Frames, truth: Frames) -> dict[str, Float[np.ndarray, "batch lead"]]:
    """Once a rollout is non-finite or its NRMSE passes the limit, it scores the limit for good."""
    error = nrmse(forecast, truth)
    diverged = np.logical_or.accumulate(~(error <= DIVERGED), axis=1)
    return {
        "nrmse": np.where(diverged, DIVERGED, error),
        # Capped as well, or a rollout could improve its VRMSE by diverging.
        "vrmse": np.where(diverged, DIVERGED, np.minimum(vrmse(forecast, truth), DIVERGED)),
        "diverged": diverged.astype(float),
    }


def _sample(forecast: Forecast, truth: Frames, member: int, grid: Grid) -> xr.Dataset:
    dims = ("lead", "field", *(axis.name for axis in grid.axes))
    sample = xr.Dataset(
        {"truth": (dims, truth[member]), "forecast": (dims, forecast.values[member])},
        coords={
            "lead": 1 + np.arange(truth.shape[1]),
            "field": list(grid.fields),
            **{axis.name: axis.points for axis in grid.axes},
        },
    )
    if "theta" in forecast.diagnostics:
        sample["theta"] = ("weight", forecast.diagnostics["theta"][member])
    return sample
