from pathlib import Path

from pdecast.evaluation.embedding import embed
from pdecast.forecasters.weights import load_model, snapshots
from pdecast.runner.job import running
from pdecast.storage.layout import entry_at, read_json
from pdecast.training.device import describe, pick_device
from pdecast.trajectories.splits import split
from pdecast.trajectories.store import open_entry


def map_thetas(folder: Path) -> dict:
    given, params, device = snakemake.input, snakemake.params, pick_device(job.machine.device)
    run = entry_at(given.weights)
    weights = snapshots(run) | {read_json(given.weights)["best_step"]: run}
    stages = ((step, load_model(weights[step], device)[1]) for step in sorted(weights))
    splits = split(open_entry(given.store), params.split, params.context)
    table = embed(stages, splits, params.held_out, params.context, params.embedding)
    table.to_csv(folder / "embedding.csv", index=False)
    return {"device": describe(device)}


with running(snakemake) as job:
    output = snakemake.output.manifest
    links = {Path(output).with_suffix(".csv"): "embedding.csv"}
    job.cached(snakemake.params.cache, output, map_thetas, links)
