"""From a trajectory as its file has it to a context as forecasters take it.

Once its frames are chosen, all is inferred from those, so later ones cannot sway a forecast.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Bool

from pdecast.api.preprocess.clock import Clock, clock_with, evened, find_clock, is_nearly_even
from pdecast.api.preprocess.frames import FrameIndices, read_frames, select
from pdecast.api.preprocess.layout import Layout, Packed, Stored, find_layout
from pdecast.api.preprocess.uneven import interpolated
from pdecast.api.preprocess.unwritten import unwritten_note, written_frames
from pdecast.errors import PdecastError
from pdecast.sources.readers.flattened import likely_shape
from pdecast.trajectories.contract import days_in_year_of, time_unit_of
from pdecast.trajectories.grid import Grid


@dataclass(frozen=True, eq=False)
class Context:
    frames: Packed
    grid: Grid
    trajectory: xr.Dataset
    """All of the trajectory that the frames are from, unread."""
    selection: FrameIndices
    layout: Layout
    clock: Clock
    notes: tuple[str, ...]
    """What was assumed or mended on the way."""
    interpolated: bool = False
    """Whether the frames were interpolated to the clock's times."""
    static: dict[str, xr.Variable] = field(default_factory=dict)
    given: dict[str, xr.Variable] = field(default_factory=dict)
    """Both as the forecast carries them: on the file's own points, and at its own times."""
    with_given_fields: "Context | None" = None
    """The context as it was before its given fields were taken out."""


class Known(NamedTuple):
    """What an equation settles, so that even one frame is a context."""

    layout: Callable[[xr.Dataset, Stored], Layout]
    interval: float


def prepare(
    dataset: xr.Dataset,
    frames: slice | None = None,
    every: int = 1,
    trajectory: int | None = None,
    stop: int | None = None,
    known: Known | None = None,
) -> Context:
    chosen = pick_trajectory(dataset, trajectory)
    times = chosen["time"].values.astype(float)
    notes = list(dataset.attrs.get("assumed", []))
    if not frames and stop is None:
        stop = written_frames(chosen)
        notes += [unwritten_note(stop, len(times))] if stop < len(times) else []
    selection = select(times, frames, every, stop)
    if len(selection.context) < (1 if known else 2):
        repeats = f", and {selection.skipped} that repeat a time" if selection.skipped else ""
        raise PdecastError(
            f"too few frames: the context has {len(selection.context)} of the file's "
            f"{len(times)}{repeats}; even the simplest forecast needs 2"
        )
    stored = read_frames(chosen, selection.context)
    layout = (known.layout if known else find_layout)(chosen, stored)
    packed = layout.pack(stored)
    names = tuple(part.name for part in layout.parts)
    mask = _fixed_mask(packed, names, selection)
    time = chosen["time"][selection.context]
    if known and len(time) == 1:
        even, clock, mended = packed, clock_with(time, known.interval), ""
    else:
        even, clock, mended = _on_a_clock(packed, time)
    grid = Grid(
        axes=tuple(alignment.axis for alignment in layout.alignments),
        interval=clock.interval,
        fields=names,
        dataset=str(dataset.attrs.get("name", "")),
        mask=mask,
        time_unit=time_unit_of(chosen),
        days_in_year=days_in_year_of(chosen),
    )

    if trajectory is None and (count := dataset.sizes["trajectory"]) > 1:
        notes.append(f"this is trajectory 0 of {count}; --trajectory picks another")
    if selection.skipped:
        notes.append(
            f"frames that were written again after a restart are skipped: {selection.skipped}"
        )
    if even is not packed:
        notes.append(mended)
    for part in layout.parts:
        if part.name == part.field and np.iscomplexobj(stored[part.field]):
            notes.append(f"{part.field} is taken as real, since its imaginary part is round-off")
    if (shape := _flattened_shape(packed, layout)) is not None:
        notes.append(
            "the points look like a flattened grid; if so, give --shape {},{}".format(*shape)
        )
    return Context(even, grid, chosen, selection, layout, clock, tuple(notes), even is not packed)


def pick_trajectory(dataset: xr.Dataset, index: int | None) -> xr.Dataset:
    count = dataset.sizes["trajectory"]
    if not -count <= (index or 0) < count:
        raise PdecastError(f"there is no trajectory {index}; choose from 0 to {count - 1}")
    return dataset.isel(trajectory=index or 0)


def _flattened_shape(frames: Packed, layout: Layout) -> tuple[int, int] | None:
    """Only a lone axis whose points are merely numbered can be a flattened grid."""
    first, *others = layout.alignments
    return None if others or first.axis.spacing != 1 else likely_shape(layout.unpack(frames[-1:]))


def _on_a_clock(frames: Packed, time: xr.DataArray) -> tuple[Packed, Clock, str]:
    """Even frames, their clock, and the note that goes with them if they are new."""
    if not is_nearly_even(times := time.values.astype(float)):
        return interpolated(frames, time)
    note = "the frames are slightly uneven in time, and are interpolated to even times"
    return *evened(frames, times, find_clock(time)), note


def _fixed_mask(
    frames: Packed, names: tuple[str, ...], selection: FrameIndices
) -> Bool[np.ndarray, " field *space"] | None:
    gaps = np.isnan(frames)
    for index, name in enumerate(names):
        empty = gaps[:, index].reshape(len(gaps), -1).all(axis=1)
        if empty.all():
            raise PdecastError(f"{name} is all NaN; choose other --frames or --fields")
        if empty.any():
            raise PdecastError(
                f"{name} is all NaN in frame {selection.context[empty.argmax()]}, as if that was "
                "never written; choose others with --frames"
            )
        for frame, values, missing in zip(
            selection.context, frames[:, index], gaps[:, index], strict=True
        ):
            if np.isinf(values).any():
                raise PdecastError(
                    f"{name} is infinite in frame {frame}; choose earlier ones with --frames"
                )
            if (missing != gaps[0, index]).any():
                raise PdecastError(
                    f"{name} has gaps that move: frames {selection.context[0]} and {frame} are NaN "
                    "or missing in different cells; fill them, or choose other --frames"
                )
    return gaps[0] if gaps.any() else None
