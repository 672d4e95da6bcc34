"""Even frames from a context that lacks some, or whose time step drifts far.

Interpolation is accepted only where it is shown to work: each stored frame beside a new one is
left out in turn, and has to come back from the others.
"""

import numpy as np
import xarray as xr

from pdecast.api.preprocess.clock import (
    MAX_UNEVENNESS,
    SPLINE_DEGREE,
    Clock,
    Times,
    clock_with,
    resample,
    too_uneven,
)
from pdecast.api.preprocess.layout import Packed

# Of a field's change from one frame to the next.
MAX_ERROR = 0.01
# In intervals. The middle of a longer gap is harder to fill than a frame beside it.
MAX_GAP = 4
FEWEST_FRAMES = 6


def interpolated(frames: Packed, time: xr.DataArray) -> tuple[Packed, Clock, str]:
    """The frames at the usual step, up to the last one; their clock; and a note."""
    times = time.values.astype(float)
    steps = np.diff(times)
    usual = np.abs(steps / np.quantile(steps, 0.5, method="lower") - 1) <= MAX_UNEVENNESS
    clock = clock_with(time, float(steps[usual].mean()))
    if len(times) < FEWEST_FRAMES:
        raise too_uneven(times, "there are too few to interpolate")
    if steps.max() > (MAX_GAP + MAX_UNEVENNESS) * clock.interval:
        raise too_uneven(times, "that is too far to interpolate")
    wanted = clock.at(np.arange(-round((times[-1] - times[0]) / clock.interval), 1))
    wanted = wanted[wanted >= times[0] - clock.tolerance]
    even = resample(frames, times, wanted)

    new = wanted[np.abs(wanted[:, None] - times).min(axis=1) > clock.tolerance]
    after = np.searchsorted(times, new)
    beside = np.unique(np.clip([after - 1, after], 1, len(times) - 2))
    change = _size(np.diff(even, axis=0))
    errors = [_error_without(frames, times, index)[change > 0] for index in beside]
    error = float(np.max(errors / change[change > 0], initial=0)) if errors else 0.0
    if error > MAX_ERROR:
        raise too_uneven(times, f"interpolation errs by {error:.0%} of a frame's change")
    note = (
        f"the frames are uneven in time, and are interpolated to {len(even)} even ones; "
        f"a frame that is left out comes back to within {error:.1g} of a frame's change"
    )
    return even, clock, note


def _error_without(frames: Packed, times: Times, index: int) -> np.ndarray:
    near = np.arange(max(index - SPLINE_DEGREE, 0), min(index + SPLINE_DEGREE + 1, len(times)))
    others = near[near != index]
    return _size(resample(frames[others], times[others], times[[index]]) - frames[index])


def _size(frames: Packed) -> np.ndarray:
    """For each field, the root mean square over frames of its norm."""
    cells = frames.reshape(*frames.shape[:2], -1)
    return np.sqrt(np.nansum(cells**2, axis=2).mean(axis=0))
