"""Plain HDF5."""

import re
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.hdf5_access import (
    attributes,
    check_parts,
    datasets_in,
    numbers_in,
    open_hdf5,
)
from pdecast.sources.readers.lazy import numbered, stacked, wrapped
from pdecast.sources.readers.names import role_of, stem
from pdecast.sources.readers.unlabelled import MAX_NUMBERED_FIELDS, Bare


def read(path: Path, choices: Choices) -> Bare:
    file = open_hdf5(path)
    stored = datasets_in(file)
    for array in stored.values():
        check_parts(array)
    series = _series_in(stored)
    in_series = {array.name for members in series.values() for array in members.values()}
    arrays = {
        name: wrapped(array, _axis_names(array), attributes(array))
        for name, array in stored.items()
        if array.name not in in_series
    }
    timed = any(role_of(name.rpartition("/")[2]) == "time" for name in stored)
    for name, members in series.items():
        times = _times_of(list(members.values())) or ({} if timed else _gaps_in(list(members)))
        arrays = {**times, **arrays, name: _stack(list(members.values()))}
    return Bare(arrays, attributes(file))


def _axis_names(array: h5py.Dataset) -> list[str]:
    """Names from HDF5's dimension scales or labels, where the writer used them."""
    names = [
        axis[0].name.rpartition("/")[2] if len(axis) else axis.label or placeholder
        for axis, placeholder in zip(array.dims, numbered(array.shape), strict=True)
    ]
    return names if len(set(names)) == len(names) else []


def _series_in(stored: dict[str, h5py.Dataset]) -> dict[str, dict[float, h5py.Dataset]]:
    """Arrays such as `step_7/u` or `u_007` that each hold one frame or one trajectory."""
    families = defaultdict(list)
    for path, array in stored.items():
        for number in re.finditer(r"\d+(\.\d+)?", path):
            families[path[: number.start()], path[number.end() :]].append((float(number[0]), array))
    lengths = {a.size for path, a in stored.items() if role_of(path.rpartition("/")[2]) == "time"}
    series = {}
    for (before, after), members in families.items():
        by_number = dict(sorted(members, key=lambda member: member[0]))
        arrays = list(by_number.values())
        # A few arrays such as `u1`, `u2` and `u3` are fields, unless there is a time for each.
        numbered_frames = (
            "/" in after or len(arrays) in lengths or len(arrays) > MAX_NUMBERED_FIELDS
        )
        if len(arrays) > 1 and numbered_frames and len({array.shape for array in arrays}) == 1:
            series[(before.rstrip("_- =") + after).strip("/") or "u"] = by_number
    return series


def _stack(members: list[h5py.Dataset]) -> xr.Variable:
    first = members[0]
    sizes = numbered((len(members), *first.shape))
    return stacked(sizes, first.dtype, lambda i, key: members[i][key], attributes(first))


def _gaps_in(numbers: list[float]) -> dict[str, xr.Variable]:
    """Uneven numbers become coordinates, so that a missing frame is noticed."""
    steps = np.diff(numbers)
    return {} if np.allclose(steps, steps[0]) else {"index": xr.Variable("dim_0", numbers)}


def _times_of(members: list[h5py.Dataset]) -> dict[str, xr.Variable]:
    """Times that are attributes of each frame, or of its group."""
    for holder in (lambda array: array, lambda array: array.parent):
        for key in numbers_in(attributes(holder(members[0]))):
            if stem(key) in ("t", "time"):
                return {key: xr.Variable("dim_0", [holder(each).attrs[key] for each in members])}
    return {}
