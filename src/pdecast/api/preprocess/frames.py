"""Choose frames by their times, and read those alone."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from jaxtyping import Float, Inexact, Int, Shaped

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import check_size

DEFAULT_FRAMES = 16
# What NetCDF leaves where nothing was written, whether or not the file declares it.
UNWRITTEN = 9.969209968386869e36


@dataclass(frozen=True, eq=False)
class FrameIndices:
    """Indices of a file's frames."""

    context: Int[np.ndarray, " time"]
    earlier: Int[np.ndarray, " earlier"]
    """The frames that lead up to a default context, at the same stride. A picked one has none."""
    later: Int[np.ndarray, " later"]
    """The frames that carry on from the context, at the same stride."""
    skipped: int
    """How many frames within the context's span were written again after a restart."""


def select(
    times: Float[np.ndarray, " frame"], frames: slice | None, every: int, stop: int | None = None
) -> FrameIndices:
    """Apply `frames` to the file's frames as they are stored, then drop repeats, then thin out.

    Without `frames`, the context is the last ones before `stop`.
    """
    if every < 1 or (frames and frames.step is not None and frames.step < 1):
        raise PdecastError("--every and the step of --frames must be 1 or more")
    span = range(len(times))[frames or slice(stop)]
    stride = every * span.step
    current = without_repeats(times, span.start, span.stop)
    thinned = current[::stride] if frames else current[::-stride][::-1]
    earlier, context = np.split(thinned, [0 if frames else -DEFAULT_FRAMES])
    if len(context) == 0:
        return FrameIndices(context, context, context, skipped=0)
    after = without_repeats(times, context[-1], len(times))
    later = after[times[after] > times[context[-1]] + _same_time(times[context])]
    passed_over = np.setdiff1d(
        np.arange(context[0] if frames is None else span.start, context[-1]), current
    )
    return FrameIndices(context, earlier, later[stride - 1 :: stride], len(passed_over))


def without_repeats(
    times: Float[np.ndarray, " frame"], start: int, stop: int
) -> Int[np.ndarray, " kept"]:
    """Where a restart went over the same times again, keep the later run's frames."""
    times = times[start:stop]
    earliest_after = np.fmin.accumulate(np.append(times, np.inf)[::-1])[::-1][1:]
    return start + np.flatnonzero(times < earliest_after - _same_time(times))


def _same_time(times: Float[np.ndarray, " frame"]) -> float:
    steps = np.diff(times)
    return 1e-3 * float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def read_frames(
    trajectory: xr.Dataset, indices: Int[np.ndarray, " time"]
) -> dict[str, Inexact[np.ndarray, " time *space"]]:
    """Read some frames of one trajectory."""
    cure = "choose less with --frames or --fields, or save a coarser copy"
    check_size("the context", len(indices) * frame_size(trajectory), cure)
    strides = set(np.diff(indices).tolist())
    # One strided read is far quicker where time is the last axis, but a list would be read whole.
    reads = (
        [slice(indices[0], indices[-1] + 1, strides.pop())]
        if len(strides) == 1
        else [slice(index, index + 1) for index in indices]
    )
    return {
        str(name): _with_gaps(np.concatenate([field.variable[r].values for r in reads]))
        for name, field in trajectory.data_vars.items()
    }


def in_double_precision(stored: Shaped[np.ndarray, "*axes"]) -> Inexact[np.ndarray, "*axes"]:
    return _with_gaps(stored.astype(np.result_type(stored, np.float64)))


def _with_gaps(stored: Shaped[np.ndarray, "*axes"]) -> Inexact[np.ndarray, "*axes"]:
    """In place, if it can hold a NaN. Single precision is widened only when frames are packed."""
    is_single = stored.dtype == np.float32
    values = stored if is_single else stored.astype(np.result_type(stored, float), copy=False)
    values[values == UNWRITTEN] = np.nan
    return values


def frame_size(trajectory: xr.Dataset) -> int:
    return sum(field.size for field in trajectory.data_vars.values()) // trajectory.sizes["time"]
