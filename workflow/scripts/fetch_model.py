from pathlib import Path

from pdecast.experiments.llm.journal import noting_a_gap
from pdecast.forecasters.llm.hub import fetch_model
from pdecast.runner.job import running
from pdecast.storage.atomic import write_json

with running(snakemake), noting_a_gap(snakemake.output.note):
    folder, size = fetch_model(snakemake.params.model)
    write_json(Path(snakemake.output.note), {"folder": str(folder), "megabytes": size // 10**6})
