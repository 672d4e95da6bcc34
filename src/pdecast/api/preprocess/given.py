"""Given fields: inputs that are read from the file at the forecast's times too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.frames import DEFAULT_FRAMES, read_frames, without_repeats
from pdecast.api.preprocess.later import later_frames
from pdecast.api.preprocess.static import gaps_in
from pdecast.api.preprocess.unwritten import written_frames
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY, check_size, holds
from pdecast.sources.readers.static import static_names
from pdecast.trajectories.contract import field_names, space_dims


def given_fields(dataset: xr.Dataset, names: Sequence[str]) -> list[str]:
    """The fields that `names` stand for. A static one is an input anyway, and is passed over."""
    fields, found = field_names(dataset), set[str]()
    known = [*fields, *static_names(dataset)]
    for name in names:
        matches = [name] if name in known else [each for each in known if holds(name, each)]
        if not matches:
            raise PdecastError(
                f"there is no field {name!r} to be given; choose from {', '.join(fields)}"
            )
        found.update(matches)
    if found.issuperset(fields):
        raise PdecastError("all fields are given, so none is left to forecast; shorten --given")
    return [field for field in fields if field in found]


def default_stop(trajectory: xr.Dataset, given: list[str], steps: int, every: int) -> int:
    """Where the context ends: with the forecast fields, and `steps` before the file does."""
    times = trajectory["time"].values.astype(float)
    kept = without_repeats(times, 0, len(times))
    written = int((kept < written_frames(trajectory.drop_vars(given))).sum())
    intervals = np.diff(times[kept])
    # Among uneven times, the forecast's last may lie past the frame that is nearest to it.
    spare = steps > 0 and not np.allclose(intervals, intervals[:1], rtol=1e-3, atol=0)
    # A request for too many steps is refused, and not met from a shorter context.
    count = min(written, max(len(kept) - every * (steps + spare), DEFAULT_FRAMES))
    return int(kept[count - 1]) + 1 if count else 0


def with_given(context: Context, given: list[str], steps: int) -> Context:
    """Take `given` out of the context's fields, and read them for `steps` frames more."""
    others = [name for name in field_names(context.trajectory) if name not in given]
    whole, inputs, context = context, _restricted(context, given), _restricted(context, others)
    count = (len(inputs.frames) + steps) * inputs.frames[0].size
    check_size("what is given", count, "ask for fewer --steps", MAX_VALUES_IN_MEMORY // 2)
    for name, gaps in zip(inputs.grid.fields, gaps_in(inputs.frames, context.grid)[0], strict=True):
        if gaps.any():
            raise PdecastError(f"the given field {name} has gaps where the others have values")
    later = later_frames(inputs, steps) if steps else inputs.frames[:0]
    if len(later) < steps:
        raise PdecastError(_why_short(inputs, len(later), steps))

    series = np.concatenate([inputs.frames, later]).swapaxes(0, 1)
    grid = replace(context.grid, given=dict(zip(inputs.grid.fields, series, strict=True)))
    dims, stored = ("time", *space_dims(inputs.trajectory)), inputs.layout.unpack(later)
    copies = {
        part.name: xr.Variable(dims, stored[:, index], inputs.trajectory[part.field].attrs)
        for index, part in enumerate(inputs.layout.parts)
    }
    return replace(context, grid=grid, given=copies, with_given_fields=whole)


def _restricted(context: Context, fields: list[str]) -> Context:
    places = [index for index, part in enumerate(context.layout.parts) if part.field in fields]
    parts, frames = tuple(context.layout.parts[i] for i in places), context.frames[:, places]
    mask = np.isnan(frames[0])
    names = tuple(part.name for part in parts)
    return replace(
        context,
        frames=frames,
        grid=replace(context.grid, fields=names, mask=mask if mask.any() else None),
        trajectory=context.trajectory[fields],
        layout=replace(context.layout, parts=parts),
    )


def _why_short(inputs: Context, possible: int, steps: int) -> str:
    frames = np.append(inputs.selection.context[-1], inputs.selection.later)
    cause = f"the file ends with frame {frames[-1]}"
    if len(following := frames[possible + 1 : possible + 2]):
        values = inputs.layout.pack(read_frames(inputs.trajectory, following))[0]
        lacking = ~np.isfinite(values) & np.isfinite(inputs.frames[-1])
        gappy = [name for name, gaps in zip(inputs.grid.fields, lacking, strict=True) if gaps.any()]
        if gappy:
            cause = f"the given field {gappy[0]} has gaps in frame {following[0]}"
        elif possible + 2 < len(frames):
            cause = f"the file's times are uneven after frame {frames[possible]}"
    return (
        f"{cause}, so --given allows {possible} of the {steps} steps; "
        "ask for fewer --steps, or choose earlier --frames"
    )
