"""Rolling a forecaster out on held-out trajectories, and scoring each of them."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.evaluation.metrics import DIVERGED, Metric, score_rollouts, summed_nrmse
from pdecast.forecasters.base import EmitsTheta, Forecast, Forecaster
from pdecast.memory import MicroBatch
from pdecast.scores import Frames, epsilon_of, nrmse
from pdecast.settings import Count, Natural, Settings, Some
from pdecast.storage.atomic import JOURNAL_SUFFIX, Journal, atomic
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.grid import Grid
from pdecast.trajectories.splits import Split

JOURNAL, SAMPLE = f"rollouts{JOURNAL_SUFFIX}", "sample.nc"
ROW_LABELS = ["trajectory", "start_id", "horizon"]
SUMMED = "nrmse_summed"
"""Over fields. With `gmean`, every lead has a row that holds it."""
SAFEGUARDS = ("by_terms", "damped", "fell_back")
"""The fields of a `Forecast` that become metrics if a method has them."""
SAMPLED = {"theta": ("weight",), "stencils": ("filter", "input")}
"""Those that a sample keeps, with their dimensions before any offsets."""


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    horizons: Some[Count] = (1, 4, 8, 16, 32)
    """Those that a data set is too short for are left out."""
    windows: Count = 4
    """Rollouts per trajectory, spread evenly over its length. All horizons share them."""
    split: Literal[Split, "any"] = "test"
    """`any` fills up a small test split from the others. It is for methods that learn nothing."""
    batch_size: Count = 8
    """Rollouts at a time, or fewer if memory runs out."""
    per_shard: Count = 1000
    """Held-out trajectories per job."""
    shift: Natural = 0
    """Cells by which context and truth are moved along every periodic axis."""
    gmean: bool = False
    """Whether to give APEBench's score too, over all the leads up to the last horizon."""


@dataclass(frozen=True)
class Evaluation:
    errors: pd.DataFrame
    """A row per trajectory and horizon: its `start_id` and each metric's mean over windows."""
    sample: xr.Dataset | None
    """The first trajectory's middle rollout: `truth`, `forecast`, and θ if there is one."""
    seconds: float
    """The processor time of all the rollouts."""
    rollouts: int


class Rollout(NamedTuple):
    trajectory: int
    first_frame: int


