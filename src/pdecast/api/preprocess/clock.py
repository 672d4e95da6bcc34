"""Evenly spaced times for a context whose own are only nearly so, and the times that follow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from pdecast.errors import PdecastError

type Times = Float[np.ndarray, " time"]
type Sampled = Float[np.ndarray, "time ..."]

# A solver that saves at its nearest step stays within this share of the mean interval, even at
# three steps a frame. A missing frame does not.
MAX_UNEVENNESS = 0.4
SPLINE_DEGREE = 7


@dataclass(frozen=True)
class Clock:
    interval: float
    at: Callable[[Int[np.ndarray, " time"]], Times]
    """The time at each lead. The context's last frame is at lead zero."""
    tolerance: float
    """Times that are this close are the same."""
    months: int = 0
    """The interval in calendar months, if that is how frames are spaced."""


def find_clock(time: xr.DataArray) -> Clock:
    """The clock of a context, given its times as they are stored."""
    times = time.values.astype(float)
    if not is_nearly_even(times):
        raise too_uneven(times)
    return clock_with(time, _mean_interval(times))


def is_nearly_even(times: Times) -> bool:
    return even_run(times, _mean_interval(times)) == len(times)


def _mean_interval(times: Times) -> float:
    return float(times[-1] - times[0]) / (len(times) - 1)


def too_uneven(times: Times, reason: str = "") -> PdecastError:
    steps = np.diff(times)
    worst = np.abs(steps - np.median(steps)).argmax()
    return PdecastError(
        f"the frames are too uneven in time: the step after t = {times[worst]:g} is "
        f"{steps[worst]:g} and the usual one {np.median(steps):g}{reason and f', and {reason}'}; "
        "choose others with --frames"
    )


def clock_with(time: xr.DataArray, interval: float) -> Clock:
    times = time.values.astype(float)
    # Times that were rounded to float32, or printed, are even in truth. Interpolating to mend
    # them would add errors.
    rounding = np.finfo(np.float32).eps * np.abs(times).max()
    was_single = time.dtype.kind == "f" and (times == times.astype(np.float32)).all()
    tolerance = max(1e-5 * interval, min(4 * rounding, interval / 20) if was_single else 0)
    steady = Clock(interval, lambda leads: times[-1] + interval * leads, float(tolerance))
    return _monthly(times, time.attrs, steady) or steady


def even_run(times: Times, interval: float) -> int:
    """How many of `times`, from the first on, are near enough `interval` apart."""
    even = np.abs(np.diff(times) / interval - 1) <= MAX_UNEVENNESS
    return 1 + int(np.logical_and.accumulate(even).sum())


def evened(frames: Sampled, times: Times, clock: Clock) -> tuple[Sampled, Clock]:
    """A context's frames at the clock's times. They are the same array if they were so already."""
    wanted = clock.at(np.arange(1 - len(times), 1))
    offset = float(np.abs(times - wanted).max())
    if offset <= clock.tolerance:
        return frames, clock
    interpolated = resample(frames, times, wanted)
    # Times that were saved to a few decimals look uneven too. Interpolating then adds the jitter
    # that it should remove.
    order = min(6, len(times) - 1)
    before, after = (
        np.nansum(np.diff(each, order, axis=0) ** 2) for each in (frames, interpolated)
    )
    if 4 * before < after:
        return frames, replace(clock, tolerance=2 * offset)
    return interpolated, clock


def resample(frames: Sampled, times: Times, wanted: Times) -> Sampled:
    from scipy.interpolate import make_interp_spline

    degree = min(SPLINE_DEGREE, len(times) - 1)
    weights = make_interp_spline(times - times[0], np.eye(len(times)), degree)(wanted - times[0])
    # Interpolating only the change keeps a constant field exactly constant.
    return frames[-1] + np.tensordot(weights, frames - frames[-1], axes=1)


def as_dates(times: Times, attrs: dict[Any, Any]) -> np.ndarray | None:
    """The dates that CF's `units` and `calendar` make of times, if they are dates."""
    if " since " not in attrs.get("units", ""):
        return None
    import cftime

    try:
        return cftime.num2date(times, attrs["units"], attrs.get("calendar", "standard"))
    except (ValueError, OverflowError):
        # Such as "months since", which has no fixed meaning. They are continued as numbers.
        return None


def _monthly(times: Times, attrs: dict[Any, Any], steady: Clock) -> Clock | None:
    """A clock for frames at the same place in every month, or in every n-th month."""
    dates = as_dates(times, attrs)
    if dates is None or len(dates) < 2:
        return None
    import cftime

    months = np.array([12 * date.year + date.month - 1 for date in dates])
    stride = int(np.diff(months).min())
    if stride < 1 or (np.diff(months) % stride).any():
        return None

    def count(dates: Any) -> Times:
        return np.asarray(cftime.date2num(dates, attrs["units"], dates[0].calendar), float)

    def starts(months: Int[np.ndarray, " time"]) -> Times:
        midnight = dates[0].replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        return count([midnight.replace(year=m // 12, month=m % 12 + 1) for m in months.tolist()])

    def anchors(months: Int[np.ndarray, " time"], share: float) -> Times:
        return (1 - share) * starts(months) + share * starts(months + 1)

    # Frames keep their distance from the start, the middle or the end of their month.
    share = min((0, 0.5, 1), key=lambda share: np.ptp(times - anchors(months, share)))
    offsets = times - anchors(months, share)
    day = float(np.ptp(count([dates[0], dates[0] + timedelta(days=1)])))
    is_steady = np.ptp(np.diff(times)) <= steady.tolerance
    if np.ptp(offsets) > (steady.tolerance if is_steady else 1.5 * day):
        return None
    return Clock(
        steady.interval,
        lambda leads: anchors(months[-1] + stride * leads, share) + offsets[-1],
        tolerance=1.5 * day,
        months=stride,
    )
