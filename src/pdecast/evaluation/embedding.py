"""Does θ hold the physics? A map of the emitted weights, and how well they tell a parameter."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
import xarray as xr
from annotated_types import Ge
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecaster
from pdecast.imports import optional
from pdecast.memory import MicroBatch
from pdecast.settings import Settings
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.splits import Split

type Thetas = Float[np.ndarray, "context weight"]

BATCH = 8
NEIGHBOURS = 15


@dataclass(frozen=True, kw_only=True)
class EmbeddingSettings(Settings):
    parameter: str = "viscosity"
    values: tuple[float, ...] = ()
    """If given, only trajectories with one of these values of the parameter count."""
    contexts: Annotated[int, Ge(8)] = 128
    """From the training split, to fit the readout, and as many from the held-out one."""


def embed(
    stages: Iterable[tuple[int, Forecaster]],
    splits: Mapping[Split, xr.Dataset],
    held_out: Split,
    context: int,
    settings: EmbeddingSettings,
) -> pd.DataFrame:
    """A row for each training step and held-out context: its place on the map, and its scores."""
    known, unknown = (_Contexts(splits[each], context, settings) for each in ("train", held_out))
    if known.labels["parameter"].nunique() < 2:
        raise PdecastError(f"embedding.parameter: training sees one value of {settings.parameter}")
    tables = []
    for step, forecaster in stages:
        seen, unseen = known.thetas(forecaster), unknown.thetas(forecaster)
        # One unit for all weights keeps their distances, and frees the penalty from their scale.
        centre, unit = seen.mean(0), np.sqrt(seen.var(0).sum()) or 1.0
        seen, unseen = (seen - centre) / unit, (unseen - centre) / unit
        values = (each.labels["parameter"].to_numpy() for each in (known, unknown))
        scores = readout(seen, unseen, *values)
        tables.append(unknown.labels.assign(step=step, **_map(unseen), **scores))
    return pd.concat(tables)


def readout(
    seen: Thetas,
    unseen: Thetas,
    seen_values: Float[np.ndarray, " context"],
    unseen_values: Float[np.ndarray, " context"],
) -> dict[str, Float[np.ndarray, " context"]]:
    """Two scores per unseen context, whose means say how well the parameter can be read from θ.

    `readout_r2` is the R² of a ridge regression, against guessing the training mean.
    `neighbour_agreement` is whether the nearest θ from training has the same value.
    """
    ridge = optional("sklearn.linear_model").RidgeCV(np.logspace(-6, 3, 10))
    distances = optional("sklearn.metrics").euclidean_distances(unseen, seen)
    positive = min(seen_values.min(), unseen_values.min()) > 0
    fitted, wanted = (np.log(v) if positive else v for v in (seen_values, unseen_values))
    squared_error = (ridge.fit(seen, fitted).predict(unseen) - wanted) ** 2
    return {
        "readout_r2": 1 - squared_error / np.mean((wanted - fitted.mean()) ** 2),
        "neighbour_agreement": (seen_values[distances.argmin(1)] == unseen_values).astype(float),
    }


def _map(thetas: Thetas) -> dict[str, Float[np.ndarray, " context"]]:
    neighbours = min(NEIGHBOURS, len(thetas) - 1)
    umap = optional("umap").UMAP(n_neighbors=neighbours, random_state=0, n_jobs=1)
    x, y = umap.fit_transform(thetas).T
    return {"x": x, "y": y}


class _Contexts:
    """Taken from the trajectories in turn, each at a random time."""

    def __init__(self, dataset: xr.Dataset, context: int, settings: EmbeddingSettings) -> None:
        name, grid = settings.parameter, grid_of(dataset)
        known = [str(key) for key, each in dataset.coords.items() if each.dims == ("trajectory",)]
        if name not in known:
            raise PdecastError(f"embedding.parameter: {grid.dataset} has {', '.join(known)}")
        values = dataset[name].values.astype(float)
        wanted = np.isclose(values[:, None], settings.values or values[:, None], atol=0).any(1)
        if not (eligible := np.flatnonzero(wanted & np.isfinite(values))).size:
            raise PdecastError(f"embedding.values: a split of {grid.dataset} has none of them")
        rng = np.random.default_rng(0)
        chosen = np.resize(rng.permutation(eligible), settings.contexts)
        firsts = rng.integers(dataset.sizes["time"] - context + 1, size=len(chosen))
        self.grid = grid
        self.windows = [
            dataset.isel(trajectory=n, time=slice(t, t + context))
            for n, t in zip(chosen, firsts, strict=True)
        ]
        labels = {key: dataset[key].values[chosen] for key in ("trajectory", "start_id")}
        self.labels = pd.DataFrame(labels | {"parameter": values[chosen]})

    def thetas(self, forecaster: Forecaster) -> Thetas:
        def emitted(some: slice) -> Thetas:
            contexts = np.stack(list(map(stack_fields, self.windows[some])))
            forecast = forecaster.forecast(contexts, 1, self.grid)
            if forecast.pointwise is None:
                raise PdecastError(f"{type(forecaster).__name__} emits no weights to embed")
            return forecast.pointwise

        thetas = MicroBatch("embedding", BATCH).map(emitted, len(self.windows))
        return np.concatenate(thetas).astype(float)
