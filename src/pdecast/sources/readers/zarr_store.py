"""Zarr, versions 2 and 3: pdecast's own stores, xarray's, and bare groups or arrays."""

from pathlib import Path
from typing import Any

import xarray as xr
import zarr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.lazy import wrapped
from pdecast.sources.readers.netcdf import group_with_fields
from pdecast.sources.readers.unlabelled import Bare
from pdecast.trajectories.damage import described_arrays, root_attributes
from pdecast.trajectories.store import open_store


def read(path: Path, choices: Choices) -> xr.Dataset | Bare:
    resembles_a_store = (path / "content_id").is_dir() and not (path / ".zgroup").exists()
    if resembles_a_store and "pdecast_format" in root_attributes(path):
        # Zarr would stop at a damaged description without naming its file.
        described_arrays(path)
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        arrays = {"u": root}
    else:
        root = zarr.open_group(path, mode="r", use_consolidated=False)
        members = sorted(root.members(max_depth=None), key=lambda member: member[0])
        arrays = {name: each for name, each in members if isinstance(each, zarr.Array)}
    for name, array in arrays.items():
        if any("pickle" in repr(codec).lower() for codec in (*array.filters, *array.compressors)):
            raise PdecastError(f"{name} in {path} is pickled, and nothing is ever unpickled")

    if "pdecast_format" in root.attrs and root.metadata.zarr_format == 3:
        return open_store(path)
    if isinstance(root, zarr.Group) and all(map(_names_its_axes, arrays.values())):
        options: dict[str, Any] = {"consolidated": False, "create_default_indexes": False}
        # `decode_cf=False` leaves fill values and packing to `arrange`, like any other format's.
        tree = xr.open_datatree(path, engine="zarr", decode_cf=False, cache=False, **options)
        return group_with_fields(tree, choices)
    bare = {name: wrapped(array, attrs=array.attrs.asdict()) for name, array in arrays.items()}
    return Bare(bare, root.attrs.asdict())


def _names_its_axes(array: zarr.Array) -> bool:
    names = getattr(array.metadata, "dimension_names", None)
    return array.ndim == 0 or bool(names or array.attrs.get("_ARRAY_DIMENSIONS"))
