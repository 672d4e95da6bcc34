from pathlib import Path

from pdecast.runner.job import running
from pdecast.storage.atomic import write_json
from pdecast.storage.layout import MANIFEST, read_json
from pdecast.trajectories.store import open_entry
from pdecast.trajectories.summary import summarise_dataset

with running(snakemake):
    params, summaries = snakemake.params, {}
    for link, rule, parts in zip(
        snakemake.input.stores, params.splits, params.first_parts, strict=True
    ):
        dataset, manifests = open_entry(link), [link, *(each / MANIFEST for each in parts)]
        code = [{key: read_json(each)[key] for key in ("modules", "code")} for each in manifests]
        summary = summarise_dataset(dataset, rule, params.context)
        summaries[dataset.attrs["name"]] = summary | {"made_by": code}
    write_json(Path(snakemake.output.summary), summaries)
