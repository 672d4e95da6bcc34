"""A default context with the file's earlier frames in front, for methods that gain from them."""

from dataclasses import replace

import numpy as np
from jaxtyping import Int

from pdecast.api.preprocess.clock import even_run, resample
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.frames import frame_size, read_frames
from pdecast.api.preprocess.given import with_given
from pdecast.api.preprocess.layout import Packed, Stored, guesses_revised
from pdecast.api.preprocess.static import with_static
from pdecast.errors import PdecastError

MAX_FRAMES, MAX_VALUES = 512, 2**23


def lengthened(context: Context) -> Context:
    """The forecast keeps its times. Frames that the user picked are left as they are."""
    whole = context.with_given_fields or context
    if (longer := _with_earlier_frames(whole)) is whole:
        return context
    if context.grid.given:
        given = [name for name in whole.trajectory if name not in context.trajectory]
        steps = len(next(iter(context.grid.given.values()))) - len(context.frames)
        longer = with_given(longer, list(map(str, given)), steps)
    return replace(with_static(longer), notes=context.notes)


def _with_earlier_frames(context: Context) -> Context:
    selection, clock = context.selection, context.clock
    earlier, stored = _readable(context, _evenly_spaced(context))
    if len(earlier) == 0:
        return context
    usable = _count_alike(context.layout.pack(stored)[: len(earlier)], context.frames)
    if usable == 0:
        return context
    indices = np.append(earlier[-usable:], selection.context)
    stored = {name: values[-len(indices) :] for name, values in stored.items()}
    layout = guesses_revised(context.layout, context.trajectory, stored)
    frames = layout.pack(stored)
    if context.interpolated:
        times = context.trajectory["time"].values[indices].astype(float)
        wanted = clock.at(np.arange(1 - usable - len(context.frames), 1))
        frames = resample(frames, times, wanted[wanted >= times[0] - clock.tolerance])
    mask = np.isnan(frames[-1])
    axes = tuple(each.axis for each in layout.alignments)
    return replace(
        context,
        frames=frames,
        grid=replace(context.grid, axes=axes, mask=mask if mask.any() else None),
        selection=replace(selection, context=indices, earlier=indices[:0]),
        layout=layout,
    )


def _evenly_spaced(context: Context) -> Int[np.ndarray, " earlier"]:
    """The earlier frames that fit the limits and keep the context's time step."""
    selection, clock = context.selection, context.clock
    room = min(MAX_FRAMES, MAX_VALUES // frame_size(context.trajectory)) - len(context.frames)
    backwards = np.append(selection.context[0], selection.earlier[::-1][: max(room, 0)])
    times = context.trajectory["time"].values[backwards].astype(float)
    count = even_run(-times, clock.interval)
    if not context.interpolated:
        # Frames that need no interpolation are not traded for more that do.
        offsets = times[:count] - clock.at(1 - len(context.frames) - np.arange(count))
        steady = np.abs(np.diff(offsets)) <= 2 * clock.tolerance
        count = 1 + int(np.logical_and.accumulate(steady).sum())
    return backwards[1:count][::-1]


def _readable(
    context: Context, earlier: Int[np.ndarray, " earlier"]
) -> tuple[Int[np.ndarray, " readable"], Stored]:
    """The last of them that can be read, and their values followed by the context's."""
    while len(earlier):
        try:
            indices = np.append(earlier, context.selection.context)
            return earlier, read_frames(context.trajectory, indices)
        except PdecastError:
            earlier = earlier[(len(earlier) + 1) // 2 :]
    return earlier, {}


def _count_alike(earlier: Packed, frames: Packed) -> int:
    """How many, from the last one back, are finite, masked alike, and not left blank."""
    alike = np.where(np.isnan(frames[-1]), np.isnan(earlier), np.isfinite(earlier))
    # A field that is uniform in the context at times, such as rain, may be so before it.
    blank = _is_uniform(earlier) & ~_is_uniform(frames).any(axis=0)
    usable = alike.reshape(len(earlier), -1).all(axis=1) & ~blank.any(axis=1)
    return int(np.logical_and.accumulate(usable[::-1]).sum())


def _is_uniform(frames: Packed) -> np.ndarray:
    cells = frames.reshape(*frames.shape[:2], -1)
    return np.fmin.reduce(cells, axis=2) == np.fmax.reduce(cells, axis=2)
