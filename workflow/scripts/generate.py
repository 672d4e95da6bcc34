from pathlib import Path

from pdecast.runner.job import running
from pdecast.sources.apebench import generate
from pdecast.trajectories.store import STORE, fill_entry
from pdecast.trajectories.streams import streams_of


def make(folder: Path) -> None:
    params = snakemake.params
    dataset = generate(params.name, params.trajectories, params.frames, params.seed)
    fill_entry(folder, streams_of(dataset))


with running(snakemake) as job:
    output = snakemake.output.manifest
    job.cached(snakemake.params.cache, output, make, {Path(output).with_suffix(".zarr"): STORE})
