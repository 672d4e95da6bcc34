from pathlib import Path

from pdecast.api.preprocess.own_files import OwnFiles
from pdecast.runner.job import running
from pdecast.sources.readers.choices import Choices
from pdecast.trajectories.store import STORE, fill_entry


def read(folder: Path) -> None:
    own = snakemake.params.recipe
    periodic = {True: "all", False: "none"}.get(own.periodic, own.periodic)
    choices = Choices.parse(
        own.fields, own.time_axis, own.axes, own.dt, own.dx, periodic, shape=own.shape
    )
    files = OwnFiles(
        name=snakemake.params.name, choices=choices, skip=own.skip, every=own.every,
        frames=own.frames, shape=own.grid, join=own.join,
    )  # fmt: skip
    fill_entry(folder, files.streams(snakemake.params.files))


with running(snakemake) as job:
    output = snakemake.output.manifest
    job.cached(snakemake.params.cache, output, read, {Path(output).with_suffix(".zarr"): STORE})
