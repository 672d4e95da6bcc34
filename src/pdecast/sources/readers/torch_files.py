"""What `torch.save` writes. Only tensors are loaded, so nothing in the file is ever run."""

import pickle
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY, Choices, check_bytes
from pdecast.sources.readers.lazy import deferred, numbered, stacked, wrapped
from pdecast.sources.readers.unlabelled import Arrays, Bare


def read(path: Path, choices: Choices) -> Bare:
    is_archive = zipfile.is_zipfile(path)
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            if any(each.compress_type for each in archive.infolist() if "/data/" in each.filename):
                raise PdecastError(f"{path} was compressed after it was saved; save it again")
    else:
        check_bytes(path, 8 * MAX_VALUES_IN_MEMORY, "save it again with a recent PyTorch")
    try:
        with warnings.catch_warnings(action="ignore"):
            stored = torch.load(path, map_location="cpu", weights_only=True, mmap=is_archive)
    except pickle.UnpicklingError as error:
        if "Unsupported operand 149" in str(error):
            raise PdecastError(
                f"{path} was saved with a pickle_protocol that cannot be loaded safely; "
                "save it with the default one"
            ) from None
        raise PdecastError(
            f"{path} holds Python objects other than tensors, such as NumPy arrays or a model, "
            "and those are never unpickled; save plain tensors"
        ) from None
    arrays = dict(_arrays_in(stored if isinstance(stored, Mapping) else {"u": stored}))
    return _without_inputs(arrays) or Bare(arrays, {})


def _arrays_in(stored: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, xr.Variable]]:
    for key, value in stored.items():
        name, members = f"{prefix}{key}", value if isinstance(value, list | tuple) else ()
        if isinstance(value, Mapping):
            yield from _arrays_in(value, f"{name}/")
        elif isinstance(value, torch.Tensor):
            yield name, _lazy(value)
        elif all(isinstance(each, int | float) for each in members or [value]):
            yield name, wrapped(np.asarray(value))
        elif members and all(isinstance(each, torch.Tensor) for each in members):
            if len({each.shape for each in members}) == 1:
                yield name, _stack(list(map(_lazy, members)))
            else:
                yield from _arrays_in({f"{name}{i}": each for i, each in enumerate(members)})


def _lazy(tensor: torch.Tensor) -> xr.Variable:
    if tensor.layout != torch.strided:
        raise PdecastError("the file holds a sparse tensor; save it dense")
    # NumPy has no bfloat16.
    kind = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype
    dtype = torch.empty(0, dtype=kind).numpy().dtype
    return deferred(
        numbered(tensor.shape), dtype, lambda key: tensor[key].to(kind).numpy(force=True)
    )


def _stack(members: list[xr.Variable]) -> xr.Variable:
    sizes = numbered((len(members), *members[0].shape))
    return stacked(sizes, members[0].dtype, lambda index, key: members[index][key].values)


def _without_inputs(arrays: Arrays) -> Bare | None:
    """In operator learning, `y` holds the solutions and `x` their starts. Neither is a mesh."""
    starts, solutions = arrays.get("x"), arrays.get("y")
    if starts is None or solutions is None or not 2 <= starts.ndim == solutions.ndim - 1 <= 4:
        return None
    for time in range(1, solutions.ndim):
        first = solutions.isel({solutions.dims[time]: 0})
        if first.shape == starts.shape and np.allclose(first[0].values, starts[0].values):
            return Bare(
                {k: v for k, v in arrays.items() if k != "x"} | {"y": _named(solutions, time)}, {}
            )
    return None


def _named(solutions: xr.Variable, time: int) -> xr.Variable:
    names = {0: "trajectory", time: "time"}
    space = [place for place, n in enumerate(solutions.shape) if n > 1 and place not in names]
    if len(space) == 1:
        names[space[0]] = "x"
    named = solutions.copy(deep=False)
    named.dims = tuple(names.get(place, dim) for place, dim in enumerate(solutions.dims))
    return named
