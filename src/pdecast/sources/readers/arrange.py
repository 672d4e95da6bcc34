"""Turn any data set into trajectories, without reading its fields.

The result follows `trajectories/contract.py`, but stays true to the file: a coordinate may
descend or repeat its end point, frames may be uneven or repeated, and an axis has a `boundary`
only where the file or the user states one. Static fields are coordinates over some of
`(trajectory, *space)`. Whatever had to be assumed is listed in `assumed`.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers import coordinates
from pdecast.sources.readers.choices import MAX_AXIS_LENGTH, Choices, check_size
from pdecast.sources.readers.flattened import unflattened
from pdecast.sources.readers.lazy import Index, deferred, reading, unpacked, valid_range
from pdecast.sources.readers.names import is_placeholder
from pdecast.sources.readers.ragged import on_one_time_axis
from pdecast.sources.readers.roles import Roles, find_roles, stated_role
from pdecast.sources.readers.static import find_static
from pdecast.sources.readers.weather import on_the_wrf_grid, versions_merged

# The rest describe how values were stored, or point at variables that are left behind.
KEPT_ATTRS = ("units", "long_name", "standard_name", "calendar", "axis", "positive", "boundary")


def arrange(dataset: xr.Dataset, choices: Choices) -> xr.Dataset:
    for dim, length in dataset.sizes.items():
        check_size(f"axis {dim}", length, "save a coarser copy", MAX_AXIS_LENGTH)
    source = dataset.encoding.get("source", "the data")
    dataset = versions_merged(on_the_wrf_grid(unpacked(dataset)))
    candidates = choices.among(_field_names(dataset), map(str, dataset.variables))
    main = max(candidates, key=lambda name: _prominence(dataset, name))
    dataset = _with_axis_names(dataset, main, choices)
    roles = find_roles(dataset, main, choices)
    if dataset.sizes[roles.time] == 0:
        raise PdecastError(f"too few frames: {source} has none")
    if choices.shape:
        dataset, roles = unflattened(dataset, main, roles, choices.shape)

    notes = [*map(str, np.ravel(dataset.attrs.get("assumed", []))), *roles.notes]
    if choices.given:
        dataset, assumed = on_one_time_axis(dataset, candidates, main, roles.time, choices)
        notes += assumed
    times = _times(dataset, roles.time, choices, notes)
    if (written := coordinates.count_written(times.values)) < times.size:
        notes.append(f"the last {times.size - written} frames have no times, and are left out")
        dataset, times = dataset.isel({roles.time: slice(written)}), times[:written]
    if times.size > 1 and (times.values[1:] < times.values[:-1]).all():
        dataset, times = dataset.isel({roles.time: slice(None, None, -1)}), times[::-1]
        notes.append("the frames are stored newest first, and are counted from the oldest")
    axes = _space_axes(dataset, roles, choices, notes)

    def chosen(names: list[str]) -> dict[str, xr.Variable]:
        return {
            label: _rearranged(component, roles, list(axes), source)
            for name in names
            for label, component in _components(dataset, name, roles)
            if choices.keeps(name, label)
        }

    timeless = find_static(dataset, roles, list(axes))
    others = [name for name in candidates if name not in timeless]
    fields, static = (
        chosen(_on_the_same_grid(dataset, others, main, roles, notes)),
        chosen(timeless),
    )
    if missing := [f for f in choices.fields if f not in (*fields, *static, *others, *timeless)]:
        raise PdecastError(f"there is no field {missing[0]!r}; `pdecast inspect` lists them")

    if clashes := fields.keys() & {"trajectory", "time", *axes}:
        raise PdecastError(f"the field {min(clashes)} has the name of an axis; rename it")

    coords = {**_parameters(dataset, main, roles), "time": times, **axes, **static}
    attrs = {key: dataset.attrs[key] for key in ("name", "format") if key in dataset.attrs}
    arranged = xr.Dataset(fields, {k: v for k, v in coords.items() if k not in fields}, attrs)
    arranged.attrs["assumed"] = list(dict.fromkeys(notes))
    arranged.encoding["source"] = source
    return arranged


def _field_names(dataset: xr.Dataset) -> list[str]:
    bounds = coordinates.bounds_in(dataset)
    arrays = {str(name): dataset.variables[name] for name in dataset.data_vars}
    names = [
        name
        for name, array in arrays.items()
        if array.ndim > 1 and array.dtype.kind in "iufc" and name not in bounds
    ]
    if not names:
        raise PdecastError("too few frames, or no field: no array has both time and space axes")
    if len(names) == 1:
        return names
    meshes = {
        n for n in names if arrays[n].size and coordinates.mesh_line(n, arrays[n]) is not None
    }
    return [name for name in names if name not in meshes] or names


def _prominence(dataset: xr.Dataset, name: str) -> tuple[bool, int]:
    roles = {dim: stated_role(dataset, str(dim)) for dim in dataset[name].dims}
    cells = np.prod([dataset.sizes[d] for d, role in roles.items() if role != "field"], dtype=float)
    return "time" in roles.values(), int(cells)


def _with_axis_names(dataset: xr.Dataset, main: str, choices: Choices) -> xr.Dataset:
    choices.time_position(dataset[main].ndim)
    pairs = zip(dataset[main].dims, choices.axes, strict=False)
    if not (renames := {old: new for old, new in pairs if old != new}):
        return dataset
    variables = {}
    for name, variable in dataset.variables.items():
        if name in renames or name not in renames.values() or variable.ndim == 1:
            variables[renames.get(name, name)] = renamed = variable.to_base_variable()
            renamed.dims = tuple(renames.get(dim, dim) for dim in variable.dims)
    return xr.Dataset(variables, attrs=dataset.attrs)


def _times(dataset: xr.Dataset, dim: str, choices: Choices, notes: list[str]) -> xr.Variable:
    stored = coordinates.time_coordinate(dataset, dim)
    if stored is not None and choices.dt is None:
        return xr.Variable("time", stored.values, _kept(stored), _decoding(stored))
    dt = choices.dt or _assumed_spacing(dataset, "time", "dt", "--dt", notes)
    return xr.Variable("time", dt * coordinates.places(stored, dataset.sizes[dim]))


def _decoding(times: xr.Variable) -> dict[str, str]:
    return {key: value for key, value in times.encoding.items() if key == "decoded_as"}


def _space_axes(
    dataset: xr.Dataset, roles: Roles, choices: Choices, notes: list[str]
) -> dict[str, xr.Variable]:
    if len(choices.dx) not in (0, 1, len(roles.space)):
        raise PdecastError(f"--dx needs one spacing, or one for each of {len(roles.space)} axes")
    found = [coordinates.space_coordinate(dataset, dim) for dim in roles.space]
    taken = {name for name, _ in found} | set(dataset.data_vars)
    spare = (name for name in ("x", "y", "z", "x1", "x2", "x3") if name not in taken)
    axes = {}
    for index, (dim, (name, stored)) in enumerate(zip(roles.space, found, strict=True)):
        name = next(spare) if is_placeholder(name) or name == "time" else name
        cells, attrs = np.arange(dataset.sizes[dim]), _kept(stored)
        if choices.dx:
            descending = stored is not None and (stored.values[1:] < stored.values[:-1]).all()
            points = choices.dx[index % len(choices.dx)] * (cells[::-1] if descending else cells)
        elif stored is None:
            points = _assumed_spacing(dataset, name, f"d{name}", "--dx", notes) * cells
        else:
            points = stored.values.astype(float) if stored.dtype == np.float16 else stored.values
        axes[name] = xr.Variable(name, points, attrs)

    if unknown := set(choices.periodic) - {*axes, "all", "none"}:
        raise PdecastError(f"--periodic takes {', '.join(axes)}, all or none, not {min(unknown)!r}")
    for name, axis in axes.items() if choices.periodic else ():
        axis.attrs["boundary"] = "periodic" if {name, "all"} & set(choices.periodic) else "wall"
    return axes


def _assumed_spacing(
    dataset: xr.Dataset, axis: str, scalar: str, option: str, notes: list[str]
) -> float:
    stated = coordinates.stated_spacing(dataset, scalar)
    spacing = f"the file's {scalar}, {stated:g}" if stated else "1"
    notes.append(f"{axis} has no coordinates, so its spacing is {spacing}; {option} sets it")
    return stated or 1.0


def _on_the_same_grid(
    dataset: xr.Dataset, candidates: list[str], main: str, roles: Roles, notes: list[str]
) -> list[str]:
    def grid(name: str) -> set[str]:
        dims = (str(dim) for dim, length in dataset[name].sizes.items() if length > 1)
        return {d for d in dims if d != roles.trajectory and stated_role(dataset, d) != "field"}

    timed = [name for name in candidates if roles.time in dataset[name].dims]
    kept = [name for name in timed if grid(name) == grid(main)]
    left_out = [name for name in candidates if name not in kept]
    for name in left_out:
        comparable = 4 * _prominence(dataset, name)[1] >= _prominence(dataset, main)[1]
        if name in timed and comparable and len(grid(name)) == len(grid(main)):
            raise PdecastError(
                f"{main} and {name} are on different grids, not in one box; "
                "pick fields that share a grid with --fields"
            )
    if left_out:
        notes.append(f"left out, for lack of {main}'s axes: {', '.join(left_out)}")
    return kept


def _components(dataset: xr.Dataset, name: str, roles: Roles) -> Iterator[tuple[str, xr.Variable]]:
    """Split a vector or tensor into named scalars, and drop axes of length one."""
    array = dataset.variables[name]
    extra = [str(d) for d in array.dims if d not in (roles.time, roles.trajectory, *roles.space)]
    for indices in product(*(range(array.sizes[dim]) for dim in extra)):
        chosen = dict(zip(extra, indices, strict=True))
        labels = [_label(dataset, dim, i) for dim, i in chosen.items() if array.sizes[dim] > 1]
        yield "_".join([name, *labels]), array.isel(chosen)


def _label(dataset: xr.Dataset, dim: str, index: int) -> str:
    return str(dataset[dim].values.astype(str)[index])


def _rearranged(array: xr.Variable, roles: Roles, space: list[str], source: str) -> xr.Variable:
    """A view over (trajectory, time, *space), or over those that a static field has.

    xarray's own transpose and broadcast would read.
    """
    order = (roles.trajectory, roles.time, *roles.space)
    names = dict(zip(order, ("trajectory", "time", *space), strict=True))
    stored = [dim for dim in order if dim in array.dims or roles.time in array.dims]
    lengths = [array.sizes.get(dim, 1) for dim in stored]
    sizes = {names[dim]: length for dim, length in zip(stored, lengths, strict=True)}
    valid = valid_range(array)

    def read(key: Index) -> np.ndarray:
        wanted = dict(zip(stored, key, strict=True))
        with reading(source):
            part = array.isel(wanted, missing_dims="ignore").compute()
        values = part.transpose(*(dim for dim in stored if dim in part.dims)).values
        if valid:
            values = np.where((values < valid[0]) | (values > valid[1]), np.nan, values)
        return values.reshape(np.broadcast_to(0, lengths)[key].shape)

    dtype = np.result_type(array.dtype, np.float32) if valid else array.dtype
    return deferred(sizes, dtype, read, _kept(array))


def _parameters(dataset: xr.Dataset, main: str, roles: Roles) -> dict[str, xr.Variable]:
    """What is known about each trajectory, and where a slice was cut, such as its depth."""
    cut = [
        d for d, n in dataset[main].sizes.items() if n == 1 and d not in (roles.time, "trajectory")
    ]
    parameters, scalars = {}, set(dataset.coords) - {"trajectory"}
    for name, variable in dataset.isel(dict.fromkeys(cut, 0)).variables.items():
        if variable.dims == (roles.trajectory,):
            parameters[str(name)] = moved = variable.to_base_variable().drop_encoding()
            moved.dims = ("trajectory",)
        elif variable.ndim == 0 and name in scalars and variable.dtype.kind in "iuf":
            parameters[str(name)] = xr.Variable((), variable.values, _kept(variable))
    return parameters


def _kept(variable: xr.Variable | None) -> dict[str, Any]:
    attrs = {} if variable is None else variable.attrs
    return {key: str(attrs[key]) for key in KEPT_ATTRS if key in attrs}
