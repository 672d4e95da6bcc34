"""The frames that a file goes on to hold after a context, at the times of a forecast."""

import numpy as np

from pdecast.api.preprocess.clock import SPLINE_DEGREE, even_run, resample
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.frames import read_frames
from pdecast.api.preprocess.layout import Packed
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY


def later_frames(context: Context, steps: int) -> Packed:
    """Up to `steps` of them, for as long as the file stays even and has values."""
    clock, last = context.clock, context.frames[-1]
    stored_times = context.trajectory["time"].values.astype(float)
    # Half the limit leaves room for repeated end points and the frames that are interpolated from.
    room = MAX_VALUES_IN_MEMORY // (2 * last.size)
    indices = context.selection.later[: min(steps + 1, room)]
    now = clock.at(np.zeros(1, int))
    indices = indices[: even_run(np.append(now, stored_times[indices]), clock.interval) - 1]
    if len(indices) == 0:
        return context.frames[:0]

    frames = context.layout.pack(read_frames(context.trajectory, indices))
    frames[:, np.isnan(last)] = np.nan
    whole = (np.isfinite(frames) == np.isfinite(last)).reshape(len(frames), -1).all(axis=1)
    frames = frames[: np.logical_and.accumulate(whole).sum()]
    times, wanted = stored_times[indices[: len(frames)]], clock.at(np.arange(1, steps + 1))
    shared = min(len(times), steps)
    # A rounded interval drifts, over many leads, by more than any one time is rounded.
    drift = clock.tolerance * (1 + np.arange(shared) / max(len(context.frames) - 1, 1))
    if (np.abs(times[:shared] - wanted[:shared]) <= drift).all():
        return frames[:shared]
    lead_in = context.frames[-SPLINE_DEGREE:]
    lead_in_times = clock.at(np.arange(1 - len(lead_in), 1))
    wanted = wanted[wanted <= times[-1] + clock.tolerance]
    return resample(np.concatenate([lead_in, frames]), np.append(lead_in_times, times), wanted)
