"""TIFF: a stack of frames, or one frame of a series."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
import tifffile
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.imports import optional
from pdecast.sources.readers.ambiguity import MAX_COMPONENTS
from pdecast.sources.readers.choices import Choices, check_size
from pdecast.sources.readers.lazy import Index, damaged, deferred, wrapped

AXES = {"T": "time", "Y": "y", "X": "x", "C": "channel", "S": "component"}


def read(path: Path, choices: Choices) -> xr.Dataset:
    with _errors_raised(path), tifffile.TiffFile(path) as file:
        series, page = max(file.series, key=lambda each: each.size), file.pages.first
        shape, letters = series.shape, series.axes
        pages = [each.index for each in series.pages if each] if series.dataoffset is None else []
        # Frames that were appended one by one are a series each.
        if len(file.series) > 1 and all(each.shape == page.shape for each in file.series):
            shape, letters = (len(file.series), *page.shape), f"I{page.axes}"
            pages = list(range(len(file.series)))
        imagej = file.imagej_metadata or {}
        spacings = {
            d: 1 / n for d, n in zip("xy", page.resolution, strict=True) if "unit" in imagej
        }
    check_size(f"a page of {path}", math.prod(page.shape), "save a coarser copy")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        optional("imagecodecs")
        raise PdecastError(f"{path} has a compression that is not read: {page.compression!r}")

    sizes = dict(zip(_dims(letters, shape), shape, strict=True))
    if pages or series.dataoffset is None:
        field = _by_pages(path, pages, sizes, page.shape, series.dtype)
    else:
        dtype = series.dtype.newbyteorder(file.byteorder)
        field = wrapped(np.memmap(path, dtype, "r", series.dataoffset, shape), list(sizes))
    if "GDAL_NODATA" in page.tags:
        field.attrs["_FillValue"] = page.nodata
    coords = {
        dim: (dim, spacing * np.arange(sizes[dim]), {"units": imagej["unit"]})
        for dim, spacing in spacings.items()
    }
    return xr.Dataset({"u": field}, coords, {"dt": imagej.get("finterval")})


def _dims(letters: str, shape: tuple[int, ...]) -> list[str]:
    """ImageJ calls the pages of a plain stack slices, and `tifffile` calls them channels."""
    names = AXES | ({"Z": "z"} if "T" in letters else {})
    if letters == "CYX" and shape[0] > MAX_COMPONENTS:
        del names["C"]
    if len(letters.strip("S")) == 3:
        return [names.get(letter, "page") for letter in letters]
    return [names.get(letter, f"dim_{place}") for place, letter in enumerate(letters)]


def _by_pages(
    path: Path, pages: list[int], sizes: dict[str, int], shape: tuple[int, ...], dtype: np.dtype
) -> xr.Variable:
    whole = tuple(sizes.values())
    outer = len(whole) - len(shape)
    numbers = np.reshape(pages, whole[:outer])

    def read_part(key: Index) -> np.ndarray:
        values = np.empty(np.broadcast_to(0, whole)[key].shape, dtype)
        with tifffile.TiffFile(path) as file:
            for place, number in np.ndenumerate(numbers[key[:outer]]):
                values[place] = file.pages[int(number)].asarray()[key[outer:]]
        return values

    return deferred(sizes, dtype, read_part)


@contextmanager
def _errors_raised(path: Path) -> Iterator[None]:
    """`tifffile` only logs that pages are missing, and gives those that are left."""
    log = BufferingHandler(capacity=2**16)
    logging.getLogger("tifffile").addHandler(log)
    try:
        yield
    finally:
        logging.getLogger("tifffile").removeHandler(log)
    if errors := [record for record in log.buffer if record.levelno >= logging.ERROR]:
        raise damaged(path, errors[0].getMessage())
