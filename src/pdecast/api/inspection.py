"""What was understood of a file, as plain data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from pdecast.api.preprocess.clock import as_dates
from pdecast.api.preprocess.context import Context, pick_trajectory
from pdecast.api.preprocess.frames import frame_size, read_frames, select
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.api.preprocess.layout import Alignment, Layout, find_layout
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY
from pdecast.sources.readers.static import static_names
from pdecast.trajectories.contract import space_dims


def describe(
    dataset: xr.Dataset,
    frames: slice | None,
    every: int,
    trajectory: int | None,
    given: Sequence[str],
) -> dict[str, Any]:
    """A file that cannot be forecast is still described, with the reason under "problem"."""
    chosen = pick_trajectory(dataset, trajectory)
    context, problem = None, None
    try:
        context = prepare_with_inputs(dataset, frames, every, trajectory, given)
    except PdecastError as error:
        problem = str(error)
    layout = context.layout if context else _layout_alone(chosen, frames, every)
    edges = {each.axis.name: _edges(each) for each in layout.alignments} if layout else {}
    return {
        "format": dataset.attrs.get("format", "xarray"),
        "trajectories": dataset.sizes["trajectory"],
        "fields": {str(name): _kind(field) for name, field in chosen.data_vars.items()},
        "static": {
            name: _kind(chosen[name]) | {"axes": list(chosen[name].dims)}
            for name in static_names(chosen)
        },
        "time": _extent(chosen["time"]) | _dates(chosen["time"]),
        "axes": {dim: _extent(chosen[dim]) | edges.get(dim, {}) for dim in space_dims(chosen)},
        "context": describe_context(context) if context else None,
        "notes": list(context.notes if context else dataset.attrs["assumed"]),
        "problem": problem,
    }


def describe_context(context: Context) -> dict[str, Any]:
    mask = context.grid.mask
    return {
        "frames": context.selection.context.tolist(),
        "interval": context.clock.interval,
        "units": context.trajectory["time"].attrs.get("units", "").partition(" since ")[0] or None,
        "months": context.clock.months or None,
        "masked": 0.0 if mask is None else float(mask.mean()),
    }


def _layout_alone(trajectory: xr.Dataset, frames: slice | None, every: int) -> Layout | None:
    indices = select(trajectory["time"].values.astype(float), frames, every).context
    if not 0 < len(indices) * frame_size(trajectory) <= MAX_VALUES_IN_MEMORY:
        return None
    return find_layout(trajectory, read_frames(trajectory, indices))


def _kind(field: xr.DataArray) -> dict[str, Any]:
    return {"dtype": field.dtype.name, "units": field.attrs.get("units")}


def _extent(coordinate: xr.DataArray) -> dict[str, Any]:
    first, last = (
        float(each) if np.isfinite(each) else None for each in coordinate.values[[0, -1]]
    )
    units = coordinate.attrs.get("units")
    return {"size": coordinate.size, "first": first, "last": last, "units": units}


def _dates(time: xr.DataArray) -> dict[str, Any]:
    dates = as_dates(time.values[[0, -1]], time.attrs)
    if dates is None:
        return {}
    return {"dates": list(map(str, dates)), "calendar": time.attrs.get("calendar", "standard")}


def _edges(alignment: Alignment) -> dict[str, Any]:
    return {
        "even": alignment.even,
        "periodic": alignment.axis.periodic,
        "repeats_end": alignment.repeats_end,
        "evidence": alignment.evidence,
    }
