"""MATLAB files. Axes are counted as MATLAB shows them, but from zero."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.sources.readers.choices import Choices, check_size
from pdecast.sources.readers.lazy import Index, deferred, numbered, wrapped
from pdecast.sources.readers.unlabelled import Bare


def read_v5(path: Path, choices: Choices) -> Bare:
    """This format cannot be read in part, so the whole file has to fit in memory."""
    from scipy.io import loadmat, whosmat

    declared = sum(math.prod(shape) for _, shape, _ in whosmat(path))
    # A struct declares one element, whatever it holds.
    at_least = max(declared, path.stat().st_size // np.dtype(float).itemsize)
    check_size(str(path), at_least, "save it with -v7.3, which can be read in part")
    return Bare(dict(_arrays_in(loadmat(path, simplify_cells=True))), {})


def _arrays_in(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, xr.Variable]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _arrays_in(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | float | int) and not name.startswith("__"):
            yield prefix + name, wrapped(np.asarray(value))


def read_v73(path: Path, choices: Choices) -> Bare:
    from pdecast.sources.readers.hdf5_access import attributes, datasets_in, open_hdf5

    arrays = {
        name: _as_matlab_shows_it(stored)
        for name, stored in datasets_in(open_hdf5(path)).items()
        if attributes(stored).get("MATLAB_class") not in ("char", "logical", "cell")
        and not (name.startswith("#") or "MATLAB_empty" in stored.attrs)
    }
    return Bare(arrays, {})


def _as_matlab_shows_it(stored: Any) -> xr.Variable:
    """In HDF5, a column-major array has its axes reversed, and a complex one is a record."""
    is_complex = stored.dtype.names == ("real", "imag")

    def read(key: Index) -> np.ndarray:
        values = np.transpose(stored[key[::-1]])
        return values["real"] + 1j * values["imag"] if is_complex else values

    return deferred(numbered(stored.shape[::-1]), complex if is_complex else stored.dtype, read)
