"""Tell a file's format from its contents, and open it as trajectories."""

import pkgutil
import re
import zipfile
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import reading
from pdecast.sources.readers.unlabelled import Arrays, Bare, label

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
    "text table": "pdecast.sources.readers.tables:read",
    "VTK": "pdecast.sources.readers.vtk_files:read",
    "TIFF": "pdecast.sources.readers.tiff:read",
    "GRIB": "pdecast.sources.readers.grib:read",
    "PyTorch": "pdecast.sources.readers.torch_files:read",
}
SIGNATURES = {
    b"CDF": "NetCDF",
    b"MATLAB 7.3": "MATLAB v7.3",
    b"MATLAB": "MATLAB v5",
    b"\x93NUMPY": "NumPy",
    b"GRIB": "GRIB",
    b"# vtk DataFile": "VTK",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "TIFF"),
    # What `torch.save` wrote before it wrote archives.
    b"\x80\x02\x8a\nl\xfc\x9cF": "PyTorch",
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
HEAD_BYTES = 2**16
TABLE_SUFFIXES = (".csv", ".tsv")
TEXT_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".dat")
# A line of numbers or dates, perhaps after a label.
NUMBERS = re.compile(rb"(?im)^(?:\w*[,;\t])?(?=.*\d)(?:[-+\d.,;:|/ \t\"'etz]|nan?|inf)++$")

type Stored = xr.Dataset | Bare


def open_trajectories(path: Path, choices: Choices) -> xr.Dataset:
    """Open a file, or a solver's folder, lazily. `arrange.py` says what comes back."""
    kind = known_format(path)
    return arranged(as_stored(path, kind, choices), path, kind, choices)


def arrays_in(stored: Stored) -> Arrays:
    if isinstance(stored, Bare):
        return stored.arrays
    return {str(name): array for name, array in stored.variables.items()}


def as_stored(path: Path, kind: str, choices: Choices) -> Stored:
    with reading(path):
        return pkgutil.resolve_name(READERS[kind])(path, choices)


def arranged(stored: Stored, path: Path, kind: str, choices: Choices) -> xr.Dataset:
    with reading(path):
        if isinstance(stored, Bare):
            stored = label(stored.arrays, choices, stored.attrs)
        dataset = stored.copy()
        dataset.attrs = {"name": path.resolve().stem, **dataset.attrs, "format": kind}
        dataset.encoding["source"] = str(path)
        return arrange(dataset, choices)


def known_format(path: Path) -> str:
    if kind := format_of(path):
        return kind
    if path.is_dir():
        raise PdecastError(f"{path} holds no file in a format that is read")
    if not path.stat().st_size:
        raise PdecastError(f"{path} is empty; is it truncated?")
    if path.suffix.lower() in TEXT_SUFFIXES:
        # That reader can say what is wrong with it.
        return "text table"
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise PdecastError(f"{path} is a workbook; save its sheet as CSV")
    if zipfile.is_zipfile(path):
        raise PdecastError(f"{path} is a zip archive without NumPy arrays or tensors; unpack it")
    raise PdecastError(f"{path} is in none of the formats that are read: {', '.join(READERS)}")


def format_of(path: Path) -> str | None:
    with reading(path):
        if not path.exists():
            raise PdecastError(f"{path} does not exist")
        return _folder_format(path) if path.is_dir() else _file_format(path)


def _folder_format(folder: Path) -> str | None:
    for pattern, kind in FOLDER_MARKS.items():
        marked = next(folder.glob(pattern), None)
        # Anyone may give such names to plain HDF5 files.
        if marked and (kind == "Zarr" or format_of(marked) in (kind, None)):
            return kind
    return None


def _file_format(path: Path) -> str | None:
    from h5py import is_hdf5

    if path.match("*.[tqb][0-9][0-9][0-9][0-9]"):
        return "PyClaw ASCII"
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if kind := next((kind for mark, kind in SIGNATURES.items() if head.startswith(mark)), None):
        return kind
    if head.startswith(b"PK\3\4"):
        return _archive_format(path)
    if is_hdf5(path):
        return _hdf5_dialect(path)
    if b"<VTKFile" in head[:1024]:
        return "VTK"
    # Weather services put a bulletin's heading in front.
    if re.search(rb"(?s)GRIB...[\1\2]", head[:256]):
        return "GRIB"
    is_text = b"\0" not in head and path.suffix not in (".log", ".md", ".json", ".py")
    is_table = path.suffix.lower() in TABLE_SUFFIXES or NUMBERS.search(head.replace(b"\r", b"\n"))
    return "text table" if head and is_text and is_table else None


def _archive_format(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if any(name.endswith("data.pkl") for name in names):
        return "PyTorch"
    return "NumPy archive" if any(name.endswith(".npy") for name in names) else None


def _hdf5_dialect(path: Path) -> str:
    from pdecast.sources.readers.hdf5_access import open_hdf5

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
