"""Trajectories on disk, as sharded Zarr."""

from collections.abc import Iterable
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.storage.atomic import atomic
from pdecast.trajectories.contract import check_contract, field_names

FORMAT_VERSION = 1

# A training window of 17 frames then decodes 20.
FRAMES_PER_CHUNK = 4
# A file is built in memory, and its index is read with every window, so both are bounded.
MAX_FILE_BYTES = 256 * 2**20
MAX_TRAJECTORIES_PER_FILE = 256


def write_store(path: Path, parts: Iterable[xr.Dataset]) -> None:
    """Join `parts` along `trajectory` into a new store, holding only a file's worth in memory."""
    if path.exists():
        raise PdecastError(f"{path} exists, and a store is never overwritten")
    trajectories = (
        part.isel(trajectory=[index]) for part in parts for index in range(part.sizes["trajectory"])
    )
    first = next(trajectories)
    check_contract(first)
    per_file = _trajectories_per_file(first)
    # Zarr does not keep the order of variables, and a model's channels depend on it.
    attrs = {"pdecast_format": FORMAT_VERSION, "fields": list(field_names(first))}

    with atomic(path) as draft:
        options: dict[str, Any] = {"zarr_format": 3, "encoding": _layout(first, per_file)}
        for group in batched(chain([first], trajectories), per_file):
            block = xr.concat(group, "trajectory", coords="minimal", join="exact")
            block.drop_encoding().assign_attrs(attrs).to_zarr(draft, consolidated=False, **options)
            options = {"append_dim": "trajectory"}


def open_store(path: Path) -> xr.Dataset:
    """Open a store lazily: values are read when they are indexed and used."""
    dataset = xr.open_zarr(path, consolidated=False, chunks=None)
    version = dataset.attrs.pop("pdecast_format", None)
    if version is None:
        raise PdecastError(f"{path} is not a pdecast store")
    if version > FORMAT_VERSION:
        raise PdecastError(f"{path} has format {version}; upgrade pdecast to read it")
    return dataset[dataset.attrs.pop("fields")]


def _trajectories_per_file(trajectory: xr.Dataset) -> int:
    field_bytes = max(field.nbytes for field in trajectory.data_vars.values())
    return max(1, min(MAX_TRAJECTORIES_PER_FILE, MAX_FILE_BYTES // field_bytes))


def _layout(trajectory: xr.Dataset, per_file: int) -> dict[str, dict[str, Any]]:
    layout: dict[str, dict[str, Any]] = {}
    for name, variable in trajectory.variables.items():
        if name in trajectory.data_vars:
            _, frames, *space = variable.shape
            whole_chunks = -(-frames // FRAMES_PER_CHUNK) * FRAMES_PER_CHUNK
            layout[str(name)] = {
                "chunks": (1, FRAMES_PER_CHUNK, *space),
                "shards": (per_file, whole_chunks, *space),
                # With Zarr's usual fill value, a lost file would read as a field of zeros.
                "fill_value": np.nan,
            }
        elif variable.dims == ("trajectory",):
            layout[str(name)] = {"chunks": (2**16,)}
    return layout
