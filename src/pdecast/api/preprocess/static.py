"""A trajectory's static fields, read and put on the forecasters' points."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr
from jaxtyping import Bool

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.frames import in_double_precision
from pdecast.api.preprocess.layout import Packed, real_fields
from pdecast.sources.readers.choices import check_size
from pdecast.sources.readers.static import static_names
from pdecast.trajectories.contract import space_dims
from pdecast.trajectories.grid import Grid


def with_static(context: Context) -> Context:
    static, layout, notes = _read(context.trajectory), context.layout, context.notes
    sizes = {each.axis.name: len(each.give) for each in layout.alignments}
    aligned = {
        name: layout.align(each.set_dims(sizes).values[None, None]) for name, each in static.items()
    }
    if gappy := [name for name, values in aligned.items() if gaps_in(values, context.grid).any()]:
        notes += (f"not used, for gaps where the fields have values: {', '.join(gappy)}",)
    usable = {name: values[0, 0] for name, values in aligned.items() if name not in gappy}
    return replace(context, grid=replace(context.grid, static=usable), notes=notes, static=static)


def _read(trajectory: xr.Dataset) -> dict[str, xr.Variable]:
    """Real and in double precision, each over those of the file's axes that it has."""
    names = static_names(trajectory)
    cells = math.prod(trajectory.sizes[dim] for dim in space_dims(trajectory))
    check_size("the set of static fields", len(names) * cells, "choose fewer with --fields")
    stored = {name: in_double_precision(trajectory.variables[name].values) for name in names}
    return {
        part.name: trajectory.variables[part.field].copy(data=part.of(stored))
        for part in real_fields({name: values[None] for name, values in stored.items()})
    }


def gaps_in(inputs: Packed, grid: Grid) -> Bool[np.ndarray, "time field *space"]:
    """Where values are lacking that an equation would need, which is outside the fields' mask."""
    return ~np.isfinite(inputs) & (True if grid.mask is None else ~grid.mask.all(axis=0))
