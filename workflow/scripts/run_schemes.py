from pathlib import Path

from pdecast.experiments.llm.baselines import classical
from pdecast.experiments.llm.journal import run_sweep
from pdecast.runner.job import running


def solve(folder: Path) -> None:
    params, design = snakemake.params, snakemake.params.design
    run_sweep(folder, design, params.equation, params.protocol, classical, design.starts)


with running(snakemake) as job:
    job.cached(snakemake.params.cache, snakemake.output.manifest, solve)
