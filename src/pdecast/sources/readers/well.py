"""The Well's HDF5 files."""

from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.hdf5_access import attributes, open_hdf5, texts
from pdecast.sources.readers.lazy import Index, deferred


def read(path: Path, choices: Choices) -> xr.Dataset:
    file = open_hdf5(path)
    space = texts(file["dimensions"].attrs["spatial_dims"])
    edges = _boundaries(file)
    coords = {axis: _first_row(file["dimensions"][axis]) for axis in ("time", *space)}
    count = int(file.attrs["n_trajectories"])
    sizes = {"trajectory": count, **{axis: len(points) for axis, points in coords.items()}}

    fields = {}
    for rank in range(3):
        for name, stored in _members(file, f"t{rank}_fields").items():
            components = {f"component_{i}": len(space) for i in range(rank)}
            fields[name] = _field(stored, sizes | components, len(space))
    parameters = {
        name: ("trajectory", np.broadcast_to(np.ravel(stored[()]), count))
        for name, stored in _members(file, "scalars").items()
        if not stored.attrs.get("time_varying", False)
    }
    axes = {axis: (axis, points, edges.get(axis, {})) for axis, points in coords.items()}
    labels = {f"component_{i}": space for i in range(2)}
    name = attributes(file).get("dataset_name", path.stem)
    return xr.Dataset(fields, {**parameters, **axes, **labels}, {"name": name})


def _members(file: h5py.File, group: str) -> dict[str, h5py.Dataset]:
    """In the order of `field_names`, which is the order of a model's channels."""
    names = texts(file[group].attrs.get("field_names", [])) if group in file else []
    return {name: file[group][name] for name in names}


def _first_row(coordinate: h5py.Dataset) -> np.ndarray:
    return coordinate[(0,) * (coordinate.ndim - 1)]


def _boundaries(file: h5py.File) -> dict[str, dict[str, str]]:
    kinds = {}
    for condition in file.get("boundary_conditions", {}).values():
        kind = attributes(condition)["bc_type"].lower()
        for axis in texts(condition.attrs["associated_dims"]):
            kinds[axis] = {"boundary": kind if kind in ("periodic", "wall") else "open"}
    return kinds


def _field(stored: h5py.Dataset, sizes: dict[str, int], space_axes: int) -> xr.Variable:
    """Repeat a field along the axes that it does not vary on, which are absent or of length one."""
    varies = np.ones(len(sizes), bool)
    varies[:2] = [stored.attrs.get(key, True) for key in ("sample_varying", "time_varying")]
    varies[2 : 2 + space_axes] = stored.attrs.get("dim_varying", True)
    present = varies.copy()
    present[2:] |= stored.ndim > varies.sum()

    def read(key: Index) -> np.ndarray:
        spans = [slice(k, k + 1) if isinstance(k, int) else k for k in key]
        chosen = [s if v else slice(1) for s, v, p in zip(spans, varies, present, strict=True) if p]
        values = np.expand_dims(stored[tuple(chosen)], tuple(np.flatnonzero(~present)))
        whole = np.broadcast_to(0, tuple(sizes.values()))
        return np.broadcast_to(values, whole[tuple(spans)].shape).reshape(whole[key].shape)

    field = deferred(sizes, stored.dtype, read, attributes(stored))
    return field if varies[1] else field.isel(time=0)
