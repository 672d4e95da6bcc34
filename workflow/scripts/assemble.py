from itertools import chain
from pathlib import Path

import xarray as xr

from pdecast.runner.job import running
from pdecast.trajectories.splits import with_published_split
from pdecast.trajectories.store import STORE, fill_entry, open_entry
from pdecast.trajectories.streams import streams_of
from pdecast.trajectories.subsample import subsample


def coarsen(stretch: xr.Dataset) -> xr.Dataset:
    params = snakemake.params
    return subsample(stretch, params.shape, params.sampling).assign_attrs(name=params.name)


def join(folder: Path) -> None:
    params = snakemake.params
    parts = [open_entry(each).isel(time=slice(params.frames)) for each in snakemake.input.parts]
    if params.downloaded:
        parts = with_published_split(parts, params.name)
    fill_entry(folder, chain.from_iterable(streams_of(p, coarsen, p.attrs["name"]) for p in parts))


with running(snakemake) as job:
    output = snakemake.output.manifest
    job.cached(snakemake.params.cache, output, join, {Path(output).with_suffix(".zarr"): STORE})
