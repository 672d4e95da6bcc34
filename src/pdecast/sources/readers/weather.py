"""What WRF and ERA5 do their own way, in a file or in a data set that xarray opened."""

import re

import numpy as np
import xarray as xr

from pdecast.sources.readers.coordinates import stated_spacing
from pdecast.sources.readers.lazy import Index, deferred

WRF_AXES = {"west_east": "DX", "south_north": "DY"}
WRF_POSITIONS = re.compile(r"[XC]L(AT|ONG)(_[A-Z])?")


def on_the_wrf_grid(dataset: xr.Dataset) -> xr.Dataset:
    """WRF's latitudes and longitudes are curved, but on its map the cells are DX by DY."""
    spacings = {axis: stated_spacing(dataset, name) for axis, name in WRF_AXES.items()}
    axes = {}
    for dim, length in dataset.sizes.items():
        axis = str(dim).removesuffix("_stag")
        if (spacing := spacings.get(axis)) and dim not in dataset.variables:
            points = spacing * (np.arange(length) - (0 if dim == axis else 0.5))
            axes[dim] = xr.Variable(dim, points, {"units": "m", "axis": WRF_AXES[axis][-1]})
    if not axes:
        return dataset
    curved = [name for name in dataset.variables if WRF_POSITIONS.fullmatch(str(name))]
    return dataset.drop_vars(curved).assign_coords(axes)


def versions_merged(dataset: xr.Dataset) -> xr.Dataset:
    """ERA5 has final and preliminary data along `expver`, each NaN where the other has values."""
    if dataset.sizes.get("expver", 1) == 1:
        return dataset
    versions = np.argsort(dataset["expver"].values)
    merged = {
        name: _first_present([array.isel(expver=version) for version in versions])
        for name, array in dataset.variables.items()
        if "expver" in array.dims and array.ndim > 1
    }
    return dataset.drop_dims("expver").assign(merged)


def _first_present(arrays: list[xr.Variable]) -> xr.Variable:
    first = arrays[0]

    def read(key: Index) -> np.ndarray:
        values = first[key].values
        for array in arrays[1:]:
            values = np.where(np.isnan(values), array[key].values, values)
        return values

    merged = deferred({str(d): n for d, n in first.sizes.items()}, first.dtype, read, first.attrs)
    merged.encoding = first.encoding
    return merged
