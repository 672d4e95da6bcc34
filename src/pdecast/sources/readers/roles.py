"""Decide which axis of a field is time, and which are trajectories, components and space."""

import math
from dataclasses import dataclass

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.ambiguity import MAX_COMPONENTS, likely_batch, readings
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.coordinates import hinted_role, holds_times, vectors_along
from pdecast.sources.readers.names import Role, is_placeholder, role_of


@dataclass(frozen=True)
class Roles:
    time: str
    trajectory: str | None
    space: tuple[str, ...]
    notes: tuple[str, ...]


def stated_role(dataset: xr.Dataset, dim: str) -> Role | None:
    """What the file says about an axis, through its name or a vector along it."""
    vectors = vectors_along(dataset, dim)
    if "boundary" in (attrs := vectors[dim].attrs if dim in vectors else {}):
        return "space"
    if role := role_of(dim, attrs):
        return role
    if any(holds_times(name, vector) for name, vector in vectors.items()):
        return "time"
    if any(role_of(name, vector.attrs) == "space" for name, vector in vectors.items()):
        return "space"
    hints = {hinted_role(name, vector) for name, vector in vectors.items()}
    if "space" in hints:
        return "space"
    if "time" in hints and not any(role_of(str(each)) == "time" for each in dataset.dims):
        return "time"
    return "field" if dim in vectors and vectors[dim].dtype.kind in "OSUT" else None


def find_roles(dataset: xr.Dataset, field: str, choices: Choices) -> Roles:
    sizes = {str(dim): length for dim, length in dataset[field].sizes.items()}
    roles = {dim: stated_role(dataset, dim) for dim in sizes}
    if "k" in roles and {"i", "j"} & roles.keys():
        roles |= {dim: "space" for dim in "ijk" if dim in roles}
    if choices.shape:
        roles[_flat_axis(dataset, field, roles, choices)] = "space"
    time, notes = _find_time(dataset, field, roles, choices)
    others = [dim for dim in sizes if dim != time and sizes[dim] > 1 and roles[dim] != "field"]
    if spectral := [dim for dim in others if roles[dim] == "wavenumber"]:
        raise PdecastError(
            f"{field} holds spectral coefficients over {spectral[0]}; save grid values, "
            "or name a space axis otherwise with --axes"
        )

    unknown = [d for d in others if not (roles[d] or d in dataset.variables or d in choices.axes)]
    order = list(sizes)
    time_is_outermost = all(order.index(dim) > order.index(time) for dim in others) or all(
        order.index(dim) < order.index(time) for dim in others
    )
    # A lone axis beside time can only be space.
    unknown = unknown if len(others) > 1 else []
    leading = [dim for dim in order if dim == time or sizes[dim] > 1][:2]
    if len(unknown) == 1 and leading == [unknown[0], time] and not time_is_outermost:
        roles[unknown.pop()] = "trajectory"
        notes.append(f"axis 0 of {field} is taken to count trajectories; --axes says otherwise")
    bare = time_is_outermost and unknown == others
    doubtful = next(
        (d for d in unknown if sizes[d] <= MAX_COMPONENTS or (is_placeholder(d) and not bare)), None
    )
    if unknown and bare and not doubtful:
        doubtful = likely_batch(dataset.variables[field], time, unknown)
    if doubtful:
        raise PdecastError(
            f"axis {order.index(doubtful)} of {_shown(dataset, field)} is ambiguous: it may hold "
            f"space, fields or trajectories; give {readings(sizes, roles, time, unknown)}"
        )

    for dim in others:
        if not (roles[dim] or dim in choices.axes) and dim in dataset.variables:
            if order.index(dim) < order.index(time) and not time_is_outermost:
                raise PdecastError(
                    f"{dim} of {_shown(dataset, field)} is ambiguous: it may hold space or "
                    f"trajectories; give {readings(sizes, roles, time, [dim])}"
                )
            notes.append(f"{dim} is taken as a space axis; --axes says otherwise")

    trajectory = next((dim for dim in others if roles[dim] == "trajectory"), None)
    space = tuple(dim for dim in others if roles[dim] != "trajectory")
    if not 1 <= len(space) <= 3 - len(choices.shape[1:]) or len(others) > len(space) + 1:
        raise PdecastError(
            f"{_shown(dataset, field)} needs 1 to 3 space axes and at most one of trajectories; "
            "--axes says which is which"
        )
    lone = next((dim for dim in sizes if roles[dim] == "trajectory" and dim != time), None)
    return Roles(time, trajectory or lone, space, tuple(notes))


def _flat_axis(
    dataset: xr.Dataset, field: str, roles: dict[str, Role | None], choices: Choices
) -> str:
    points, time = math.prod(choices.shape), choices.time_position(len(roles))
    fitting = [
        dim
        for place, dim in enumerate(roles)
        if dataset.sizes[dim] == points and roles[dim] != "time"
        if place != time and dim != choices.time_axis
    ]
    if len(fitting) != 1:
        cure = "; give --time-axis" if fitting else ""
        raise PdecastError(
            f"--shape needs one space axis of {points} points in {_shown(dataset, field)}{cure}"
        )
    return fitting[0]


def _find_time(
    dataset: xr.Dataset, field: str, roles: dict[str, Role | None], choices: Choices
) -> tuple[str, list[str]]:
    dims = list(roles)
    if (position := choices.time_position(len(dims))) is not None:
        return dims[position], []
    if choices.time_axis is not None:
        for dim in dims:
            if choices.time_axis in (dim, *vectors_along(dataset, dim)):
                return dim, []
        raise PdecastError(
            f"--time-axis {choices.time_axis} is no axis of {_shown(dataset, field)}"
        )

    stated = [dim for dim in dims if roles[dim] == "time"]
    if len(stated) > 1:
        stated = [dim for dim in stated if dataset.sizes[dim] > 1]
    if len(stated) == 1:
        return stated[0], []
    unexplained = [dim for dim in dims if roles[dim] is None and dataset.sizes[dim] > 1]
    growing = [dim for dim in unexplained if dim in dataset.encoding.get("unlimited_dims", ())]
    for candidates, reason in ((unexplained, "no other can be"), (growing, "it is unlimited")):
        if len(candidates) == 1 and not stated:
            position = dims.index(candidates[0])
            return candidates[0], [f"axis {position} of {field} is taken as time, since {reason}"]
    if not stated and not unexplained:
        raise PdecastError(
            f"{_shown(dataset, field)} has no time axis, so there are too few frames; "
            "if one of these is time, give --time-axis"
        )
    raise PdecastError(
        f"the time axis of {_shown(dataset, field)} is ambiguous; "
        "give its name or position, as in --time-axis 0"
    )


def _shown(dataset: xr.Dataset, field: str) -> str:
    sizes = dataset[field].sizes.items()
    axes = (str(n) if is_placeholder(str(dim)) else f"{dim} {n}" for dim, n in sizes)
    return f"{field} ({', '.join(axes)})"