def evaluate(
    forecaster: Forecaster,
    dataset: xr.Dataset,
    context: int,
    settings: EvaluationSettings,
    *,
    donors: xr.Dataset | None = None,
    metrics: Mapping[str, Metric] | None = None,
    shard: tuple[int, int] = (0, 1),
    folder: Path | None = None,
) -> Evaluation:
    """`shard` is (k, n), for the k-th of n shares of the trajectories. The first has the sample.

    A method that emits θ is also scored with that of another trajectory, from `donors`. With a
    `folder`, each batch is saved there as it ends, and a second call carries on. `metrics` are
    scored beside the built-in ones.
    """
    task = _Task(forecaster, dataset, context, settings, donors, metrics or {})
    count = dataset.sizes["trajectory"]
    own = np.array_split(np.arange(count), shard[1])[shard[0]].tolist()
    rollouts = [Rollout(*each) for each in product(own, task.firsts)]
    shown = Rollout(0, task.firsts[len(task.firsts) // 2])

    journal = folder and Journal(folder / JOURNAL)
    lines = journal.resume() if journal else []
    done = {Rollout(*line["rollout"]) for line in lines}
    pending = [each for each in rollouts if each not in done]
    sample = None
    if folder and shown in done:
        sample = xr.load_dataset(folder / SAMPLE, engine="netcdf4")

    def score(some: slice) -> None:
        nonlocal sample
        batch = pending[some]
        forecast, truth, new = task.score(batch)
        if shown in batch:
            sample = _with_units(_sample(forecast, truth, batch.index(shown), task.grid), dataset)
            if folder:
                with atomic(folder / SAMPLE) as draft:
                    sample.to_netcdf(draft)
        if journal:
            journal.append(new)
        lines.extend(new)

    MicroBatch(f"evaluation on {task.grid.dataset}", settings.batch_size).map(score, len(pending))
    rows = [row for line in lines for row in line["rows"]]
    errors = pd.DataFrame(rows) if rows else pd.DataFrame(columns=ROW_LABELS)
    errors = errors.groupby(ROW_LABELS, as_index=False).mean()
    return Evaluation(errors, sample, sum(line["seconds"] for line in lines), len(rollouts))


@dataclass
class _Task:
    forecaster: Forecaster
    dataset: xr.Dataset
    context: int
    settings: EvaluationSettings
    donors: xr.Dataset | None
    metrics: Mapping[str, Metric]

    def __post_init__(self) -> None:
        settings, frames = self.settings, self.dataset.sizes["time"]
        self.grid = grid = grid_of(self.dataset)
        self.horizons = sorted({h for h in settings.horizons if self.context + h <= frames})
        if not self.horizons:
            raise PdecastError(f"the {frames} held-out frames of {grid.dataset} reach no horizon")
        self.wrapping = [axis for axis, wraps in enumerate(grid.periodic, start=3) if wraps]
        if settings.shift and (not self.wrapping or grid.mask is not None):
            raise PdecastError(
                f"shift needs a periodic axis and no masked cells, unlike {grid.dataset}"
            )
        self.length = self.context + self.horizons[-1]
        # The middles of equal stretches, so that the initial transient gets no more than its share.
        middles = (np.arange(settings.windows) + 0.5) / settings.windows
        self.firsts = np.unique((middles * (frames - self.length + 1)).astype(int)).tolist()

    def score(self, batch: Sequence[Rollout]) -> tuple[Forecast, Frames, list[dict[str, Any]]]:
        """The forecast, the truth, and each rollout's line of the journal."""
        windows = self._read(self.dataset, batch, self.length)
        past, truth = windows[:, : self.context], windows[:, self.context :]
        began = time.process_time()
        forecast = self.forecaster.forecast(past.copy(), self.horizons[-1], self.grid)
        seconds = (time.process_time() - began) / len(batch)
        if forecast.values.shape != truth.shape:
            raise PdecastError(f"the forecast has shape {forecast.values.shape}, not {truth.shape}")
        scores = score_rollouts(forecast.values, truth, past, self.grid, self.metrics)
        scores |= {
            name: forecast.diagnostics[name] for name in SAFEGUARDS if name in forecast.diagnostics
        }
        control = self._swapped(batch, past, truth, scores["nrmse"][:, self.horizons[0] - 1])
        summed = summed_nrmse(forecast.values, truth, scores).T if self.settings.gmean else ()
        labels = {name: self.dataset[name].values for name in ROW_LABELS[:-1]}
        lines = []
        for member, rollout in enumerate(batch):
            where = {name: each[rollout.trajectory].item() for name, each in labels.items()}
            rows = [
                where | {"horizon": h} | {n: float(s[member, h - 1]) for n, s in scores.items()}
                for h in self.horizons
            ]
            rows[0] |= {name: float(each[member]) for name, each in control.items()}
            rows += [where | {"horizon": h, SUMMED: e[member]} for h, e in enumerate(summed, 1)]
            lines.append({"rollout": rollout, "seconds": seconds, "rows": rows})
        return forecast, truth, lines

    def _swapped(
        self,
        batch: Sequence[Rollout],
        past: Frames,
        truth: Frames,
        own: Float[np.ndarray, " batch"],
    ) -> dict[str, Float[np.ndarray, " batch"]]:
        """The error at the first horizon with another trajectory's θ, and how much that adds."""
        if self.donors is None or not isinstance(self.forecaster, EmitsTheta):
            return {}
        partners = []
        for trajectory, first in batch:
            start = self.dataset["start_id"].values[trajectory]
            if not (others := np.flatnonzero(self.donors["start_id"].values != start)).size:
                return {}
            partners.append(Rollout(int(np.random.default_rng(trajectory).choice(others)), first))
        donor, lead = self._read(self.donors, partners, self.context), self.horizons[0]
        swapped = self.forecaster.forecast_swapped(past, donor, lead, self.grid)
        error = nrmse(swapped.values, truth[:, :lead], epsilon_of(past, truth))[:, -1]
        error = np.fmin(error, DIVERGED)
        return {"nrmse_swapped": error, "swap_penalty": error - own}

    def _read(self, dataset: xr.Dataset, batch: Sequence[Rollout], length: int) -> Frames:
        windows = np.stack(
            [stack_fields(dataset.isel(trajectory=n, time=slice(t, t + length))) for n, t in batch]
        )
        shift = self.settings.shift
        return np.roll(windows, shift, self.wrapping) if shift else windows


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
