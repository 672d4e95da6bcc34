"""Plain HDF5, and what the formats built on it share."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import numbered, stacked, wrapped
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.unlabelled import label


def read(path: Path, choices: Choices) -> xr.Dataset:
    file = open_hdf5(path)
    series = _numbered_groups(file)
    arrays = _stack_of(series) if series else {}
    in_series = {group.name for group in series}
    for name, stored in datasets_in(file, skipping=in_series).items():
        check_parts(stored)
        arrays[name] = wrapped(stored, _axis_names(stored), attributes(stored))
    return label(arrays, choices, attributes(file))


def open_hdf5(path: Path) -> h5py.File:
    # Cluster file systems often cannot lock.
    return h5py.File(path, "r", locking="best-effort")


def datasets_in(group: h5py.Group, skipping: set[str] | None = None) -> dict[str, h5py.Dataset]:
    """Every array below `group`, by its path."""
    found = {}

    def collect(path: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            found[path] = item

    for name, item in group.items():
        if isinstance(item, h5py.Group) and item.name not in (skipping or ()):
            item.visititems(lambda path, each, top=name: collect(f"{top}/{path}", each))
        else:
            collect(name, item)
    return found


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


def _numbered_groups(file: h5py.File) -> list[h5py.Group]:
    """Groups such as `step_0`, `step_1`, ... that each hold one frame or one trajectory."""
    matches = [m for name in file if (m := re.fullmatch(r"(\D*)(\d+)", name))]
    groups = [file[match[0]] for match in sorted(matches, key=lambda match: int(match[2]))]
    alike = len({match[1] for match in matches}) == 1 and len(groups) > 1
    return groups if alike and all(isinstance(group, h5py.Group) for group in groups) else []


def _stack_of(groups: list[h5py.Group]) -> dict[str, xr.Variable]:
    def stack(name: str, first: h5py.Dataset) -> xr.Variable:
        sizes = numbered((len(groups), *first.shape))
        return stacked(sizes, first.dtype, lambda i, key: groups[i][name][key], attributes(first))

    arrays = {name: stack(name, first) for name, first in datasets_in(groups[0]).items()}
    for key in numbers_in(attributes(groups[0])):
        if role_of(key) == "time":
            arrays[key] = xr.Variable("dim_0", [group.attrs[key] for group in groups])
    return arrays
