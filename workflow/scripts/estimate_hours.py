from pathlib import Path

from pdecast.runner.job import running
from pdecast.storage.layout import read_json
from pdecast.study.preflight import announcement

with running(snakemake) as job:
    text = announcement(read_json(snakemake.input.checked), snakemake.params.hours)
    Path(snakemake.output.text).write_text(text, "utf-8")
    print(text, end="", file=job.terminal, flush=True)
