"""Files that have no time axis, since each holds one frame of a series."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.ambiguity import MAX_COMPONENTS
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY, Choices
from pdecast.sources.readers.coordinates import time_coordinate
from pdecast.sources.readers.formats import Stored, arranged, arrays_in
from pdecast.sources.readers.lazy import stacked, unpacked
from pdecast.sources.readers.names import role_of, stem
from pdecast.sources.readers.unlabelled import Arrays, Bare, frame_counts

# These look like times, and are as often a temperature, a duration or a count.
NOT_THE_TIME = ("T", "nt", "Nt", "NT")


def is_snapshot(stored: Stored, path: Path, kind: str, choices: Choices) -> bool:
    arrays = arrays_in(stored)
    if _states_a_time_axis(arrays, choices):
        return False
    # A TIFF's pages are frames only in a file that stands alone. Here they are a volume's slices.
    if choices.axes or kind == "TIFF" or _time_of(stored, choices) is not None:
        return True
    try:
        sizes = dict(arranged(stored, path, kind, choices).sizes)
    except PdecastError:
        return True
    # The one axis without coordinates was taken as time. It may as well hold components, or
    # be the other side of a square.
    frames = sizes.pop("time")
    return frames <= MAX_COMPONENTS or frames in sizes.values()


@dataclass(frozen=True)
class Snapshots:
    """What the files of a series have in common."""

    count: int
    steady: frozenset[str]
    """The arrays that are the same in each, such as coordinates and static fields."""
    choices: Choices

    @classmethod
    def like(cls, samples: Sequence[Stored], count: int, choices: Choices) -> Self:
        *others, last = map(arrays_in, samples)
        candidates = _candidates(samples[-1])
        # Frames that are too large for a context are not read to be compared.
        is_large = 2 * sum(last[name].size for name in candidates) > MAX_VALUES_IN_MEMORY
        steady = {
            name
            for name in (candidates if len(candidates) > 1 and not is_large else ())
            if all(name in each and each[name].equals(last[name]) for each in others)
        }
        return cls(count, frozenset(steady if steady < candidates else ()), choices)

    def as_run(self, stored: Stored, path: Path, kind: str) -> xr.Dataset:
        """One file as trajectories of one frame, at time 0 if it states none."""
        arrays = {
            n: a for n, a in arrays_in(stored).items() if a.size > 1 or not _is_time(n, a.attrs)
        }
        # Axes are told apart by their lengths, so time gets one that no other has.
        lengths = {length for array in arrays.values() for length in array.shape}
        frames = next(n for n in itertools.count(self.count) if not {n, n + 1} & lengths)
        for name in _candidates(stored) - self.steady:
            arrays[name] = _repeated(arrays[name], frames)
        whole = (
            Bare(arrays, stored.attrs)
            if isinstance(stored, Bare)
            else xr.Dataset(arrays, attrs=stored.attrs).set_coords(stored.coords.keys() & arrays)
        )
        axes = [each for each in self.choices.axes if each != "time"]
        choices = replace(self.choices, axes=axes and ["time", *axes], time_axis=None, dt=1.0)
        run = arranged(whole, path, kind, choices).isel(time=slice(1))
        time = _time_of(stored, self.choices)
        return run if time is None else run.assign_coords(time=time)


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]


def _candidates(stored: Stored) -> set[str]:
    """The arrays that could be fields."""
    coords = () if isinstance(stored, Bare) else stored.coords
    arrays = {
        name: array
        for name, array in arrays_in(stored).items()
        if array.size > 1 and array.dtype.kind in "iufc" and name not in coords
    }
    largest = max((array.size for array in arrays.values()), default=0)
    return {
        name
        for name, array in arrays.items()
        if stem(_leaf(name)) != "x"
        and (array.size == largest or stem(_leaf(name)) not in ("y", "z"))
    }


def _states_a_time_axis(arrays: Arrays, choices: Choices) -> bool:
    ndim = max((array.ndim for array in arrays.values()), default=0)
    if choices.axes:
        return len(choices.axes) == ndim and (
            "time" in choices.axes or choices.time_axis is not None
        )
    fields = [array for array in arrays.values() if sum(n > 1 for n in array.shape) > 1]
    if isinstance(choices.time_axis, int):
        return bool(fields)
    dims = {str(dim) for array in arrays.values() if array.ndim > 1 for dim in array.dims}
    for dim in dims:
        if (
            dim == choices.time_axis
            or role_of(dim, getattr(arrays.get(dim), "attrs", {})) == "time"
        ):
            return True
    lengths = {length + extra for each in fields for length in each.shape for extra in (0, 1)}
    named = {array.size for name, array in arrays.items() if _leaf(name) == choices.time_axis}
    return bool(lengths & (frame_counts(arrays) | named) - {1})


def _is_time(name: str, attrs: Mapping[Any, Any] | None = None) -> bool:
    word = _leaf(name)
    named = stem(word) in ("t", "time", "date", "datetime") and word not in NOT_THE_TIME
    return named or role_of("", attrs) == "time"


def _time_of(stored: Stored, choices: Choices) -> xr.Variable | None:
    """The time that a file states as a scalar or as an attribute."""
    scalars = {
        k: xr.Variable((), np.squeeze(v))
        for k, v in stored.attrs.items()
        if isinstance(v, np.ndarray | np.number | float | int) and np.size(v) == 1
    }
    scalars |= {name: array for name, array in arrays_in(stored).items() if array.size == 1}
    names = [n for n, a in scalars.items() if n == choices.time_axis or _is_time(n, a.attrs)]
    for name in sorted(names, key=lambda n: (n != choices.time_axis, "valid" not in n)):
        time = xr.Variable("time", scalars[name].values.ravel(), scalars[name].attrs)
        try:
            found = time_coordinate(unpacked(xr.Dataset({"time": time})), "time")
        except ValueError:
            continue
        if found is not None:
            found.attrs = {k: v for k, v in found.attrs.items() if k in ("units", "calendar")}
            return found
    return None


def _repeated(array: xr.Variable, count: int) -> xr.Variable:
    sizes = {"time": count, **{str(dim): size for dim, size in array.sizes.items()}}
    repeated = stacked(sizes, array.dtype, lambda _, key: array[key].values, array.attrs)
    repeated.encoding = array.encoding
    return repeated
