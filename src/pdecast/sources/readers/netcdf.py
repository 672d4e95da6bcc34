"""NetCDF, classic or version 4."""

from itertools import product
from pathlib import Path
from typing import Any

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices


def read(path: Path, choices: Choices) -> xr.Dataset:
    with path.open("rb") as file:
        signature = file.read(4)
    options: dict[str, Any] = {"decode_cf": False, "cache": False, "create_default_indexes": False}
    # The NetCDF library reads the lost end of a truncated classic file as zeros. SciPy notices.
    if signature in (b"CDF\x01", b"CDF\x02"):
        return xr.open_dataset(path, engine="scipy", **options)
    dataset = group_with_fields(xr.open_datatree(path, engine="netcdf4", **options), choices)
    # Left to itself, the library takes any pair along an axis such as `c` for a complex number.
    if {"complex", "ri"} & set(dataset.dims) or any(v.dtype.names for v in dataset.values()):
        tree = xr.open_datatree(path, engine="netcdf4", auto_complex=True, **options)
        dataset = group_with_fields(tree, choices)
    if signature == b"CDF\x05" and path.stat().st_size < dataset.nbytes:
        raise PdecastError(f"{path} is truncated: it is smaller than the arrays that it declares")
    return dataset


def group_with_fields(tree: xr.DataTree, choices: Choices) -> xr.Dataset:
    """Merge the groups that hold the chosen fields with what the groups above them hold."""
    homes = {
        str(name): node
        for node in reversed(list(tree.subtree))
        for name, array in node.data_vars.items()
        if array.ndim > 1
    }
    chosen = choices.among(homes, (str(name) for node in tree.subtree for name in node.variables))
    # Such as a depth in the root, above the group of the fields that it belongs to.
    inherited = {
        name
        for name, below in product(chosen, chosen)
        if any(homes[name] is parent for parent in homes[below].parents)
        and set(homes[name][name].dims) < set(homes[below][below].dims)
    }
    nodes = {homes[name].path: homes[name] for name in chosen if name not in inherited}
    if len(nodes) > 1:
        raise PdecastError(
            f"the groups {', '.join(sorted(nodes))} all hold fields; pick from one with --fields"
        )
    home = next(iter(nodes.values()), tree)
    dataset = home.to_dataset(inherit=False)
    for parent in home.parents:
        above = parent.to_dataset(inherit=False).variables.items()
        shared = {n: v for n, v in above if v.ndim == 1 or n in inherited}
        dataset = dataset.assign({n: v for n, v in shared.items() if n not in dataset})
    dataset.encoding = dict(home.encoding)
    return dataset
