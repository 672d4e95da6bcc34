"""What the readers of all formats that are built on HDF5 share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pdecast.errors import PdecastError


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
