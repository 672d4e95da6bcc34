from pathlib import Path

from pdecast.runner.job import running
from pdecast.sources.download.convert import download


def fetch(folder: Path) -> None:
    params, options = snakemake.params, snakemake.params.pdebench
    download(
        folder, params.file, params.shape, params.trajectories, params.others,
        stand_in=params.stand_in, raw_dir=params.raw_dir, own=options.folder, keep=options.keep_raw,
    )  # fmt: skip


with running(snakemake) as job:
    job.cached(snakemake.params.cache, snakemake.output.manifest, fetch)
