"""Timing the variants of a benchmark in turn, and measuring the memory that each takes."""

import ctypes
import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import torch
from torch import Tensor

from pdecast.errors import PdecastError


class DisagreementError(PdecastError):
    """A variant does not compute what its baseline does, so its time would mean nothing."""


@dataclass(frozen=True)
class Seconds:
    """What a variant returns if the time to report is not simply how long it ran."""

    value: float
    peak_mb: float | None = None
    """Of another process, if the work was done there."""


@dataclass(frozen=True)
class TimedCase:
    """One benchmark at one size. `check` warms the variants up, and raises if they differ."""

    benchmark: str
    size: str
    variants: dict[str, Callable[[], object]]
    check: Callable[[], object]
    most_rounds: float = math.inf
    yardsticks: dict[str, Callable[[], Seconds]] = field(default_factory=dict)
    """Times to hold the variants against. They have no memory or speed-up."""
    errors: dict[str, float] = field(default_factory=dict)
    """Each variant's NRMSE, if it has one. The check or the variant may fill this in."""
    releases: dict[str, Callable[[], None]] = field(default_factory=dict)
    """For a variant that keeps memory between runs, what frees it, so that its peak counts it."""


@dataclass(frozen=True)
class Timing:
    variant: str
    seconds: float
    peak_mb: float = math.nan
    speedup: float = math.nan
    nrmse: float = math.nan


def time_case(case: TimedCase, rounds: int, device: torch.device) -> list[Timing]:
    case.check()
    runs = case.variants | case.yardsticks
    times: dict[str, list[float]] = {name: [] for name in runs}
    peaks = {}
    for number in range(int(min(rounds, case.most_rounds))):
        for name, run in runs.items():
            release = case.releases.get(name) if number == 0 else None
            if release:
                release()
            watch = _watch_memory(device) if number == 0 else None
            if release:
                run()
            taken = _timed(run, device)
            times[name].append(taken.value)
            if watch:
                peaks[name] = taken.peak_mb or watch() / 1e6
    seconds = {name: median(each) for name, each in times.items()}
    baseline = seconds.get("baseline", math.nan)
    return [
        Timing(name, taken, peaks[name], baseline / taken, case.errors.get(name, math.nan))
        if name in case.variants
        else Timing(name, taken)
        for name, taken in seconds.items()
    ]


def seconds_of(run: Callable[[], object], device: torch.device) -> float:
    return _timed(run, device).value


def _timed(run: Callable[[], object], device: torch.device) -> Seconds:
    finish(device)
    began = time.perf_counter()
    result = run()
    finish(device)
    return result if isinstance(result, Seconds) else Seconds(time.perf_counter() - began)


def finish(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def require_close(
    what: str, found: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float
) -> None:
    for ours, theirs in zip(found, expected, strict=True):
        error = ((ours.double() - theirs).norm() / theirs.double().norm()).item()
        if not error <= tolerance:
            raise DisagreementError(
                f"{what} is {error:.1e} away from its reference, and may be {tolerance:.0e}"
            )


def _watch_memory(device: torch.device) -> Callable[[], float]:
    """Returns a function that gives the most bytes held since now, above what is held now."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held = torch.cuda.memory_allocated(device)
        return lambda: torch.cuda.max_memory_allocated(device) - held
    try:
        # Memory that an earlier variant freed would otherwise be reused unseen.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # Linux's way to reset the peak.
        held = _resident_peak()
    except (OSError, AttributeError, TypeError):
        return lambda: math.nan
    return lambda: max(_resident_peak() - held, 0)


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
