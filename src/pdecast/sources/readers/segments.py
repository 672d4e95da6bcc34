"""One run that was saved as several files, each with a stretch of its time."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.lazy import Index, deferred

# A later file carries on from an earlier one if it starts within so many frames of its end.
NEAR = 1.5


def follow_each_other(times: Sequence[xr.DataArray]) -> bool:
    """Whether some file, going by its time coordinate, seems to carry on from another."""
    if len(times) > 1 and any(time.size == 1 for time in times):
        return True
    if len({time.attrs.get("units") for time in times}) > 1:
        return True
    spans = sorted((time.values.astype(float) for time in times), key=lambda span: span[0])
    for earlier, later in pairwise(spans):
        interval = np.median(np.diff(earlier))
        if earlier[0] + NEAR * interval < later[0] <= earlier[-1] + NEAR * interval:
            return True
    return False


def joined_in_time(segments: Sequence[xr.Dataset]) -> xr.Dataset:
    """Lazy trajectories on one grid, end to end in the order of their first times."""
    if len({(each["time"].attrs.get("units"), each.sizes["trajectory"]) for each in segments}) > 1:
        raise PdecastError("the files differ in their unit of time or number of trajectories")
    if len({each["time"].values[0] for each in segments}) < len(segments):
        raise PdecastError("two files begin at the same time, so their order is unknown")
    segments = sorted(segments, key=lambda each: each["time"].values[0])
    places = [(each, frame) for each in segments for frame in range(each.sizes["time"])]

    def read(name: str, key: Index) -> np.ndarray:
        trajectory, time, *space = key
        chosen = places[time] if isinstance(time, slice) else [places[time]]
        frames = [each[name].variable[trajectory, frame, *space].values for each, frame in chosen]
        axis = int(isinstance(trajectory, slice))
        return np.stack(frames, axis) if isinstance(time, slice) else frames[0]

    first = segments[0]
    times = np.concatenate([each["time"].values for each in segments])
    fields = {
        name: deferred(
            {str(dim): len(places) if dim == "time" else size for dim, size in field.sizes.items()},
            field.dtype,
            partial(read, str(name)),
            field.attrs,
        )
        for name, field in first.data_vars.items()
    }
    return (
        first.drop_dims("time")
        .assign_coords(time=("time", times, first["time"].attrs))
        .assign(fields)
    )
