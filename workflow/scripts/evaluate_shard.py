from functools import partial

from pdecast.evaluation.trials import run_shard
from pdecast.runner.job import running

with running(snakemake) as job:
    arguments = dict(snakemake.input.items()) | dict(snakemake.params.items())
    entry = arguments.pop("cache")
    evaluate = partial(run_shard, device=job.machine.device, **arguments)
    job.cached(entry, snakemake.output.manifest, evaluate)
