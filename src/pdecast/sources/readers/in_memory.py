"""Arrays that a Python program hands over in place of a file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import wrapped
from pdecast.sources.readers.unlabelled import label


def open_arrays(data: Any, choices: Choices) -> xr.Dataset:
    """An array, a list of frames, or arrays by name. Time comes first unless something says not."""
    named = data if isinstance(data, Mapping) else {"u": data}
    arrays = {str(name): wrapped(_as_array(each)) for name, each in named.items()}
    is_bare = all(array.ndim != 1 for array in arrays.values())
    notes = []
    if is_bare and choices.time_axis is None and not choices.axes:
        choices = replace(choices, time_axis=0)
        notes.append("axis 0 is taken as time; time_axis= or axes= says otherwise")
    dataset = label(arrays, choices, {"format": "NumPy"})
    dataset.attrs["assumed"] += notes
    return arrange(dataset, choices)


def _as_array(values: Any) -> np.ndarray:
    is_list = isinstance(values, list | tuple)
    if is_list and len(shapes := {np.shape(each) for each in values}) > 1:
        raise PdecastError(
            f"the frames differ in shape: {' and '.join(map(str, sorted(shapes)[:2]))}"
        )
    array = np.ma.asarray(values)
    if array.dtype.kind not in "biufcMm":
        raise TypeError(f"expected paths, arrays or xarray data, not {type(values).__name__}")
    return np.where(array.mask, np.nan, array.data) if np.ma.is_masked(array) else array.data
