"""Finding the lost or damaged file of a store, where Zarr would read a fill value or name no file.

Zarr can leave out a chunk that holds only its fill value. Stores with checksums have every chunk.
In those without, a coordinate may lack one, but no field does: a field is never all NaN.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import xarray as xr
import zarr
from jaxtyping import Int
from xarray.core import indexing
from zarr.codecs import Crc32cCodec

from pdecast.errors import PdecastError
from pdecast.storage.layout import LOCK
from pdecast.trajectories.identity import Identities

ABSENT = 2**64 - 1
CHECKSUM_BYTES = 4
# Whatever their type, these never consist of Zarr's fill value.
NEVER_BLANK = ("time", "published_split")


def root_attributes(store: Path) -> dict[str, Any]:
    with _reading(store, store / "zarr.json"):
        return dict(zarr.open_group(store, mode="r", zarr_format=3, use_consolidated=False).attrs)


def described_arrays(store: Path) -> dict[str, "StoredArray"]:
    """The fields and coordinates that a store says it has."""
    attrs = root_attributes(store)
    with _reading(store, store / "zarr.json"):
        names = [*attrs["fields"], *attrs.get("coordinates", "").split()]
    arrays = {name: StoredArray(store, name) for name in names}
    axes = {dim for array in arrays.values() for dim in array.dims} - {"trajectory"}
    return arrays | {dim: StoredArray(store, dim) for dim in sorted(axes)}


def check_files(arrays: dict[str, "StoredArray"]) -> None:
    """Of fields, only each file's index is read. Their values are checked as they are used."""
    fields = [array for array in arrays.values() if len(array.dims) > 1]
    for array in sorted(arrays.values(), key=lambda array: array not in fields):
        for place in array.places():
            if array in fields or array.file(place).exists() or not _blank(array, place, fields):
                array.check(place, values=array not in fields)


def guarded(field: xr.Variable, array: "StoredArray") -> xr.Variable:
    """The same lazy field, which still raises if a file is lost or damaged after it was opened."""
    lazy: Any = indexing.LazilyIndexedArray(_Guarded(field, array))
    values = indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))
    return xr.Variable(field.dims, values, field.attrs, field.encoding)


def shard_index(file: int, chunks: int) -> Int[np.ndarray, "chunk 2"]:
    """Each chunk's offset and length, from the end of an open file."""
    size = 16 * chunks
    end = os.fstat(file).st_size - size - CHECKSUM_BYTES
    tail = os.pread(file, size + CHECKSUM_BYTES, max(0, end))
    if end < 0 or not matches_checksum(tail):
        raise ValueError("it is cut short, or its index is damaged")
    return np.frombuffer(tail[:size], "<u8").reshape(chunks, 2)


def matches_checksum(content: bytes) -> bool:
    # Any content that is followed by its own CRC-32C has this one.
    return google_crc32c.value(content) == 0x48674BC7


class StoredArray:
    """An array as its files, each known by its place in their grid."""

    def __init__(self, store: Path, name: str) -> None:
        self.store, self.name = store, name
        with _reading(store, store / name / "zarr.json"):
            self.array = zarr.open_array(store / name, mode="r", zarr_format=3)
            self.dims = tuple(getattr(self.array.metadata, "dimension_names", None) or ())
            self.per_file = self.array.shards or self.array.chunks

    def file(self, place: Sequence[int]) -> Path:
        return self.store / self.name / self.array.metadata.encode_chunk_key(tuple(place))

    def places(self, key: Sequence[Any] | None = None) -> Iterator[tuple[int, ...]]:
        """Of all files, or of those that an integer, slice or list for each axis reads from."""
        key = key or [slice(None)] * self.array.ndim
        return product(*map(_files_along, key, self.array.shape, self.per_file))

    def region(self, place: Sequence[int]) -> tuple[slice, ...]:
        return tuple(slice(n * at, n * at + n) for at, n in zip(place, self.per_file, strict=True))

    def check(self, place: Sequence[int], *, values: bool) -> None:
        with _reading(self.store, self.file(place)), self.file(place).open("rb") as file:
            if not (size := os.fstat(file.fileno()).st_size):
                raise ValueError("it is empty")
            if self.array.shards:
                chunks = math.prod(self.per_file) // math.prod(self.array.chunks)
                index = shard_index(file.fileno(), chunks)
                listed = int(index[index[:, 0] != ABSENT, 1].sum())
                if size != listed + index.nbytes + CHECKSUM_BYTES:
                    raise ValueError("its length is not that in its index")
            if values:
                self.array[self.region(place)]


class _Guarded(xr.backends.BackendArray):
    def __init__(self, field: xr.Variable, array: StoredArray) -> None:
        self.field, self.array, self.shape, self.dtype = field, array, field.shape, field.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        outer = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, outer, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        try:
            values = self.field[key].values
        except Exception:
            for place in self.array.places(key):
                self.array.check(place, values=True)
            raise
        # Afterwards, since a file that went while it was read gave NaN too.
        for place in self.array.places(key):
            file = self.array.file(place)
            if not (file.is_file() and file.stat().st_size):
                self.array.check(place, values=False)
        return values


def _files_along(chosen: Any, length: int, per_file: int) -> Sequence[int]:
    if isinstance(chosen, slice):
        chosen = np.arange(*chosen.indices(length))
    return sorted(set((np.atleast_1d(chosen) % max(1, length) // per_file).tolist()))


def _blank(coordinate: StoredArray, place: Sequence[int], fields: Sequence[StoredArray]) -> bool:
    """Whether a chunk that is not there was left out for holding only zeros, or NaN."""
    name, array = coordinate.name, coordinate.array
    if name in NEVER_BLANK or any(isinstance(c, Crc32cCodec) for c in array.compressors):
        return False
    if coordinate.dims != ("trajectory",):
        return array.shape == (1,) and array.dtype.kind in "iu"
    if name in ("start_id", "content_id"):
        # The number 0 is the first trajectory's.
        others = range(array.shape[0])[coordinate.region(place)[0]]
        return all(map(_like_the_first(fields, 0 if name == "start_id" else -1), others))
    # A parameter cannot be worked out again, but Zarr makes this folder only to put a chunk in it.
    folder = coordinate.file(place).parent
    return not folder.exists() or any(folder.iterdir())


def _like_the_first(fields: Sequence[StoredArray], frame: int) -> Callable[[int], bool]:
    seen = Identities()

    def is_like(trajectory: int) -> bool:
        values = np.stack([np.asarray(field.array[trajectory, frame]) for field in fields])
        seen.see(len(seen.start_ids), values[None])
        return seen.start_ids[-1] == 0

    is_like(0)
    return is_like


@contextmanager
def _reading(store: Path, file: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise PdecastError(f"there is no permission to read {file}") from error
    except MemoryError:
        raise
    except Exception as error:  # Damage can surface as almost any error.
        reason = " ".join(str(error).split())[:200]
        if isinstance(error, OSError) and error.errno and file.is_file():
            raise PdecastError(f"cannot read {file}: {error.strerror}") from error
        state = f"is damaged ({reason})" if file.exists() else "is missing"
        raise PdecastError(f"{file} {state}; {_cure(store.resolve())}") from error


def _cure(store: Path) -> str:
    if (store.parent / LOCK).exists():
        return f"restore it, or delete {store.parent} and run the study again to make it anew"
    return f"restore it, or make {store} again"
