"""Variables whose values stay on disk until they are used, and are then unpacked as CF says."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

from pdecast.errors import PdecastError

type Index = tuple[int | slice, ...]
# Models overshoot their stated range a little, as in a humidity of 100.3%. Fill values are far off.
OVERSHOOT = 0.1
# HDF5, NetCDF, Zarr and zipfile tell these apart from damage only in their messages.
KNOWN_CAUSES = {
    "unable to lock|already open for write": "another program is writing it",
    "required filter|undefined filter|plugin|unknown codec|codec not available": (
        "it is compressed by a plugin that is not installed"
    ),
    "is encrypted": "it is encrypted",
}
# What goes wrong in these modules went wrong with arrays that had been read well.
AFTER_DECODING = ("pdecast", "xarray", "pandas", "numpy._core.shape_base", "numpy.lib._stride")


class _Deferred(BackendArray):
    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, read: Callable[[Index], Any]
    ) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype).newbyteorder("=")
        self.read = lambda key: np.asarray(read(key), self.dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self.read)


def deferred(
    sizes: Mapping[str, int],
    dtype: DTypeLike,
    read: Callable[[Index], Any],
    attrs: Mapping[str, Any] | None = None,
) -> xr.Variable:
    """A variable whose values come from `read`, which is given an integer or slice per axis."""
    values = indexing.LazilyIndexedArray(_Deferred(list(sizes.values()), dtype, read))
    return xr.Variable(tuple(sizes), values, attrs)


def numbered(shape: Sequence[int]) -> dict[str, int]:
    """Sizes under placeholder names, for an array whose file does not name its axes."""
    return {f"dim_{position}": length for position, length in enumerate(shape)}


def wrapped(
    array: Any, dims: Sequence[str] = (), attrs: Mapping[str, Any] | None = None
) -> xr.Variable:
    """A lazy view of anything that is sliced like a NumPy array."""
    sizes = dict(zip(dims, array.shape, strict=True)) if dims else numbered(array.shape)
    return deferred(sizes, array.dtype, array.__getitem__, attrs)


def stacked(
    sizes: Mapping[str, int],
    dtype: DTypeLike,
    read_member: Callable[[int, Index], Any],
    attrs: Mapping[str, Any] | None = None,
) -> xr.Variable:
    """A variable whose first axis runs over separate files or groups."""
    shape = tuple(sizes.values())

    def read(key: Index) -> np.ndarray:
        members = np.arange(shape[0])[key[0]]
        values = np.empty(np.broadcast_to(0, shape)[key].shape, dtype)
        for place, member in np.ndenumerate(members):
            values[place] = read_member(int(member), key[1:])
        return values

    return deferred(sizes, dtype, read, attrs)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one line."""
    try:
        yield
    except PdecastError:
        raise
    except PermissionError as error:
        raise PdecastError(f"there is no permission to read {source}") from error
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PdecastError(f"cannot read {source}{_diagnosis(error)} ({cause})") from error


def damaged(source: object, cause: str) -> PdecastError:
    """For a fault that a library logs, and does not raise."""
    return PdecastError(f"cannot read {source}; is it truncated or damaged? ({cause})")


def _diagnosis(error: Exception) -> str:
    """Damage is suggested only where a format's library fails for no other reason that we know."""
    for signs, diagnosis in KNOWN_CAUSES.items():
        if re.search(signs, str(error), re.IGNORECASE):
            return f": {diagnosis}"
    if isinstance(error, MemoryError):
        return ": there is not enough memory"
    is_the_systems = isinstance(error, OSError) and (error.errno or 0) > 0
    if is_the_systems or isinstance(error, ImportError | NotImplementedError):
        return ""
    *_, (raiser, _) = traceback.walk_tb(error.__traceback__)
    was_decoded = raiser.f_globals.get("__name__", "").startswith(AFTER_DECODING)
    if was_decoded or re.search("doesn't exist|can't locate attribute", str(error)):
        return ": its layout is not understood"
    return "; is it truncated or damaged?"


def unpacked(dataset: xr.Dataset) -> xr.Dataset:
    dataset = dataset.copy()
    for variable in dataset.variables.values():
        # xarray unpacks in these attributes' precision, and float32 loses a small spread.
        for key in {"scale_factor", "add_offset"} & variable.attrs.keys():
            variable.attrs[key] = np.float64(np.asarray(variable.attrs[key]).item())
    return xr.decode_cf(dataset, decode_times=False, decode_timedelta=False)


def valid_range(array: xr.Variable) -> tuple[float, float] | None:
    """The bounds outside which an unpacked array's values are missing, which xarray ignores."""
    stated = list(np.ravel(array.attrs.get("valid_range", [])))
    if len(stated) != 2:
        stated = [array.attrs.get("valid_min", -np.inf), array.attrs.get("valid_max", np.inf)]
    bounds = []
    for bound in map(np.ravel, stated):
        if bound.dtype.kind not in "iuf":
            return None
        # Whole numbers are in the packed units.
        packing = array.encoding if bound.dtype.kind in "iu" else {}
        bounds.append(
            float(bound[0]) * packing.get("scale_factor", 1) + packing.get("add_offset", 0)
        )
    low, high = sorted(bounds)
    if (low, high) == (-np.inf, np.inf):
        return None
    slack = OVERSHOOT * (high - low) if np.isfinite(high - low) else 0
    return low - slack, high + slack
