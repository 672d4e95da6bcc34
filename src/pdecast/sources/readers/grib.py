"""GRIB, editions 1 and 2. A frame's time is the one that it is valid for."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.imports import optional
from pdecast.sources.readers.choices import Choices, check_size

KEYS = ("numberOfDataPoints", "paramId", "validityDate", "validityTime", "dataDate", "dataTime")


def read(path: Path, choices: Choices) -> xr.Dataset:
    cfgrib, eccodes = optional("cfgrib"), optional("eccodes")
    starts: dict[tuple[Any, ...], set[tuple[int, ...]]] = {}
    with path.open("rb") as file:
        while (message := eccodes.codes_grib_new_from_file(file, headers_only=True)) is not None:
            points, name, *times = (eccodes.codes_get(message, key) for key in KEYS)
            eccodes.codes_release(message)
            check_size(f"a frame of {path}", points, "cut out a region")
            starts.setdefault((name, *times[:2]), set()).add(tuple(times[2:]))
    # Forecasts from several starts may be valid at the same time. Each is then a trajectory.
    overlap = any(len(each) > 1 for each in starts.values())
    options = {
        # cfgrib would leave an index beside the file, and pass over a message that is cut short.
        "indexpath": "",
        "errors": "raise",
        "time_dims": ("time", "step") if overlap else ("valid_time",),
        "values_dtype": np.dtype(float),
    }
    parts = cfgrib.open_datasets(str(path), options, decode_times=False, cache=False)
    dataset = _merged(parts, choices)
    if overlap:
        return (
            dataset.drop_vars("valid_time")
            .rename(time="run")
            .assign_coords(run=dataset["time"].values)
        )
    return dataset


def _merged(parts: list[xr.Dataset], choices: Choices) -> xr.Dataset:
    """Fields on different kinds of level come apart, as those at 2 m and at 10 m do."""
    chosen = choices.among(str(name) for part in parts for name in part.data_vars)
    parts = [part[names] for part in parts if (names := [n for n in part.data_vars if n in chosen])]
    if len(parts) == 1:
        return parts[0]
    names = [str(name) for part in parts for name in part.data_vars]
    if len(set(names)) < len(names):
        raise PdecastError("the file holds a field on several kinds of level; save one of them")
    levels = [
        [n for n, c in part.coords.items() if not c.ndim and n != "valid_time"] for part in parts
    ]
    try:
        return xr.merge(map(xr.Dataset.drop_vars, parts, levels), join="exact", compat="equals")
    except ValueError:
        raise PdecastError(
            f"{', '.join(names)} differ in their times, levels or grids; pick some with --fields"
        ) from None
