"""Find the last frames of a file that were allocated and never written.

They hold NaN, or one value throughout: zero or a fill value. A field can also truly become
uniform, as when rain stops, but it then fades first. A frame that was begun and not finished
counts as unwritten.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Literal

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.api.preprocess.frames import DEFAULT_FRAMES, frame_size, read_frames
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY

# How many frames before the blank ones show how fast a field changes.
LEAD_IN = 4
# A field with this share of its cells at one value, as dry ground is at zero, can rest there.
RESTING_SHARE = 0.25
# A last step that is this many times the largest before it is a jump.
JUMP = 3


def written_frames(trajectory: xr.Dataset) -> int:
    """How many frames there are before the unwritten ones. If all look so, all count."""
    count = trajectory.sizes["time"]
    if min(count, DEFAULT_FRAMES) * frame_size(trajectory) > MAX_VALUES_IN_MEMORY:
        return count
    # Boundary values are often set for all frames before the first step.
    inner = {dim: slice(1, -1) for dim, n in trajectory.sizes.items() if dim != "time" and n > 4}
    trajectory = trajectory.isel(inner)

    def frame(index: int) -> list[np.ndarray]:
        return list(read_frames(trajectory, np.array([index])).values())

    def finished(stop: int, levels: Iterable[complex | None]) -> int:
        parts = zip(frame(stop - 2), frame(stop - 1), levels, strict=False) if stop > 2 else ()
        return stop - any(_ends_early(*each) for each in parts)

    count = _before_tail(count, lambda i: any(np.isnan(f).all() for f in frame(i))) or count
    count = finished(count, repeat(None))
    if None in (levels := list(map(_level, frame(count - 1)))):
        return count
    start = finished(_before_tail(count, lambda i: list(map(_level, frame(i))) == levels), levels)
    if start < 2:
        return count
    before = read_frames(trajectory, np.arange(max(start - LEAD_IN, 0), start))
    verdicts = {
        _verdict(values, level, count - start)
        for values, level in zip(before.values(), levels, strict=True)
    }
    if "unwritten" in verdicts:
        return start
    if "unclear" in verdicts:
        raise PdecastError(
            f"all values jump to a constant in frame {start} and stay there. If those frames were "
            f"never written, give --frames {_last_before(start)}; if they are true, "
            f"--frames {_last_before(count)}"
        )
    return count


def unwritten_note(written: int, count: int) -> str:
    frames = f"frames {written} to {count - 1} are" if count - written > 1 else "the last frame is"
    return f"{frames} blank, and taken as never written; --frames says otherwise"


def _last_before(stop: int) -> str:
    return f"{max(stop - DEFAULT_FRAMES, 0)}:{stop}"


def _before_tail(count: int, is_blank: Callable[[int], bool]) -> int:
    """Where the blank frames at the end begin. Few are read, since there may be very many."""
    offsets = [2**power - 1 for power in range(count.bit_length())]
    blank_from = count
    for probe in sorted({*offsets, *(count - 1 - each for each in offsets)}, reverse=True):
        if not is_blank(probe):
            return bisect_left(range(count), True, probe + 1, blank_from, key=is_blank)
        blank_from = probe
    return 0


def _ends_early(previous: np.ndarray, values: np.ndarray, level: complex | None) -> bool:
    """Whether the cells that are stored last hold `level` or NaN, as none did a frame before."""
    present = ~np.isnan(previous)
    blank = np.isnan(values) if level is None else values == level
    tails = (blank.ravel(order)[present.ravel(order)] for order in ("C", "F"))
    is_tail = any(tail.any() and tail[tail.argmax() :].all() for tail in tails)
    return is_tail and not (previous == level).any()


def _level(values: np.ndarray) -> complex | None:
    """The one finite value that a frame holds outside its mask, if it has no other."""
    present = values[~np.isnan(values)]
    is_uniform = present.size and np.isfinite(present[0]) and (present == present[0]).all()
    return present[0].item() if is_uniform else None


def _verdict(
    before: Float[np.ndarray, "time *space"], level: complex | None, blank: int
) -> Literal["true", "unwritten", "unclear"]:
    """Whether a field could have gone from `before` to `level`, and stayed for `blank` frames."""
    excess = before[:, np.isfinite(before).all(axis=0)] - level
    sizes = np.abs(excess).sum(axis=1)
    # It may have settled there, to within single precision.
    if sizes[-1] <= 1e-6 * np.abs(before[-1][np.isfinite(before[-1])]).sum():
        return "true"
    if _level(before[-1]) is not None and level != 0:
        return "true"
    one_sided = (excess.real >= 0).all() or (excess.real <= 0).all()
    if (excess[-1] == 0).mean() < RESTING_SHARE:
        # One more step like the last takes a field that has just halved to the level.
        fades = sizes[-1] <= 0.55 * sizes[-2] and (one_sided or blank == 1)
        return "true" if fades else "unwritten"
    if sizes[-1] <= JUMP * np.abs(np.diff(excess, axis=0)).sum(axis=1).max():
        return "true"
    return "unclear" if one_sided else "unwritten"
