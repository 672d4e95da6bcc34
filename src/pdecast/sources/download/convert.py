"""From PDEBench's files to trajectories on a study's grid."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import open_trajectories
from pdecast.trajectories.contract import LEADING_DIMS, space_dims
from pdecast.trajectories.splits import in_order
from pdecast.trajectories.streams import Stream, streams_of
from pdecast.trajectories.subsample import subsample

# Downloads are too dear to repeat for every edit. Raise this when a converted file would differ.
RECIPE_VERSION = 1
# Its files hold four trajectories each, so the papers deal out whole files.
SPLIT_BY_FILE = "incompressible_ns"


def file_streams(path: Path, shape: tuple[int, ...], trajectories: int | None) -> Iterator[Stream]:
    """A file's first `trajectories`, as block means over x, then y."""
    dataset = open_trajectories(path, Choices()).isel(trajectory=slice(trajectories))
    space = sorted(space_dims(dataset))

    def convert(stretch: xr.Dataset) -> xr.Dataset:
        if not all(np.isfinite(field).all() for field in stretch.data_vars.values()):
            raise PdecastError(f"{path.name} is not all finite; leave it out with `exclude`")
        coarse = subsample(stretch.transpose(*LEADING_DIMS, *space), shape, "cell_means")
        return coarse.drop_attrs(deep=False).assign_attrs(name=path.name)

    return streams_of(dataset, convert, path.name)


def with_published_split(files: Sequence[xr.Dataset], family: str) -> list[xr.Dataset]:
    """Label each trajectory with its split in the papers. `files` are sorted by name."""
    counts = [file.sizes["trajectory"] for file in files]
    if family == SPLIT_BY_FILE:
        labels = list(map(np.full, counts, in_order(len(files))))
    else:
        labels = list(map(in_order, counts))
    return [
        file.assign_coords(published_split=("trajectory", each))
        for file, each in zip(files, labels, strict=True)
    ]
