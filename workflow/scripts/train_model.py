from pathlib import Path

from pdecast.runner.job import running
from pdecast.storage.layout import entry_at, read_json
from pdecast.training.study_runs import train_with_bar, training_run


def train(folder: Path) -> dict:
    given, params, machine = snakemake.input, snakemake.params, job.machine
    rate = {"learning_rate": read_json(given.search[0])["learning_rate"]} if given.search else {}
    run = training_run(
        given.stores, params.splits, params.context,
        params.forecaster, params.model, params.training | rate, params.seed,
        pretrained=entry_at(given.pretrained[0]) if given.pretrained else None,
    )  # fmt: skip
    pause = machine.checkpoint_seconds
    return train_with_bar("Training", job.terminal, machine.device, pause, folder, run)


with running(snakemake) as job:
    output = snakemake.output.manifest
    links = {Path(output).with_name(name): name for name in ("weights.safetensors", "curve.csv")}
    job.cached_on_ranks(snakemake.params.cache, output, train, links)
