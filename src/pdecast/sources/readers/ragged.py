"""Given fields that were saved for longer than the others, and so along another time axis."""

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.coordinates import time_coordinate
from pdecast.sources.readers.lazy import Index, stacked


def on_one_time_axis(
    dataset: xr.Dataset, names: list[str], main: str, time: str, choices: Choices
) -> tuple[xr.Dataset, list[str]]:
    """All of `names` along `time`, with NaN after a field's end, and what that assumes."""
    dims, place = dataset[main].dims, dataset[main].dims.index(time)
    given = [name for name in names if choices.gives(name)]

    def own_axis(name: str) -> str | None:
        """The axis that it has in place of time, if either it or `main` is given."""
        own = dataset[name].dims
        alike = len(own) == len(dims) and (*own[:place], time, *own[place + 1 :]) == dims
        return str(own[place]) if alike and (name in given) != (main in given) else None

    axes = {name: time if time in dataset[name].dims else own_axis(name) for name in names}
    clocks = {axis: time_coordinate(dataset, axis) for axis in axes.values() if axis}
    if len(clocks) == 1:
        return dataset, []
    length = max(dataset.sizes[axis] for axis in clocks)
    variables = {
        name: _padded(dataset.variables[name], axis, time, length)
        for name, axis in axes.items()
        if axis
    }
    if stated := [clock for clock in clocks.values() if clock is not None]:
        variables[time] = _common_times(stated, time, length)
    note = "the given fields are taken to start with the others, and to be as far apart in time"
    return dataset.drop_dims(clocks).assign(variables), [note] if len(stated) < len(clocks) else []


def _common_times(clocks: list[xr.Variable], time: str, length: int) -> xr.Variable:
    """The longest of the clocks, which the others must agree with, continued to `length`."""
    longest = max(clocks, key=len)
    times = longest.values.astype(float)
    interval = np.ptp(times) / max(len(times) - 1, 1)
    for clock in clocks:
        same = np.allclose(clock.values, times[: clock.size], rtol=0, atol=1e-3 * interval)
        if not same or clock.attrs.get("units") != longest.attrs.get("units"):
            raise PdecastError(
                "the given fields are stored at other times than the rest; interpolate them"
            )
    continued = np.append(times, times[-1] + interval * np.arange(1, length - len(times) + 1))
    return xr.Variable(time, continued, longest.attrs, longest.encoding)


def _padded(array: xr.Variable, own: str, time: str, length: int) -> xr.Variable:
    def read_frame(frame: int, key: Index) -> np.ndarray | float:
        return array.isel({own: frame})[key].values if frame < array.sizes[own] else np.nan

    sizes = {time: length, **{str(dim): n for dim, n in array.sizes.items() if dim != own}}
    padded = stacked(sizes, np.result_type(array.dtype, np.float32), read_frame, array.attrs)
    padded.encoding = array.encoding
    return padded
