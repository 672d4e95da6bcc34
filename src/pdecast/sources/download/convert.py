"""From PDEBench's files to trajectories on a study's grid, which must agree with each other."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.download.catalogue import File
from pdecast.sources.download.fetch import incoming_path, raw_file
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import open_trajectories
from pdecast.sources.readers.static import without_static
from pdecast.trajectories.contract import LEADING_DIMS, space_dims
from pdecast.trajectories.store import STORE, difference, fill_entry, open_store
from pdecast.trajectories.streams import Stream, streams_of
from pdecast.trajectories.subsample import subsample

# Downloads are too dear to repeat for every edit. Raise this when a converted file would differ.
RECIPE_VERSION = 1


def file_streams(path: Path, shape: tuple[int, ...], trajectories: int | None) -> Iterator[Stream]:
    """A file's first `trajectories`, as block means over x, then y."""
    dataset = without_static(open_trajectories(path, Choices())).isel(
        trajectory=slice(trajectories)
    )
    space = sorted(space_dims(dataset))

    def convert(stretch: xr.Dataset) -> xr.Dataset:
        if not all(np.isfinite(field).all() for field in stretch.data_vars.values()):
            raise PdecastError(f"{path.name} is not all finite; leave it out with `exclude`")
        coarse = subsample(stretch.transpose(*LEADING_DIMS, *space), shape, "cell_means")
        return coarse.drop_attrs(deep=False).assign_attrs(name=path.name)

    return streams_of(dataset, convert, path.name)


class Agreement:
    """Compares the stores of a data set's files, each once, as other jobs convert them."""

    def __init__(self, name: str, entries: Mapping[str, Path], frames: int | None) -> None:
        self.name, self.frames = name, frames
        self.unseen = {file: folder / STORE for file, folder in entries.items()}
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


def download(
    folder: Path,
    file: File,
    shape: tuple[int, ...],
    trajectories: int | None,
    others: Agreement,
    *,
    stand_in: bool,
    raw_dir: Path,
    own: Path | None,
    keep: bool,
) -> None:
    """Fetch, convert and remove in one job, so that running jobs bound the raw files on disk.

    A file that disagrees with the `others` keeps its store. That stops their jobs before they
    fetch, and spares a second transfer if the cure is to leave out another file.
    """
    others.check()
    if (folder / STORE).exists() and not incoming_path(file, raw_dir).exists():
        return
    offer: AbstractContextManager[File] = nullcontext(file)
    if stand_in:
        from pdecast.sources.download.stand_in import serve_stand_in

        offer = serve_stand_in(file, trajectories or 10, cells=2 * shape[0])
    with offer as listed, raw_file(listed, raw_dir, folder=own, keep=keep) as path:
        fill_entry(folder, file_streams(path, shape, trajectories))
    others.check()
