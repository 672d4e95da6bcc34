"""Random windows from our Zarr store against HDF5, and how long training waits for them."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

import h5py
import numpy as np
import torch

from pdecast.experiments.speed.icnpde import CONTEXT, Sizes
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import DisagreementError, Seconds, TimedCase, finish
from pdecast.forecasters.trainable import Batch, Window
from pdecast.training.batches import BATCHES_AHEAD, Sampler
from pdecast.training.windows import Numbers, Windows
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.grid import Axis, Grid
from pdecast.trajectories.store import open_store, write_streams
from pdecast.trajectories.streams import streams_of

type Read = Callable[[Numbers], Window]

TRAJECTORIES, FRAMES = 8, 100
WINDOWS_PER_BATCH = 8


def loader(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    sizes = Sizes.of(settings, device)
    # Not under /tmp, which is often in memory, where nothing can be evicted.
    with tempfile.TemporaryDirectory(dir=".", prefix=".loader-") as scratch:
        folder = Path(scratch)
        fields = _write_both(folder, settings)
        windows = Windows(open_store(folder / "set.zarr"), CONTEXT, device, may_hold=False)
        sampler = Sampler([windows], WINDOWS_PER_BATCH, seed=0)
        batches = [sampler.windows_of(number)[1] for number in range(settings.loader_batches)]
        with h5py.File(folder / "set.h5") as file:
            from_hdf5 = partial(_read_hdf5, windows, [file[name] for name in fields])
            reads: dict[str, Read] = {"baseline": from_hdf5, "ours": windows.read}
            check = partial(_require_same, reads, batches)
            window = "x".join(map(str, (CONTEXT + 1, settings.fields, *sizes.grid)))
            size = f"window={window};windows={WINDOWS_PER_BATCH * len(batches)}"
            evictions = {"warm": None} | (
                {"evicted": folder} if hasattr(os, "posix_fadvise") else {}
            )
            for cache, evicted in evictions.items():
                timed = {
                    name: partial(_time, read, batches, evicted) for name, read in reads.items()
                }
                yield TimedCase("loader", f"{size};cache={cache}", dict(timed), check)
            yield _waiting(sizes, windows, from_hdf5, check)


def _waiting(
    sizes: Sizes, windows: Windows, from_hdf5: Read, check: Callable[[], None]
) -> TimedCase:
    """Seconds per step spent waiting for a batch: read from HDF5 when it is due, or read ahead."""
    model, sampler = sizes.model(), Sampler([windows], sizes.batch, seed=0)
    steps: list[float] = []

    def wait_for(batches: Iterator[Batch], timed: int) -> Seconds:
        waits = []
        steps.clear()
        # The first step is not timed: nothing can have been read ahead of it.
        for _ in range(1 + timed):
            began = time.perf_counter()
            batch = next(batches)
            waits.append(time.perf_counter() - began)
            model.zero_grad()
            model.loss(batch).backward()
            finish(sizes.device)
            steps.append(time.perf_counter() - began)
        return Seconds(float(np.mean(waits[1:])))

    def baseline() -> Seconds:
        return wait_for(
            (windows.batch(from_hdf5(sampler.windows_of(n)[1])) for n in count()), timed=2
        )

    def ours() -> Seconds:
        with closing(sampler.batches(0)) as batches:
            # More steps than are read ahead, so that a slow reader cannot hide behind its start.
            return wait_for(batches, timed=BATCHES_AHEAD + 2)

    step = {"whole_step": lambda: Seconds(float(np.mean(steps[1:])))}
    variants = {"baseline": baseline, "ours": ours}
    return TimedCase(
        "loader_wait", str(sizes), dict(variants), check, most_rounds=1, yardsticks=step
    )


def _write_both(folder: Path, settings: SpeedSettings) -> tuple[str, ...]:
    """Noise, whose digits compress about as little as a simulation's. Returns the fields."""
    fields = tuple(f"u{number}" for number in range(settings.fields))
    axes = tuple(Axis(name, np.arange(settings.side, dtype=float), "periodic") for name in "xy")
    shape = TRAJECTORIES, FRAMES, settings.fields, settings.side, settings.side
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    dataset = make_trajectories(values, Grid(axes, 1.0, fields, "benchmark"))
    write_streams(folder / "set.zarr", streams_of(dataset))
    with h5py.File(folder / "set.h5", "w") as file:
        for name in fields:
            file[name] = dataset[name].values  # Contiguous and uncompressed, as PDEBench's are.
    return fields


def _read_hdf5(like: Windows, fields: Sequence[h5py.Dataset], numbers: Numbers) -> Window:
    """Into the same kind of memory as ours."""
    windows = like.empty(len(numbers), CONTEXT + 1)
    for window, number in zip(windows.numpy(), numbers, strict=True):
        trajectory, first = divmod(number, FRAMES - CONTEXT)
        for place, field in enumerate(fields):
            window[:, place] = field[trajectory, first : first + CONTEXT + 1]
    return windows


def _require_same(reads: dict[str, Read], batches: Sequence[Numbers]) -> None:
    if not all(torch.equal(reads["ours"](each), reads["baseline"](each)) for each in batches):
        raise DisagreementError("the windows from Zarr are not those from HDF5")


def _time(read: Read, batches: Sequence[Numbers], evicted: Path | None) -> Seconds:
    """The files in `evicted` are dropped from the page cache before each batch."""
    seconds = 0.0
    for numbers in batches:
        for path in filter(Path.is_file, evicted.rglob("*") if evicted else ()):
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        began = time.perf_counter()
        read(numbers)
        seconds += time.perf_counter() - began
    return Seconds(seconds)
