"""Name the axes of bare arrays, by matching their lengths with the vectors saved beside them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_AXIS_LENGTH, Choices, check_size
from pdecast.sources.readers.coordinates import (
    PLAIN_AXES,
    hinted_role,
    holds_times,
    is_mesh_name,
    is_monotonic,
    mesh_line,
    not_a_box,
)
from pdecast.sources.readers.names import first_word, is_placeholder, role_of, stem

type Arrays = dict[str, xr.Variable]

MAX_NUMBERED_FIELDS = 9


class Bare(NamedTuple):
    """What a reader returns for a file that does not name its axes."""

    arrays: Arrays
    attrs: Mapping[str, Any]


def label(stored: Arrays, choices: Choices, attrs: Mapping[str, Any]) -> xr.Dataset:
    """Join arrays, which are keyed by their paths in a file, into a data set with shared axes.

    An axis that nothing identifies keeps its placeholder name.
    """
    arrays = _by_short_name(
        {p: a for p, a in stored.items() if a.dtype.kind in "iufcMm" and a.size}
    )
    for name, array in arrays.items():
        longest = max(array.shape, default=1)
        check_size(f"an axis of {name}", longest, "save a coarser copy", MAX_AXIS_LENGTH)
    scalars = {n: a.squeeze() for n, a in arrays.items() if a.size == 1}
    vectors = {n: a.squeeze() for n, a in arrays.items() if a.squeeze().ndim == 1}
    blocks = {n: a for n, a in arrays.items() if n not in scalars and n not in vectors}
    lines = {n: line for n, a in blocks.items() if (line := mesh_line(n, a)) is not None}
    fields = {n: a for n, a in blocks.items() if n not in lines}
    if not fields:
        raise PdecastError("too few frames, or no field: no array has both time and space axes")

    vectors = {n: v for n, v in (vectors | lines).items() if v.dtype.kind != "c"}
    main = _main_field({n: fields[n] for n in choices.among(fields, vectors)}, vectors)
    # The coordinates of a flattened grid lie along none of the stored axes.
    unflat = {
        name: _on([name], vectors.pop(name))
        for name, vector in list(vectors.items())
        if vector.size in choices.shape and stem(name) in PLAIN_AXES
    }
    overlong = [n for n, v in vectors.items() if _is_one_too_long(n, v, main.shape)]
    vectors |= {name: vectors[name][:-1] for name in overlong}
    places = {n: _places(v, blocks.get(n), main.shape) for n, v in vectors.items()}
    dims, notes = _name_axes(main, vectors, places, choices)

    notes += [
        f"{n} is one longer than its axis, so its end is dropped" for n in overlong if n in dims
    ]

    curved = [n for n, a in fields.items() if is_mesh_name(n) and a.size < main.size]
    if curved and not any(role_of(dim) == "space" and dim in vectors for dim in dims):
        raise not_a_box(f"the coordinates in {' and '.join(curved)} vary along several axes")
    variables = {n: _on(_dims_like(n, a, main.shape, dims), a) for n, a in fields.items()}
    for name, vector in vectors.items():
        if dim := _axis_of(name, vector, [dims[place] for place in places[name]], dims):
            variables[name] = _on([dim], vector)
        elif len(places[name]) > 1 and role_of(name, vector.attrs) is None:
            notes.append(f"{name} is left out, since several axes are as long as it")
    kept = {name: each for name, each in (variables | scalars).items() if name not in dims}
    coords = {dim: variables[dim] for dim in dims if dim in vectors and dim in variables}
    return xr.Dataset(kept, coords | unflat, {**attrs, "assumed": notes})


def _by_short_name(arrays: Arrays) -> Arrays:
    """Drop the groups from each path, unless they are what tells two arrays apart."""
    leaves = [path.rpartition("/")[2] for path in arrays]
    return {
        leaf if leaves.count(leaf) == 1 else path.replace("/", "_"): array
        for leaf, (path, array) in zip(leaves, arrays.items(), strict=True)
    }


def _main_field(fields: Arrays, vectors: Arrays) -> xr.Variable:
    counts = frame_counts(vectors)
    return max(fields.values(), key=lambda a: (bool(counts & set(a.shape)), a.size))


def frame_counts(arrays: Arrays) -> set[int]:
    """The lengths of the vectors that hold times."""
    vectors = {
        p.rpartition("/")[2]: a.squeeze() for p, a in arrays.items() if a.squeeze().ndim == 1
    }
    return {v.size for n, v in vectors.items() if holds_times(n, v) or hinted_role(n, v) == "time"}


def _is_one_too_long(name: str, vector: xr.Variable, shape: tuple[int, ...]) -> bool:
    """Cell edges, or times with the start among them. Either way they have the right spacing."""
    named = role_of(name, vector.attrs) in ("time", "space")
    return named and vector.size not in shape and vector.size - 1 in shape


def _places(vector: xr.Variable, mesh: xr.Variable | None, shape: tuple[int, ...]) -> list[int]:
    """The axes that a vector could belong to. The mesh that it came from can narrow them down."""
    if mesh is not None:
        starts = [i for i in range(len(shape)) if shape[i : i + mesh.ndim] == mesh.shape]
        if starts:
            return [start + mesh.dims.index(vector.dims[0]) for start in starts]
    return [place for place, length in enumerate(shape) if length == vector.size]


def _name_axes(
    main: xr.Variable, vectors: Arrays, places: dict[str, list[int]], choices: Choices
) -> tuple[list[str], list[str]]:
    time = choices.time_position(main.ndim)
    if choices.axes:
        return list(choices.axes), []
    dims, notes = [str(dim) for dim in main.dims], []

    def free(name: str) -> list[int]:
        return [] if name in dims else [p for p in places[name] if is_placeholder(dims[p])]

    clocks = [n for n, v in vectors.items() if n == choices.time_axis or holds_times(n, v)]
    hints = {name: hinted_role(name, vector) for name, vector in vectors.items()}
    clocks = clocks or [name for name in vectors if hints[name] == "time"]
    # `T` may be a temperature, and `step` a counter beside the real times.
    clocks.sort(key=lambda n: (n != choices.time_axis, stem(n) not in ("t", "time"), n == "T"))
    rulers = [n for n, v in vectors.items() if role_of(n, v.attrs) == "space"]
    # A `depth` or a `phi` may be a profile along x, and so takes only an axis that is left over.
    rulers = [n for n in rulers if stem(n) in PLAIN_AXES or is_monotonic(vectors[n].values)]
    rulers = rulers or [name for name in vectors if hints[name] == "space"]
    rulers.sort(key=lambda n: (stem(n) not in PLAIN_AXES, stem(n)))
    pinned = {places[name][0] for name in rulers if len(places[name]) == 1}
    for name in clocks if not any(role_of(dim) == "time" for dim in dims) else []:
        options = [p for p in free(name) if p == time or (time is None and p not in pinned)]
        if len(options) > 1:
            raise PdecastError(
                f"the time axis is ambiguous: in shape {main.shape}, axes "
                f"{' and '.join(map(str, options))} are as long as {name}; give --time-axis"
            )
        if options:
            time = options[0]
            dims[time] = name
            break

    for name in rulers:
        options = sorted((p for p in free(name) if p != time), key=lambda p: p < (time or 0))
        if options and stem(name) not in map(stem, dims):
            dims[options[0]] = name
            if len(options) > 1:
                notes.append(
                    f"several axes are as long as {name}, which is taken to be axis {options[0]}; "
                    "--axes says otherwise"
                )
    for place in (place for place, dim in enumerate(dims) if is_placeholder(dim)):
        fitting = [n for n in vectors if free(n) == [place] and is_monotonic(vectors[n].values)]
        if len(fitting) == 1 and not choices.dx and (place != time or choices.dt is None):
            dims[place] = fitting[0]
            notes.append(f"{fitting[0]} is taken as the coordinates of axis {place}, by its length")
    return dims, notes


def _axis_of(name: str, vector: xr.Variable, options: list[str], dims: list[str]) -> str | None:
    """The axis, among those of its length, that a vector lies along."""
    if name in dims:
        return name if name in options else None
    timely = holds_times(name, vector) or hinted_role(name, vector) == "time"
    stems = (stem(name), first_word(name) if hinted_role(name, vector) else None)
    alike = [d for d in options if stem(d) in stems or (timely and role_of(d) == "time")]
    return next(iter(alike or (options if len(options) == 1 else [])), None)


def _dims_like(name: str, array: xr.Variable, shape: tuple[int, ...], dims: list[str]) -> list[str]:
    """Names for the axes of another array, which may lack some axes or have them transposed."""
    unused = list(zip(dims, shape, strict=True))
    if not any(is_placeholder(str(dim)) for dim in array.dims) and array.shape != shape:
        return [str(dim) for dim in array.dims]
    timeless = [(dim, length) for dim, length in unused if role_of(dim) != "time"]
    # A static field stays one where there are as many frames as points.
    if array.shape == tuple(length for _, length in timeless):
        unused = timeless
    names = []
    for position, length in enumerate(array.shape):
        match = next((each for each in unused if each[1] == length), None)
        unused = [each for each in unused if each != match]
        names.append(match[0] if match else f"{name}_axis_{position}")
    return names


def _on(dims: list[str], array: xr.Variable) -> xr.Variable:
    renamed = array.copy(deep=False)
    renamed.dims = tuple(dims)
    return renamed
