"""Trajectories: the `xarray.Dataset` that every source produces and everything else consumes.

- Each data variable is a field over `(trajectory, time, *space)`, with 1 to 3 space axes.
  Simulations call them x, y and z; a user's file keeps its own names.
- `time` and each space axis have physical coordinates. A space coordinate's `boundary`
  attribute is "periodic", "wall" or "open".
- Parameters, such as a viscosity, are coordinates along `trajectory`. A store adds two more:
  trajectories share `start_id` if they begin alike, and `content_id` if they are equal throughout.
- Masked cells, such as land, are NaN in every frame of every trajectory.
- The attribute `name` is the data set's name.
"""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.trajectories.grid import Axis, Boundary, Grid

LEADING_DIMS = ("trajectory", "time")
# The attribute by which a later run knows a forecast, which it may replace.
FORECAST_MARK = "pdecast_forecast"


def make_trajectories(
    values: Float[np.ndarray, "trajectory time field *space"],
    grid: Grid,
    parameters: Mapping[str, Sequence[float]] | None = None,
) -> xr.Dataset:
    """Label an array whose first frame is at time zero."""
    dims = (*LEADING_DIMS, *(axis.name for axis in grid.axes))
    # Not "units", from which xarray would make durations when it opens a store.
    unit = {"unit": grid.time_unit} if grid.time_unit else {}
    return xr.Dataset(
        {field: (dims, values[:, :, index]) for index, field in enumerate(grid.fields)},
        coords={
            "time": ("time", grid.interval * np.arange(values.shape[1]), unit),
            **{a.name: (a.name, a.points, {"boundary": a.boundary}) for a in grid.axes},
            **{name: ("trajectory", list(each)) for name, each in (parameters or {}).items()},
        },
        attrs={"name": grid.dataset},
    )


def field_names(dataset: xr.Dataset) -> tuple[str, ...]:
    return tuple(map(str, dataset.data_vars))


def space_dims(dataset: xr.Dataset) -> tuple[str, ...]:
    first_field = next(iter(dataset.data_vars.values()))
    return tuple(str(dim) for dim in first_field.dims if dim not in LEADING_DIMS)


def stack_fields(dataset: xr.Dataset) -> Float[np.ndarray, "..."]:
    """Read the fields into one array, with the field axis just before space."""
    fields = [field.values for field in dataset.data_vars.values()]
    return np.stack(fields, axis=-1 - len(space_dims(dataset)))


def grid_of(dataset: xr.Dataset) -> Grid:
    time = dataset["time"].values
    mask = np.isnan(stack_fields(dataset.isel(trajectory=0, time=0)))
    return Grid(
        axes=tuple(
            Axis(dim, dataset[dim].values, dataset[dim].attrs["boundary"])
            for dim in space_dims(dataset)
        ),
        interval=float(time[-1] - time[0]) / (len(time) - 1),
        fields=field_names(dataset),
        dataset=dataset.attrs.get("name", ""),
        mask=mask if mask.any() else None,
        time_unit=time_unit_of(dataset),
        days_in_year=days_in_year_of(dataset),
    )


def days_in_year_of(dataset: xr.Dataset) -> float:
    lengths = {"360_day": 360, "365_day": 365, "noleap": 365, "366_day": 366, "all_leap": 366}
    return lengths.get(str(dataset["time"].attrs.get("calendar")), Grid.days_in_year)


def time_unit_of(dataset: xr.Dataset) -> str:
    attrs = dataset["time"].attrs
    return str(attrs.get("units", attrs.get("unit", ""))).partition(" since ")[0].strip()


def check_contract(dataset: xr.Dataset) -> None:
    """Raise an error that names the first way in which `dataset` is not trajectories."""
    if not dataset.data_vars:
        raise PdecastError("there are no fields")
    space = space_dims(dataset)
    if not 1 <= len(space) <= 3:
        raise PdecastError(f"fields need 1 to 3 space axes, not {len(space)}")
    for name, field in dataset.data_vars.items():
        if field.dims != (*LEADING_DIMS, *space):
            raise PdecastError(f"field {name} is over {field.dims}, not {(*LEADING_DIMS, *space)}")
    for dim in ("time", *space):
        if dim not in dataset.coords:
            raise PdecastError(f"axis {dim} has no coordinates")
    for dim in space:
        if dataset[dim].attrs.get("boundary") not in get_args(Boundary):
            raise PdecastError(f"axis {dim} needs a boundary: {', '.join(get_args(Boundary))}")
