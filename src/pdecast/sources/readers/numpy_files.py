"""NumPy's `.npy` and `.npz`. Arrays of Python objects are never loaded."""

import math
import struct
import zipfile
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np
import xarray as xr
from numpy.lib import format as npy

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices, check_size
from pdecast.sources.readers.lazy import deferred, numbered, wrapped
from pdecast.sources.readers.unlabelled import Bare

# A zip member's header is this long, and ends with the lengths of two more entries.
ZIP_HEADER = struct.Struct("<26xHH")


def read_npy(path: Path, choices: Choices) -> Bare:
    with path.open("rb") as file:
        if _header(file)[2].hasobject:
            raise _pickled(path)
    return Bare({"u": wrapped(np.load(path, mmap_mode="r"))}, {})


def read_npz(path: Path, choices: Choices) -> Bare:
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        arrays = {
            each.filename.removesuffix(".npy"): _member(path, archive, each) for each in members
        }
    readable = {name: array for name, array in arrays.items() if array is not None}
    if len(readable) < len(arrays) and not any(array.ndim > 1 for array in readable.values()):
        raise _pickled(path)
    return Bare(readable, {})


def _member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> xr.Variable | None:
    with archive.open(member) as stream:
        shape, column_major, dtype = _header(stream)
        header_length = stream.tell()
    if dtype.hasobject:
        return None
    if member.file_size < header_length + math.prod(shape) * dtype.itemsize:
        raise PdecastError(f"{member.filename} in {path} is truncated")

    if member.compress_type == zipfile.ZIP_STORED and len(shape) > 1 and all(shape):
        # `np.load` would read the whole member, although it lies in the archive as it is.
        with path.open("rb") as file:
            file.seek(member.header_offset)
            start = sum(ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))) + file.tell()
        offset = start + header_length
        return wrapped(np.memmap(path, dtype, "r", offset, shape, "F" if column_major else "C"))

    @cache
    def whole() -> np.ndarray:
        cure = "save it with np.savez, which can be read in part"
        check_size(f"the compressed array {member.filename}", math.prod(shape), cure)
        with np.load(path, allow_pickle=False) as arrays:
            return arrays[member.filename]

    return deferred(numbered(shape), dtype, lambda key: whole()[key])


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    major, _ = npy.read_magic(stream)
    return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)


def _pickled(path: Path) -> PdecastError:
    return PdecastError(
        f"{path} holds pickled Python objects, and nothing is ever unpickled; save plain arrays"
    )
