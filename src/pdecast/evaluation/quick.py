"""A quick comparison with the untrained methods, on as many rollouts as there is time for."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
import xarray as xr

from pdecast.evaluation.rollouts import EvaluationSettings, evaluate
from pdecast.forecasters.base import Forecaster
from pdecast.forecasters.loading import new_forecaster
from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.splits import Split

MOST_ROLLOUTS = 16


class QuickTest(NamedTuple):
    errors: pd.DataFrame
    """NRMSE by horizon and method."""
    rollouts: int
    swapped: float | None
    """The first horizon's NRMSE with another trajectory's θ, if a model emits one."""


def against_baselines(
    models: Mapping[str, Forecaster],
    splits: Mapping[Split, xr.Dataset],
    context: int,
    seconds: float,
) -> QuickTest:
    test = splits["test"]
    grid = grid_of(test)
    # About what `terms`, the slowest, takes for one.
    seconds_each = 3 + 2e-4 * len(grid.fields) * math.prod(grid.shape)
    wanted = min(MOST_ROLLOUTS, max(1, int(seconds / seconds_each)))
    test = test.isel(trajectory=slice(wanted))
    horizons = [h for h in EvaluationSettings.horizons if context + h <= test.sizes["time"]]
    room = test.sizes["time"] - context - horizons[-1] + 1
    settings = EvaluationSettings(
        windows=min(room, wanted // test.sizes["trajectory"]), batch_size=1
    )
    untrained = {name: new_forecaster(METHODS[name]) for name in (*BASELINES, "terms")}
    means = {
        name: evaluate(each, test, context, settings, donors=splits["train"])
        .errors.groupby("horizon")
        .mean()
        for name, each in {**models, **untrained}.items()
    }
    swapped = (each["nrmse_swapped"].iloc[0] for each in means.values() if "nrmse_swapped" in each)
    errors = pd.DataFrame({name: each["nrmse"] for name, each in means.items()})
    return QuickTest(errors, settings.windows * test.sizes["trajectory"], next(swapped, None))
