"""Trajectories that are read a stretch at a time, so that none has to fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import xarray as xr

# How much of a source is read at once.
STRETCH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Stream:
    frames: int
    read: Callable[[slice], xr.Dataset]
    """Some frames of this one trajectory, under the contract."""
    frame_bytes: int
    """What reading a frame costs, which is more than it returns if it is subsampled."""
    origin: str = "a trajectory"
    """What to call it in an error."""

    def stretches(self, start: int, stop: int) -> Iterator[slice]:
        step = max(1, STRETCH_BYTES // self.frame_bytes)
        return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def streams_of(
    dataset: xr.Dataset,
    convert: Callable[[xr.Dataset], xr.Dataset] = lambda frames: frames,
    origin: str = "a trajectory",
) -> Iterator[Stream]:
    """Each trajectory of a data set, which may be lazy, passed through `convert` as it is read."""

    def read(trajectory: int, frames: slice) -> xr.Dataset:
        return convert(
            dataset.isel(trajectory=slice(trajectory, trajectory + 1), time=frames).compute()
        )

    count, frames = dataset.sizes["trajectory"], dataset.sizes["time"]
    frame_bytes = sum(field.nbytes for field in dataset.data_vars.values()) // (count * frames)
    return (Stream(frames, partial(read, n), frame_bytes, origin) for n in range(count))
