from functools import partial
from pathlib import Path

from pdecast.runner.job import running
from pdecast.training.study_runs import best_rate, train_with_bar, training_run


def tune(folder: Path) -> dict:
    params, machine = snakemake.params, job.machine
    run = training_run(
        snakemake.input.stores, params.splits, params.context,
        params.forecaster, params.model, params.training, params.seed,
    )  # fmt: skip
    train = partial(
        train_with_bar, "Tuning", job.terminal, machine.device, machine.checkpoint_seconds
    )
    return best_rate(folder, run, params.rates, train)


with running(snakemake) as job:
    job.cached_on_ranks(snakemake.params.cache, snakemake.output.manifest, tune)
