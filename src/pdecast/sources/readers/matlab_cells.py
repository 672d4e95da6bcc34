"""From MATLAB's nested structs, cell arrays and struct arrays to arrays with paths.

Cells that hold a frame each are stacked along a new first axis. Others are numbered from 1.
"""

import numpy as np
import xarray as xr

from pdecast.sources.readers.lazy import Index, numbered, stacked
from pdecast.sources.readers.unlabelled import MAX_NUMBERED_FIELDS, Arrays, frame_counts

type Item = xr.Variable | dict[str, Item] | list[Item] | None
"""An array, a struct, cells, or something that holds no numbers."""


def flat_arrays(variables: Item) -> Arrays:
    # The times may be in cells too, so they are looked for once those are stacked.
    counts = frame_counts(_arrays_in(variables, set()))
    return {path.removeprefix("/"): a for path, a in _arrays_in(variables, counts).items()}


def _arrays_in(item: Item, counts: set[int]) -> Arrays:
    if isinstance(item, dict):
        inner = {name: _arrays_in(each, counts) for name, each in item.items()}
        return {f"/{name}{path}": a for name in inner for path, a in inner[name].items()}
    if not isinstance(item, list):
        return {"": item} if item is not None and item.size and item.dtype.kind in "iufc" else {}
    cells, arrays = [_arrays_in(each, counts) for each in item], {}
    for path in dict.fromkeys(path for cell in cells for path in cell):
        members = {place: cell[path] for place, cell in enumerate(cells) if path in cell}
        shapes = {member.squeeze().shape for member in members.values()}
        length = len(cells) if len(cells) in counts else max(members) + 1
        # A few cells are fields, unless there is a time for each.
        is_series = length in counts or length > MAX_NUMBERED_FIELDS or shapes == {()}
        if len(cells) == 1:
            arrays[path] = members[0]
        elif len(shapes) == 1 and is_series:
            arrays[path] = _stack(members, len(cells) if shapes == {()} else length)
        else:
            arrays |= {f"_{place + 1}{path}": member for place, member in members.items()}
    return arrays


def _stack(members: dict[int, xr.Variable], length: int) -> xr.Variable:
    """An empty cell is a frame that was never written."""

    def read(place: int, key: Index) -> np.ndarray | float:
        return members[place].squeeze()[key].values if place in members else np.nan

    dtype = np.result_type(np.float32, *{member.dtype for member in members.values()})
    return stacked(numbered((length, *members[min(members)].squeeze().shape)), dtype, read)
