"""Find the coordinates of an axis among a file's other arrays."""

import numpy as np
import xarray as xr
from jaxtyping import Float, Real

from pdecast.errors import PdecastError
from pdecast.sources.readers import dates
from pdecast.sources.readers.names import Role, first_word, role_of, stem

PLAIN_AXES = ("x", "y", "z", "lon", "lat")
# Fill values are larger than this, and times are not.
NO_TIME = 1e30


def is_monotonic(values: Real[np.ndarray, " point"]) -> bool:
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def is_clock(values: Real[np.ndarray, " frame"]) -> bool:
    """Whether these could be times, which run one way except at the odd restart."""
    values = values[: count_written(values)]
    return is_monotonic(values) or bool((values[1:] > values[:-1]).mean() > 0.6)


def count_written(times: Real[np.ndarray, " frame"]) -> int:
    """How many times precede those that were allocated and left as NaN, a fill value or zero."""
    times = times.astype(float)
    unset = ~(np.abs(times) < NO_TIME)
    # Times that count down may end at zero, and so may those that count up from below it.
    if len(times) > 2 and times[0] < times[1] and times[-1] <= 0:
        unset |= (times == times[-1]) & (times < np.fmax.accumulate(times))
    return len(times) - int(np.logical_and.accumulate(unset[::-1]).sum()) or len(times)


def hinted_role(name: str, vector: xr.Variable) -> Role | None:
    """What an ordered vector such as `t_input` or `x_train` is, where no plainer name says."""
    word = first_word(name)
    is_time = word == "t" or word.lower() in ("time", "times")
    if vector.dtype.kind not in "iuf" or not (is_time or word.lower() in PLAIN_AXES):
        return None
    if is_time:
        return "time" if is_clock(vector.values) else None
    return "space" if is_monotonic(vector.values) else None


def is_mesh_name(name: str) -> bool:
    """Whether an array of several axes under this name holds positions. `z` is often a field."""
    return stem(name) in ("x", "y", "lon", "lat")


def mesh_line(name: str, array: xr.Variable) -> xr.Variable | None:
    """The vector that `meshgrid` would make `array` from, judged by three lines through it."""
    if role_of(name, array.attrs) not in ("time", "space") or array.dtype.kind not in "iuf":
        return None
    for dim in (dim for dim, length in array.sizes.items() if length > 1):
        lines = [
            array.isel({d: round(share * (n - 1)) for d, n in array.sizes.items() if d != dim})
            for share in (0, 0.5, 1)
        ]
        first, *others = (line.values for line in lines)
        if is_monotonic(first) and all(np.array_equal(first, other) for other in others):
            return xr.Variable(dim, first, array.attrs)
    return None


def bounds_in(dataset: xr.Dataset) -> set[str]:
    """The names of the arrays that hold the edges of cells."""
    stated = {str(each.attrs.get("bounds")) for each in dataset.variables.values()}
    return stated | {n for n in map(str, dataset.variables) if n.endswith(("_bnds", "_bounds"))}


def not_a_box(reason: str, hint: str = "") -> PdecastError:
    return PdecastError(
        f"the grid is not a box: {reason}; {hint}interpolate onto a rectangular grid"
    )


def vectors_along(dataset: xr.Dataset, dim: str) -> dict[str, xr.Variable]:
    """The variables over `dim` alone, with the one of the same name first."""
    found = {str(name): each for name, each in dataset.variables.items() if each.dims == (dim,)}
    return dict(sorted(found.items(), key=lambda item: item[0] != dim))


def time_coordinate(dataset: xr.Dataset, dim: str) -> xr.Variable | None:
    """The frames' times as numbers. Dates are counted in CF's way, from a date in `units`."""
    vectors = vectors_along(dataset, dim)
    named = [name for name, each in vectors.items() if name == dim or holds_times(name, each)]
    for name in named or [n for n, each in vectors.items() if hinted_role(n, each) == "time"]:
        times = vectors[name].to_base_variable()
        if times.dtype.kind in "OSUT" and isinstance(times.values[0], str | bytes):
            if (parsed := dates.from_text(times)) is None:
                continue
            times = xr.Variable(dim, parsed)
        if times.dtype.kind in "iuf" and (parsed := dates.from_digits(name, times)) is not None:
            times = xr.Variable(dim, parsed)
        if times.dtype.kind in "iuf":
            return times
        times.encoding = {k: v for k, v in times.encoding.items() if k in ("units", "calendar")}
        counted = xr.conventions.encode_cf_variable(times)
        return xr.Variable(dim, counted.values, counted.attrs, {"decoded_as": times.dtype.kind})
    return None


def holds_times(name: str, vector: xr.Variable) -> bool:
    if vector.dtype.kind in "Mm":
        return True
    named = role_of(name, vector.attrs) == "time"
    return named and (vector.dtype.kind not in "iuf" or is_clock(vector.values))


def space_coordinate(dataset: xr.Dataset, dim: str) -> tuple[str, xr.Variable | None]:
    """The name and points of a space axis. `x` over a dimension `nx` names the axis `x`."""
    vectors = {n: v for n, v in vectors_along(dataset, dim).items() if v.dtype.kind in "iuf"}
    named = [name for name, each in vectors.items() if role_of(name, each.attrs) == "space"]
    ordered = [name for name in named if is_monotonic(vectors[name].values)]
    if len(named) > 1 and ordered != named and dim not in ordered:
        raise not_a_box(
            f"{' and '.join(named)} list scattered points",
            "if it was flattened, give --shape; else ",
        )
    if not named and dim not in vectors:
        named = [name for name, each in vectors.items() if hinted_role(name, each) == "space"]
    if named or dim in vectors:
        name = named[0] if named else dim
        return name, vectors[name].to_base_variable()

    curved = []
    for key, array in dataset.variables.items():
        if array.ndim > 1 and dim in array.dims:
            line = mesh_line(str(key), array)
            if line is not None and line.dims == (dim,):
                return str(key), line
            if line is None and is_position(str(key), array):
                curved.append(str(key))
    # The only field may be called `y`.
    if 0 < len(curved) < sum(array.ndim > 1 for array in dataset.variables.values()):
        raise not_a_box(f"the coordinates in {' and '.join(curved)} vary along several axes")
    return dim, None


def is_position(name: str, array: xr.Variable) -> bool:
    in_degrees = role_of("", array.attrs) == "space"
    return in_degrees or is_mesh_name(name)


def stated_spacing(dataset: xr.Dataset, name: str) -> float | None:
    """A spacing such as `dt` that the file holds as a scalar or as an attribute."""
    stored = np.asarray(dataset.variables.get(name, dataset.attrs.get(name)))
    usable = stored.size == 1 and stored.dtype.kind in "iuf" and 0 < stored.item() < np.inf
    return float(stored.item()) if usable else None


def places(times: xr.Variable | None, count: int) -> Float[np.ndarray, " time"]:
    """Each frame's number in time. Stored times count only where they turn back or repeat."""
    if times is not None and count > 1 and count_written(times.values) == count:
        values = times.values.astype(float)
        steps = np.diff(values)
        if (steps <= 0).any() and (usual := np.median(np.abs(steps))) > 0:
            return np.rint((values - values.min()) / usual)
    return np.arange(count, dtype=float)
