from functools import partial
from pathlib import Path

import pandas as pd

from pdecast.evaluation.trials import join_shards, run_shard
from pdecast.runner.job import running
from pdecast.storage.cache import link_to

with running(snakemake) as job:
    for output, arguments in snakemake.params.inline.items():
        entry = arguments.pop("cache")
        job.cached(entry, output, partial(run_shard, device=job.machine.device, **arguments))

    tables, costs = [], []
    for known, shards in snakemake.params.trials:
        labels = {key: known[key] for key in ("experiment", "dataset", "variant", "split")}
        errors, seconds, sample = join_shards(labels, shards)
        tables.append(errors)
        costs.append(labels | {"seconds_per_rollout": seconds})
        link = Path(snakemake.output.samples, labels["experiment"], f"{labels['dataset']}.nc")
        if not link.exists():
            link_to(sample, link)
    pd.DataFrame(costs).to_csv(snakemake.output.costs, index=False)
    pd.concat(tables).to_csv(snakemake.output.errors, index=False)
