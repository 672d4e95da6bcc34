"""Finding out early that a data set's files cannot be joined."""

from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.trajectories.store import difference, open_store


class Agreement:
    """Compares the stores of a data set's files, each once, as other jobs convert them."""

    def __init__(self, name: str, stores: Mapping[str, Path], frames: int | None) -> None:
        self.name, self.frames, self.unseen = name, frames, dict(stores)
        self.first: tuple[str, xr.Dataset] | None = None

    def check(self) -> None:
        for file, store in list(self.unseen.items()):
            if store.exists():
                data = open_store(store).isel(time=slice(self.frames))
                self.first = self.first or (file, data)
                self._compare(file, data, *self.first)
                del self.unseen[file]

    def _compare(self, file: str, data: xr.Dataset, other_file: str, other: xr.Dataset) -> None:
        key, lengths = f"datasets.{self.name}", (data.sizes["time"], other.sizes["time"])
        shared = {"time": slice(min(lengths))}
        if what := difference(data.isel(shared), other.isel(shared)):
            raise PdecastError(
                f"{file} and {other_file} differ in {what}, so no more files of {self.name} are "
                f"fetched; leave one out with {key}.exclude"
            )
        if lengths[0] != lengths[1]:
            raise PdecastError(
                f"{file} has {lengths[0]} frames and {other_file} has {lengths[1]}, so no more "
                f"files of {self.name} are fetched; set {key}.frames to {min(lengths)}, or leave "
                f"one out with {key}.exclude"
            )
