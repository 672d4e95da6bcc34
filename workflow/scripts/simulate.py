from pathlib import Path

from pdecast.runner.job import running
from pdecast.sources.simulate.base import simulate
from pdecast.trajectories.store import fill_entry


def solve(folder: Path) -> None:
    params = snakemake.params
    grid = params.physics.grid(params.shape, params.interval)
    indices = range(*params.span)
    fill_entry(folder, simulate(params.physics, indices, params.seed, grid, params.frames))


with running(snakemake) as job:
    job.cached(snakemake.params.cache, snakemake.output.manifest, solve)
