"""Dedalus v3 snapshots: one set, or a handler's folder of them."""

import re
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.hdf5_access import check_parts, open_hdf5
from pdecast.sources.readers.lazy import Index, reading, stacked


def read(path: Path, choices: Choices) -> xr.Dataset:
    sets = _sets_in(path) if path.is_dir() else [path]
    with open_hdf5(sets[0]) as file:
        chosen = {name: file["tasks"][name] for name in choices.among(file["tasks"])}
        spectral = [name for name, task in chosen.items() if not np.all(task.attrs["grid_space"])]
        if spectral and (choices.fields or len(spectral) == len(chosen)):
            raise PdecastError(
                f"{spectral[0]} holds spectral coefficients; save the task with layout='g'"
            )
        names = [name for name in chosen if name not in spectral]
        times = [_times(each, names) for each in sets]
        writes = [(each, i) for each, t in zip(sets, times, strict=True) for i in range(len(t))]
        coords = {"time": xr.Variable("time", np.concatenate(times))}
        fields = {name: _field(name, chosen[name], writes, coords) for name in names}
    notes = [f"left out, as spectral coefficients: {', '.join(spectral)}"] if spectral else []
    return xr.Dataset(fields, coords, {"assumed": notes})


def _sets_in(folder: Path) -> list[Path]:
    matches = [m for each in folder.iterdir() if (m := re.fullmatch(r"(.*)_s(\d+)\.h5", each.name))]
    if not matches:
        raise PdecastError(f"{folder} holds only per-rank parts; name the folder above it")
    if len(handlers := {match[1] for match in matches}) > 1:
        raise PdecastError(
            f"{folder} mixes the sets of {', '.join(sorted(handlers))}; name one file"
        )
    return [folder / match[0] for match in sorted(matches, key=lambda match: int(match[2]))]


def _times(path: Path, names: list[str]) -> np.ndarray:
    with reading(path), open_hdf5(path) as file:
        times = file["scales/sim_time"][:]
        for task in (file["tasks"][name] for name in names):
            check_parts(task)
            if len(task) < len(times):
                raise PdecastError(f"{path} is truncated: it has more times than frames")
    return times


def _field(
    name: str, task: h5py.Dataset, writes: list[tuple[Path, int]], coords: dict[str, xr.Variable]
) -> xr.Variable:
    """A task over (time, *components, *space). Its grids are added to `coords`."""
    first_space_axis = task.ndim - len(task.attrs["grid_space"])
    labels = [task.dims[axis].label for axis in range(first_space_axis, task.ndim)]
    sizes = {"time": len(writes)}
    for axis in range(1, first_space_axis):
        dim = f"{name}_component_{axis}"
        named = task.shape[axis] == len(labels) and "constant" not in labels
        sizes[dim] = task.shape[axis]
        coords[dim] = xr.Variable(dim, labels if named else list(map(str, range(sizes[dim]))))
    for axis, dim in enumerate(labels, first_space_axis):
        if task.shape[axis] == 1:
            sizes[f"constant_{axis}"] = 1
            continue
        points = task.dims[axis][0][:]
        # Of Dedalus's bases, only Fourier's has even points.
        even = np.allclose(np.diff(points), points[1] - points[0], rtol=1e-6, atol=0)
        grid = xr.Variable(dim, points, {"boundary": "periodic" if even else "wall"})
        if not coords.setdefault(dim, grid).equals(grid):
            raise PdecastError(
                f"{name} is saved at other scales than the tasks before it; "
                "pick fields that share a grid with --fields"
            )
        sizes[dim] = len(points)

    def read_write(frame: int, key: Index) -> np.ndarray:
        path, write = writes[frame]
        with open_hdf5(path) as file:
            return file["tasks"][name][(write, *key)]

    return stacked(sizes, task.dtype, read_write)
