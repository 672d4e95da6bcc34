"""Tell a file's format from its contents, and open it as trajectories."""

import pkgutil
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import reading
from pdecast.sources.readers.unlabelled import Bare, label

# Readers are imported on demand: their libraries together take longer to load than most files.
READERS = {
    "NetCDF": "pdecast.sources.readers.netcdf:read",
    "Zarr": "pdecast.sources.readers.zarr_store:read",
    "HDF5": "pdecast.sources.readers.hdf5:read",
    "MATLAB v5": "pdecast.sources.readers.matlab:read_v5",
    "MATLAB v7.3": "pdecast.sources.readers.matlab:read_v73",
    "NumPy": "pdecast.sources.readers.numpy_files:read_npy",
    "NumPy archive": "pdecast.sources.readers.numpy_files:read_npz",
    "PDEBench": "pdecast.sources.readers.pdebench:read",
    "the Well": "pdecast.sources.readers.well:read",
    "Dedalus": "pdecast.sources.readers.dedalus:read",
    "py-pde": "pdecast.sources.readers.py_pde:read",
    "PyClaw ASCII": "pdecast.sources.readers.pyclaw:read_ascii",
    "PyClaw HDF5": "pdecast.sources.readers.pyclaw:read_hdf5",
}
SIGNATURES = {
    b"CDF": "NetCDF",
    b"MATLAB 7.3": "MATLAB v7.3",
    b"MATLAB": "MATLAB v5",
    b"\x93NUMPY": "NumPy",
    b"PK": "NumPy archive",
}
FOLDER_MARKS = {
    "zarr.json": "Zarr",
    # A store of ours that has lost that file.
    "content_id/zarr.json": "Zarr",
    ".zgroup": "Zarr",
    ".zarray": "Zarr",
    "*_s[0-9]*.h5": "Dedalus",
    "*.t[0-9][0-9][0-9][0-9]": "PyClaw ASCII",
    "*[0-9][0-9][0-9][0-9].hdf": "PyClaw HDF5",
}


def open_trajectories(path: Path, choices: Choices) -> xr.Dataset:
    """Open a file or folder lazily. `arrange.py` says what comes back."""
    with reading(path):
        if not path.exists():
            raise PdecastError(f"{path} does not exist")
        kind = _folder_format(path) if path.is_dir() else _file_format(path)
        dataset = pkgutil.resolve_name(READERS[kind])(path, choices)
        if isinstance(dataset, Bare):
            dataset = label(dataset.arrays, choices, dataset.attrs)
        dataset.attrs = {"name": path.resolve().stem, **dataset.attrs, "format": kind}
        dataset.encoding["source"] = str(path)
        return arrange(dataset, choices)


def _folder_format(folder: Path) -> str:
    for pattern, kind in FOLDER_MARKS.items():
        if any(folder.glob(pattern)):
            return kind
    raise PdecastError(f"{folder} holds no Zarr store, Dedalus sets or PyClaw frames; name a file")


def _file_format(path: Path) -> str:
    if path.match("*.[tqb][0-9][0-9][0-9][0-9]"):
        return "PyClaw ASCII"
    with path.open("rb") as file:
        head = file.read(16)
    if not head:
        raise PdecastError(f"{path} is empty; is it truncated?")
    kind = next((kind for mark, kind in SIGNATURES.items() if head.startswith(mark)), None)
    return kind or _hdf5_dialect(path)


def _hdf5_dialect(path: Path) -> str:
    from h5py import is_hdf5

    from pdecast.sources.readers.hdf5_access import open_hdf5

    if not is_hdf5(path):
        raise PdecastError(f"{path} is in none of the formats that are read: {', '.join(READERS)}")
    with open_hdf5(path) as file:
        if "tasks" in file and "scales/sim_time" in file:
            return "Dedalus"
        if "dimensions" in file and "t0_fields" in file:
            return "the Well"
        if "field_attributes" in file.attrs and "times" in file:
            return "py-pde"
        first = next(iter(file), "")
        if first.startswith("patch") and "num_eqn" in file[first].attrs:
            return "PyClaw HDF5"
        pdebench_marks = [("x-coordinate", "t-coordinate"), ("velocity", "particles", "t")]
        pdebench_marks += [(f"{first}/data", f"{first}/grid/t")] if first.isdigit() else []
        if any(all(name in file for name in mark) for mark in pdebench_marks):
            return "PDEBench"
        # NetCDF before version 4.4.1 leaves its mark on dimensions only.
        marked = (item for item in map(file.get, file) if item is not None)
        if "_NCProperties" in file.attrs or any("_Netcdf4Dimid" in item.attrs for item in marked):
            return "NetCDF"
    return "HDF5"
