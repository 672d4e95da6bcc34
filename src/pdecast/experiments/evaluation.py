"""Rolling a forecaster out on held-out trajectories, and scoring each of them."""

import time
from dataclasses import dataclass
from itertools import batched, product

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.experiments.fidelity import band_errors, drift
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.scores import Frames, nrmse, vrmse
from pdecast.settings import Count, Natural, Settings, Some
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.grid import Grid
from pdecast.trajectories.splits import Split

DIVERGED = 10.0
SAFEGUARDS = ("by_terms", "damped", "fell_back")
"""The diagnostics, one value per lead, that become metrics if a method has them."""
SAMPLED = {"theta": ("weight",), "stencils": ("filter", "input")}
"""The diagnostics that a sample keeps, with their dimensions before any offsets."""


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    horizons: Some[Count] = (1, 4, 8, 16, 32)
    """Those that a data set is too short for are left out."""
    windows: Count = 4
    """Rollouts per trajectory, spread evenly over its length. All horizons share them."""
    split: Split = "test"
    batch_size: Count = 8
    shift: Natural = 0
    """Cells by which context and truth are moved along every periodic axis."""


@dataclass(frozen=True)
class Evaluation:
    errors: pd.DataFrame
    """A row per trajectory and horizon: its `start_id` and each metric's mean over windows."""
    sample: xr.Dataset
    """The first trajectory's middle rollout: `truth`, `forecast`, and θ if there is one."""
    seconds: float
    """The processor time of a rollout."""


def evaluate(
    forecaster: Forecaster, dataset: xr.Dataset, context: int, settings: EvaluationSettings
) -> Evaluation:
    grid, frames = grid_of(dataset), dataset.sizes["time"]
    horizons = sorted({h for h in settings.horizons if context + h <= frames})
    if not horizons:
        raise PdecastError(f"the {frames} held-out frames of {grid.dataset} reach no horizon")
    wrapping = [axis for axis, wraps in enumerate(grid.periodic, start=3) if wraps]
    if settings.shift and (not wrapping or grid.mask is not None):
        raise PdecastError(
            f"shift needs a periodic axis and no masked cells, unlike {grid.dataset}"
        )
    length = context + horizons[-1]
    # The middles of equal stretches, so that the initial transient gets no more than its share.
    middles = (np.arange(settings.windows) + 0.5) / settings.windows
    firsts = np.unique((middles * (frames - length + 1)).astype(int))
    shown = (0, firsts[len(firsts) // 2])

    labels = {name: dataset[name].values for name in ("trajectory", "start_id")}
    rows, seconds = [], 0.0
    for batch in batched(product(range(dataset.sizes["trajectory"]), firsts), settings.batch_size):
        windows = np.stack(
            [stack_fields(dataset.isel(trajectory=n, time=slice(t, t + length))) for n, t in batch]
        )
        windows = np.roll(windows, settings.shift, wrapping) if settings.shift else windows
        past, truth = windows[:, :context], windows[:, context:]
        began = time.process_time()
        forecast = forecaster.forecast(past.copy(), horizons[-1], grid)
        seconds += time.process_time() - began
        if forecast.values.shape != truth.shape:
            raise PdecastError(f"the forecast has shape {forecast.values.shape}, not {truth.shape}")
        scores = score_rollouts(forecast.values, truth, past, grid)
        scores |= {
            name: forecast.diagnostics[name] for name in SAFEGUARDS if name in forecast.diagnostics
        }
        for (member, (trajectory, _)), horizon in product(enumerate(batch), horizons):
            where = {name: each[trajectory] for name, each in labels.items()} | {"horizon": horizon}
            rows.append(where | {name: each[member, horizon - 1] for name, each in scores.items()})
        if shown in batch:
            sample = _sample(forecast, truth, batch.index(shown), grid)
    errors = pd.DataFrame(rows).groupby([*labels, "horizon"], as_index=False).mean()
    rollouts = dataset.sizes["trajectory"] * len(firsts)
    return Evaluation(errors, _with_units(sample, dataset), seconds / rollouts)


def score_rollouts(
    forecast: Frames, truth: Frames, context: Frames, grid: Grid
) -> dict[str, Float[np.ndarray, "batch lead"]]:
    """Once a rollout is non-finite or its NRMSE passes the limit, it scores the limit for good."""
    error = nrmse(forecast, truth)
    diverged = np.logical_or.accumulate(~(error <= DIVERGED), axis=1)
    # From there on the values count for nothing, and they could overflow.
    forecast = np.where(diverged.reshape(*error.shape, *[1] * (truth.ndim - 2)), truth, forecast)
    bands = band_errors(forecast, truth, grid.periodic)
    scores = {"nrmse": error, "vrmse": vrmse(forecast, truth)}
    scores |= {f"nrmse_{band}": each for band, each in bands.items()}
    # All are capped, or a rollout could improve one of them by diverging.
    scores = {
        name: np.where(diverged, DIVERGED, s.clip(max=DIVERGED)) for name, s in scores.items()
    }
    leak = drift(forecast, truth, context)
    return scores | {
        "drift": np.where(diverged & ~np.isnan(leak), DIVERGED, leak),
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
    for name in SAMPLED.keys() & forecast.diagnostics.keys():
        values, leading = forecast.diagnostics[name][member], SAMPLED[name]
        offsets = [f"offset_{axis}" for axis in range(values.ndim - len(leading))]
        sample[name] = ((*leading, *offsets), values)
    return sample


def _with_units(sample: xr.Dataset, dataset: xr.Dataset) -> xr.Dataset:
    for dim in sample["truth"].dims[2:]:
        sample[dim].attrs["units"] = str(dataset[dim].attrs.get("units", ""))
    units = [str(field.attrs.get("units", "")) for field in dataset.data_vars.values()]
    return sample.assign_coords(field_units=("field", units))
