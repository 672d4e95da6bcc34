"""Plain HDF5, and what the formats built on it share."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import numbered, stacked, wrapped
from pdecast.sources.readers.names import role_of, stem
from pdecast.sources.readers.unlabelled import label

MAX_NUMBERED_FIELDS = 9


def read(path: Path, choices: Choices) -> xr.Dataset:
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
    return label(arrays, choices, attributes(file))


def open_hdf5(path: Path) -> h5py.File:
    # Cluster file systems often cannot lock.
    return h5py.File(path, "r", locking="best-effort")


def datasets_in(file: h5py.File) -> dict[str, h5py.Dataset]:
    """Every array in a file, by its path. Links to other files are followed at the top level."""
    items = dict(file.items())
    file.visititems(lambda path, item: items.update({path: item}))
    return {p: a for p, a in items.items() if isinstance(a, h5py.Dataset) and a.shape is not None}


def attributes(item: h5py.HLObject) -> dict[str, Any]:
    """Attributes with text as `str`, and without the links that tie arrays to their scales."""
    attrs = {key: item.attrs[key] for key in item.attrs if not key.endswith("_LIST")}
    return {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in attrs.items()}


def texts(value: Any) -> list[str]:
    """An attribute that holds one name or several."""
    return [each.decode() if isinstance(each, bytes) else str(each) for each in np.ravel(value)]


def numbers_in(attrs: Mapping[str, Any]) -> dict[str, float]:
    numeric = (int, float, np.integer, np.floating)
    return {key: float(value) for key, value in attrs.items() if isinstance(value, numeric)}


def check_parts(array: h5py.Dataset) -> None:
    """HDF5 reads a virtual array as zeros or as empty, silently, where its parts are missing."""
    folder = Path(array.file.filename).parent
    for source in array.virtual_sources() if array.is_virtual else ():
        part = folder / source.file_name
        if source.file_name != "." and not part.exists():
            raise PdecastError(
                f"the per-rank parts of {array.file.filename} are missing, such as {part}; "
                "copy them along with it"
            )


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
