"""Static fields: arrays over space that have no time axis, such as a depth or a steady force.

Opened trajectories hold them as coordinates, so that their data variables are the fields alone.
"""

import re

import xarray as xr

from pdecast.sources.readers.coordinates import bounds_in, is_position, mesh_line
from pdecast.sources.readers.names import stem
from pdecast.sources.readers.roles import Roles, stated_role
from pdecast.trajectories.contract import space_dims

WAVENUMBER = re.compile(r"(k{1,2}|kappa|xi|freq|wave_?number)s?_?[xyz]?_?(2|sq|squared)?", re.I)


def find_static(dataset: xr.Dataset, roles: Roles, axes: list[str]) -> list[str]:
    """The stored arrays that are static fields. `axes` are the names that space has been given."""
    taken = {*dataset.dims, *axes, *bounds_in(dataset), "trajectory", "time"}

    def fits(dim: str) -> bool:
        is_component = dataset.sizes[dim] == 1 or stated_role(dataset, dim) == "field"
        return dim != roles.time and (dim in (roles.trajectory, *roles.space) or is_component)

    return [
        str(name)
        for name, array in dataset.variables.items()
        if name not in taken and array.dtype.kind in "biufc" and array.size
        if set(array.dims) & set(roles.space) and all(fits(str(dim)) for dim in array.dims)
        if not describes_the_grid(str(name), array, axes)
    ]


def describes_the_grid(name: str, array: xr.Variable, axes: list[str]) -> bool:
    """Whether it holds positions or wavenumbers. A conductivity `k` holds neither."""
    if WAVENUMBER.fullmatch(name):
        # The mean's wavenumber comes first or, after `fftshift`, in the middle.
        middle = tuple(length // 2 for length in array.shape)
        return any(array[place].values == 0 for place in [(0,) * array.ndim, middle])
    repeats_an_axis = stem(name) in map(stem, axes) and mesh_line(name, array) is not None
    return repeats_an_axis or is_position(name, array)


def static_names(trajectories: xr.Dataset) -> list[str]:
    space = set(space_dims(trajectories))
    coords = trajectories.coords.variables.items()
    return [str(name) for name, each in coords if name not in space and space & set(each.dims)]


def without_static(trajectories: xr.Dataset) -> xr.Dataset:
    return trajectories.drop_vars(static_names(trajectories))
