"""Arrays that a Python program hands over in place of a file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import wrapped
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.table_text import Table, name_and_unit
from pdecast.sources.readers.tables import from_table
from pdecast.sources.readers.unlabelled import label


def open_arrays(data: Any, choices: Choices) -> xr.Dataset:
    """An array, a list of frames, or arrays by name. Time comes first unless something says not."""
    if isinstance(data, pd.DataFrame) and (table := _as_table(data)):
        dataset = from_table(table, choices, Path("the data frame"))
        return arrange(dataset.assign_attrs(format="pandas"), choices)
    named = data if isinstance(data, Mapping) else {"u": data}
    # A dict may hold more than arrays, as that of `scipy.io.loadmat` does.
    given = {str(name): _as_array(each) for name, each in named.items()}
    arrays = {name: wrapped(a) for name, a in given.items() if a.dtype.kind in "biufcMm"}
    if not arrays:
        raise TypeError(f"expected paths, arrays or xarray data, not {type(data).__name__}")
    is_bare = all(array.squeeze().ndim != 1 for array in arrays.values())
    notes = []
    if is_bare and choices.time_axis is None and not choices.axes:
        choices = replace(choices, time_axis=0)
        notes.append("axis 0 is taken as time; time_axis= or axes= says otherwise")
    dataset = label(arrays, choices, {"format": "NumPy"})
    dataset.attrs["assumed"] += notes
    return arrange(dataset, choices)


def _as_table(frame: pd.DataFrame) -> Table | None:
    """If its index or its columns name an axis. Otherwise it is a bare array."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    names, units = map(list, zip(*(name_and_unit(str(each)) for each in frame), strict=True))
    cells = frame.set_axis(range(len(names)), axis="columns")
    return Table(cells, names, units) if any(map(role_of, names)) else None


def _as_array(values: Any) -> np.ndarray:
    is_list = isinstance(values, list | tuple)
    if is_list and len(shapes := {np.shape(each) for each in values}) > 1:
        raise PdecastError(
            f"the frames differ in shape: {' and '.join(map(str, sorted(shapes)[:2]))}"
        )
    array = np.ma.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    return np.where(array.mask, np.nan, array.data) if np.ma.is_masked(array) else array.data
