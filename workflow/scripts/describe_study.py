from pathlib import Path

from pdecast.runner.job import running
from pdecast.runner.provenance import provenance
from pdecast.storage.atomic import write_json

with running(snakemake):
    params = snakemake.params
    planned = {"runs": params.runs, "marks": params.stamps}
    write_json(Path(snakemake.output.study), params.study | planned | provenance())
