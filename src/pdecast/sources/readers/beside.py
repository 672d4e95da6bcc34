"""Coordinates that were saved in files of their own, such as `x.npy` and `t.txt`."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.coordinates import PLAIN_AXES, mesh_line
from pdecast.sources.readers.formats import Stored, arrays_in, as_stored, known_format
from pdecast.sources.readers.names import is_placeholder, stem
from pdecast.sources.readers.unlabelled import Arrays, Bare


def coordinates_among(files: Iterable[Path]) -> dict[Path, xr.Variable]:
    """Those that are named after an axis, and hold one vector or meshgrid."""
    found = {}
    for file in (each for each in files if stem(each.stem) in ("t", "time", *PLAIN_AXES)):
        with suppress(PdecastError):
            arrays = arrays_in(as_stored(file, known_format(file), Choices()))
            for array in arrays.values() if len(arrays) == 1 else ():
                if array.squeeze().ndim == 1 or mesh_line(file.stem, array) is not None:
                    found[file] = array
    return found


def with_coordinates(stored: Stored, coordinates: Arrays) -> Stored:
    """As if they were in the same file. One that names its axes is left as it is."""
    arrays = arrays_in(stored)
    is_bare = all(is_placeholder(str(dim)) for array in arrays.values() for dim in array.dims)
    return Bare(coordinates | arrays, stored.attrs) if coordinates and is_bare else stored
