"""MATLAB files. Axes are counted as MATLAB shows them, but from zero."""

import math
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.sources.readers.choices import Choices, check_size
from pdecast.sources.readers.lazy import Index, deferred, numbered, wrapped
from pdecast.sources.readers.matlab_cells import Item, flat_arrays
from pdecast.sources.readers.unlabelled import Bare


def read_v5(path: Path, choices: Choices) -> Bare:
    """This format cannot be read in part, so the whole file has to fit in memory."""
    from scipy.io import loadmat, whosmat

    declared = sum(math.prod(shape) for _, shape, _ in whosmat(path))
    # A struct declares one element, whatever it holds.
    at_least = max(declared, path.stat().st_size // np.dtype(float).itemsize)
    check_size(str(path), at_least, "save it with -v7.3, which can be read in part")
    return Bare(flat_arrays(_v5_item(loadmat(path, simplify_cells=True))), {})


def _v5_item(value: Any) -> Item:
    if isinstance(value, dict):
        return {name: _v5_item(each) for name, each in value.items() if not name.startswith("__")}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return list(map(_v5_item, value)) if getattr(value, "ndim", 1) else None
    return wrapped(np.asarray(value)) if isinstance(value, np.ndarray | Number) else None


def read_v73(path: Path, choices: Choices) -> Bare:
    from pdecast.sources.readers.hdf5_access import open_hdf5

    return Bare(flat_arrays(_v73_item(open_hdf5(path))), {})


def _v73_item(stored: Any) -> Item:
    """Cells, and the fields of a struct array, are references to what they hold."""
    if isinstance(stored, Mapping):
        names = (name for name in stored if not name.startswith("#"))
        return {name: _v73_item(stored[name]) for name in names}
    kind = np.asarray(stored.attrs.get("MATLAB_class", ""), "S").item()
    if kind in (b"char", b"logical") or "MATLAB_empty" in stored.attrs:
        return None
    if stored.dtype != object:
        return _as_matlab_shows_it(stored)

    def followed(references: Any) -> Item:
        if isinstance(references, np.ndarray):
            return list(map(followed, references))
        return _v73_item(stored.file[references])

    return followed(stored[()].T)


def _as_matlab_shows_it(stored: Any) -> xr.Variable:
    """In HDF5, a column-major array has its axes reversed, and a complex one is a record."""
    is_complex = stored.dtype.names == ("real", "imag")

    def read(key: Index) -> np.ndarray:
        values = np.transpose(stored[key[::-1]])
        return values["real"] + 1j * values["imag"] if is_complex else values

    return deferred(numbered(stored.shape[::-1]), complex if is_complex else stored.dtype, read)
