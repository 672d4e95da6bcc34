"""Real records, from the packages of the `records` extra.

`iris-sample-data` is the Met Office's, under the Open Government Licence: OSTIA's analysis of sea
surface temperature, a climate model's air temperature under two scenarios, and the Southern
Oscillation Index at Darwin. `vega-datasets` has NOAA's weather of Seattle and San Francisco, the
Bureau of Labor Statistics' employment figures, and share prices.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from pdecast.imports import optional


@dataclass(frozen=True)
class Record:
    record: str
    skip: int = 0
    region: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """For an axis, the start, stop and step of the cells that are kept."""
    true_law = None

    def dataset(self, context: int) -> xr.Dataset:
        cuts = {axis: slice(*cells) for axis, cells in self.region.items()}
        return RECORDS[self.record]().isel(cuts | {"time": slice(self.skip, None)})


def _iris(name: str) -> xr.Dataset:
    path = Path(optional("iris_sample_data").path, f"{name}.nc")
    return xr.load_dataset(path, decode_times=False, decode_timedelta=False)


def _vega(name: str) -> pd.DataFrame:
    return optional("vega_datasets").local_data(name)


def _table(values: Float[np.ndarray, "time column"], axis: str) -> xr.Dataset:
    coords = {"time": np.arange(len(values)), axis: np.arange(values.shape[1])}
    return xr.Dataset({"value": (("time", axis), values.astype(float))}, coords)


def _folded(series: pd.Series | xr.DataArray, period: int, axis: str) -> xr.Dataset:
    """One frame for each period."""
    return _table(series.values[: len(series) // period * period].reshape(-1, period), axis)


def _hourly(name: str) -> xr.Dataset:
    # The hour that daylight saving skips is filled in.
    temperature = _vega(name).set_index("date")["temp"].resample("h").mean().interpolate()
    return _folded(temperature, 24, "hour_of_day")


RECORDS: dict[str, Callable[[], xr.Dataset]] = {
    "ostia": lambda: _iris("ostia_monthly"),
    "a1b": lambda: _iris("A1B_north_america"),
    "e1": lambda: _iris("E1_north_america"),
    "oscillation": lambda: _folded(_iris("SOI_Darwin")["SOI_Darwin"], 12, "month_of_year"),
    "seattle_hours": lambda: _hourly("seattle-temps"),
    "san_francisco_hours": lambda: _hourly("sf-temps"),
    "seattle_rain": lambda: _folded(_vega("seattle-weather")["precipitation"], 7, "weekday"),
    "seattle_warmth": lambda: _folded(_vega("seattle-weather")["temp_max"], 7, "weekday"),
    "employment": lambda: _table(_vega("us-employment").iloc[:, 6:-1].to_numpy(), "sector"),
    "shares": lambda: _table(
        _vega("stocks").pivot(index="date", columns="symbol").dropna(axis=1).to_numpy(), "company"
    ),
}
