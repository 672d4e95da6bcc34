"""Snapshots that were flattened to one axis of points, as for DMD or POD."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY
from pdecast.sources.readers.lazy import Index, deferred
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.roles import Roles

type Order = Literal["C", "F"]

# The format's usual order is given up for one that is this much smoother.
SMOOTHER = 0.8
FEWEST_ROWS = 4


def unflattened(
    dataset: xr.Dataset, main: str, roles: Roles, shape: Sequence[int]
) -> tuple[xr.Dataset, Roles]:
    """Split the space axis that has as many points as `shape`, in every array that has it."""
    flat = next(dim for dim in roles.space if dataset.sizes[dim] == math.prod(shape))
    usual: Order = "F" if "MATLAB" in dataset.attrs.get("format", "") else "C"
    order = _smoother_order(dataset.variables[main], flat, roles.time, shape, usual)
    dims = _axis_names(dataset, flat, shape)
    sizes = dict(zip(dims, shape, strict=True))
    split = {
        name: _split(array.to_base_variable(), flat, sizes, order)
        for name, array in dataset.variables.items()
        # A mere count of the points says nothing about the grid.
        if flat in array.dims and (name != flat or not _counts(array))
    }
    place = roles.space.index(flat)
    space = (*roles.space[:place], *dims, *roles.space[place + 1 :])
    fastest = {"C": "last axis fastest, as in NumPy", "F": "first axis fastest, as in MATLAB"}
    note = f"the points are put on a {'×'.join(map(str, shape))} grid with its {fastest[order]}"
    roles = replace(roles, space=space, notes=(*roles.notes, note))
    return dataset.drop_dims(flat).assign(split), roles


def likely_shape(frames: Float[np.ndarray, "time field point"]) -> tuple[int, int] | None:
    """The grid that a line of points seems to be: one row on, values are about as at the start."""
    points = frames.shape[-1]

    def distance(lag: int) -> float:
        return float(np.nansum((frames[-1, :, lag:] - frames[-1, :, :-lag]) ** 2) / (points - lag))

    divisors = [n for n in range(FEWEST_ROWS, math.isqrt(points) + 1) if points % n == 0]
    width = min([*divisors, *(points // n for n in divisors)], key=distance, default=0)
    if not width or not 1e-4 * distance(1) < distance(width) < 0.25 * distance(width // 2):
        return None
    return points // width, width


def _counts(points: xr.Variable) -> bool:
    return bool((np.diff(points.values) > 0).all())


def _axis_names(dataset: xr.Dataset, flat: str, shape: Sequence[int]) -> list[str]:
    """Those of the coordinates that were saved at the grid's own lengths, or placeholders."""
    spare = [str(d) for d in dataset.coords if d != flat and role_of(str(d)) == "space"]
    spare = sorted(d for d in spare if not any(d in each.dims for each in dataset.values()))
    names = []
    for place, length in enumerate(shape):
        name = next((dim for dim in spare if dataset.sizes.get(dim) == length), None)
        spare = [dim for dim in spare if dim != name]
        names.append(name or f"dim_{len(dataset.sizes) + 100 + place}")
    return names


def _smoother_order(
    array: xr.Variable, flat: str, time: str, shape: Sequence[int], usual: Order
) -> Order:
    if math.prod(shape) > MAX_VALUES_IN_MEMORY:
        return usual
    first = array.isel({dim: 0 for dim in array.dims if dim not in (flat, time)})
    # The first frame may be uniform, and the last ones unwritten.
    picks = {min(1, first.sizes[time] - 1), first.sizes[time] // 4, first.sizes[time] // 2}
    frames = [first.isel({time: pick}).values.astype(complex) for pick in picks]

    def roughness(order: Order) -> float:
        grids = [frame.reshape(shape, order=order) for frame in frames]
        steps = (np.diff(grid, axis=axis) for grid in grids for axis in range(len(shape)))
        return sum(float(np.nansum(np.abs(step) ** 2)) for step in steps)

    other: Order = "C" if usual == "F" else "F"
    return other if roughness(other) < SMOOTHER * roughness(usual) else usual


def _split(array: xr.Variable, flat: str, grid: dict[str, int], order: Order) -> xr.Variable:
    """The grid's axes come last."""
    others = {str(dim): length for dim, length in array.sizes.items() if dim != flat}

    def read(key: Index) -> np.ndarray:
        part = array.isel(dict(zip(others, key, strict=False))).compute()
        values = part.transpose(..., flat).values
        whole = values.reshape(*values.shape[:-1], *grid.values(), order=order)
        return whole[..., *key[len(others) :]]

    split = deferred(others | grid, array.dtype, read, array.attrs)
    split.encoding = array.encoding
    return split
