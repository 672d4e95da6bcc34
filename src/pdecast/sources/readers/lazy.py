"""Variables whose values stay on disk until they are indexed and used."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

from pdecast.errors import PdecastError

type Key = tuple[int | slice, ...]


class _Deferred(BackendArray):
    def __init__(self, shape: Sequence[int], dtype: DTypeLike, read: Callable[[Key], Any]) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype).newbyteorder("=")
        self.read = lambda key: np.asarray(read(key), self.dtype)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self.read)


def deferred(
    sizes: Mapping[str, int],
    dtype: DTypeLike,
    read: Callable[[Key], Any],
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
    read_member: Callable[[int, Key], Any],
    attrs: Mapping[str, Any] | None = None,
) -> xr.Variable:
    """A variable whose first axis runs over separate files or groups."""
    shape = tuple(sizes.values())

    def read(key: Key) -> np.ndarray:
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
        cause = " ".join(str(error).split())
        raise PdecastError(
            f"cannot read {source}; is it truncated or damaged? ({cause})"
        ) from error
