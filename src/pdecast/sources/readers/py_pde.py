"""The HDF5 files of py-pde's `FileStorage`, which describe their grid and fields in JSON."""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers import hdf5
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.hdf5_access import open_hdf5
from pdecast.sources.readers.lazy import wrapped
from pdecast.sources.readers.unlabelled import Bare

RANKS = {"ScalarField": 0, "VectorField": 1, "Tensor2Field": 2}
# A vector has components along the symmetric axes too. These come last.
CURVED = {
    "PolarSymGrid": ("r", "phi"),
    "SphericalSymGrid": ("r", "theta", "phi"),
    "CylindricalSymGrid": ("r", "z", "phi"),
}


def read(path: Path, choices: Choices) -> xr.Dataset | Bare:
    # These name the axes of the one array that is stored.
    if choices.axes:
        return hdf5.read(path, choices)
    file = open_hdf5(path)
    about = _decoded(json.loads(file.attrs["field_attributes"]))
    fields = list(map(_decoded, about["fields"])) if "fields" in about else [about]
    axes, directions = _axes(fields[0]["grid"])
    # A storage with `max_length` has room for more frames than were written.
    times = file["times"][: int(file.attrs.get("data_length", len(file["times"])))]
    data = wrapped(file["data"])[: len(times)]
    places = np.ndindex(data.shape[1 : -len(axes)])
    variables = {}
    for name, place in zip(_names(fields, directions), places, strict=True):
        variables[name] = data[:, *place]
        variables[name].dims = ("time", *axes)
    return xr.Dataset(variables, {"time": times, **axes})


def _decoded(attributes: dict[str, str]) -> dict[str, Any]:
    return {key: json.loads(text) for key, text in attributes.items()}


def _axes(grid: dict[str, Any]) -> tuple[dict[str, xr.Variable], tuple[str, ...]]:
    """The cell centres along each axis, and the directions of a vector's components."""
    kind, shape = grid["class"], grid["shape"]
    if kind in CURVED:
        radii = grid["radius"] if np.ndim(grid["radius"]) else (0, grid["radius"])
        bounds, periodic = [radii, grid.get("bounds_z", ())], [False, grid.get("periodic_z")]
    elif kind in ("UnitGrid", "CartesianGrid") and len(shape) <= 3:
        bounds, periodic = grid.get("bounds", [(0, cells) for cells in shape]), grid["periodic"]
    else:
        raise PdecastError(f"py-pde's {kind} with {len(shape)} axes is not read")
    directions = CURVED.get(kind, tuple("xyz"[: len(shape)]))
    axes = {}
    for name, cells, (low, high), wraps in zip(directions, shape, bounds, periodic, strict=False):
        centres = low + (high - low) * (np.arange(cells) + 0.5) / cells
        axes[name] = xr.Variable(name, centres, {"boundary": "periodic" if wraps else "wall"})
    return axes, directions


def _names(fields: list[dict[str, Any]], directions: tuple[str, ...]) -> Iterator[str]:
    """One for each component, in the order in which they are stored."""
    labels = [field.get("label") for field in fields]
    for index, (field, label) in enumerate(zip(fields, labels, strict=True)):
        if not label or labels.count(label) > 1:
            label = f"{label or 'data'}_{index}" if len(fields) > 1 else "data"
        for component in product(directions, repeat=RANKS[field["class"]]):
            yield "_".join([label, *component])
