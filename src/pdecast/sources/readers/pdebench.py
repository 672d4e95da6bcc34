"""PDEBench's HDF5 files, which come in three layouts and say little about themselves."""

from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from ruamel.yaml import YAML

from pdecast.sources.readers import hdf5
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.hdf5_access import attributes, numbers_in, open_hdf5
from pdecast.sources.readers.lazy import stacked, wrapped
from pdecast.sources.readers.unlabelled import Bare
from pdecast.trajectories.contract import LEADING_DIMS


def read(path: Path, choices: Choices) -> xr.Dataset | Bare:
    file = open_hdf5(path)
    if "x-coordinate" in file:
        # Others borrow the names of its coordinates, and order the axes their own way.
        return _array_per_field(file, path.name) or hdf5.read(path, choices)
    if "particles" in file:
        return _incompressible(file)
    return _group_per_trajectory(file, path.name)


def _array_per_field(file: h5py.File, filename: str) -> xr.Dataset | None:
    """Burgers, advection and compressible flow."""
    parameters = numbers_in(attributes(file))
    periodic = "periodic" in filename or ("tensor" in file and {"Nu", "beta"} & set(parameters))
    edges = {"boundary": "periodic"} if periodic else {}
    axes = {a: (a, file[f"{a}-coordinate"][:], edges) for a in "xyz" if f"{a}-coordinate" in file}
    dims = (*LEADING_DIMS, *axes)
    cells, times = tuple(len(points) for _, points, _ in axes.values()), file["t-coordinate"][:]
    fields = {}
    for name, stored in file.items():
        if isinstance(stored, h5py.Dataset) and stored.ndim > len(axes):
            array = wrapped(stored)
            if array.ndim > len(dims) or array.shape[-len(cells) :] != cells:
                array = array.squeeze()
            if not len(cells) < array.ndim <= len(dims) or array.shape[-len(cells) :] != cells:
                return None
            # The single test problems have no axis of samples.
            array.dims = dims[-array.ndim :]
            fields["u" if name == "tensor" else name] = array
    frames = {field.sizes["time"] for field in fields.values()}
    if len(frames) != 1 or max(frames) > len(times):
        return None
    # There is one time more than there are frames.
    return _with_parameters(xr.Dataset(fields, {**axes, "time": times[: max(frames)]}), parameters)


def _incompressible(file: h5py.File) -> xr.Dataset:
    """The unit square, whose cell centres are not stored."""
    dims = (*LEADING_DIMS, "x", "y", "component")
    velocity, particles = (wrapped(file[name], dims) for name in ("velocity", "particles"))
    fields = {"Vx": velocity[..., 0], "Vy": velocity[..., 1], "particles": particles[..., 0]}
    if "force" in file:
        force = wrapped(file["force"], [dim for dim in dims if dim != "time"])
        fields |= {"force_x": force[..., 0], "force_y": force[..., 1]}
    cells = {axis: velocity.sizes[axis] for axis in "xy"}
    axes = {a: (a, (np.arange(n) + 0.5) / n, {"boundary": "wall"}) for a, n in cells.items()}
    dataset = xr.Dataset(fields, {"time": np.atleast_2d(file["t"])[0], **axes})
    # A run that stopped early leaves the rest of its arrays as zeros.
    written = int(file.attrs.get("latestIndex", dataset.sizes["time"])) + 1
    viscosity = {key: value for key, value in numbers_in(_config(file)).items() if key == "NU"}
    return _with_parameters(dataset.isel(time=slice(written)), viscosity)


def _group_per_trajectory(file: h5py.File, filename: str) -> xr.Dataset:
    """Shallow water, diffusion-reaction and diffusion-sorption."""
    seeds = sorted((name for name in file if name.isdigit()), key=int)
    first = file[seeds[0]]

    @cache
    def settings(trajectory: int) -> dict[str, float]:
        return numbers_in(_config(file[seeds[trajectory]]).get("sim", {}))

    space = [axis for axis in "xyz" if axis in first["grid"]]
    channels = first["data"].shape[-1]
    names, edges = ["u"] if channels == 1 else [f"u_{i}" for i in range(channels)], {}
    if channels == 1 and ("dam_radius" in settings(0) or "rdb" in filename):
        names, edges = ["h"], {"boundary": "open"}
    elif channels == 2 and ("Du" in settings(0) or "diff-react" in filename):
        # This solver stores y first, whatever its documentation says.
        names, edges, space = ["u", "v"], {"boundary": "wall"}, space[::-1]

    dims = (*LEADING_DIMS, *space, "channel")
    sizes = dict(zip(dims, (len(seeds), *first["data"].shape), strict=True))
    data = stacked(sizes, first["data"].dtype, lambda i, key: file[seeds[i]]["data"][key])

    def parameter(name: str) -> xr.Variable:
        # Lazy, since parsing a thousand configs takes seconds.
        return stacked({"trajectory": len(seeds)}, float, lambda i, _: settings(i)[name])

    return xr.Dataset(
        {name: data[..., channel] for channel, name in enumerate(names)},
        {
            **{name: parameter(name) for name in settings(0) if name not in (*dims, *names)},
            "time": first["grid/t"][: sizes["time"]],
            **{axis: (axis, first["grid"][axis][:], edges) for axis in space},
        },
    )


def _config(item: h5py.Group) -> dict[str, Any]:
    return YAML(typ="safe").load(attributes(item).get("config", "")) or {}


def _with_parameters(dataset: xr.Dataset, parameters: dict[str, float]) -> xr.Dataset:
    if "trajectory" not in dataset.dims:
        return dataset.assign_coords(parameters)
    count = dataset.sizes["trajectory"]
    return dataset.assign_coords(
        {k: ("trajectory", np.full(count, v)) for k, v in parameters.items()}
    )
