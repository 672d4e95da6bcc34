import json
from pathlib import Path

from pdecast.experiments.llm.journal import GAP
from pdecast.experiments.llm.summary import tabulate
from pdecast.runner.job import running

with running(snakemake) as job:
    labels = map(vars, snakemake.params.labels)
    table, notes = tabulate(dict(zip(snakemake.input.shards, labels, strict=True)))
    table.to_csv(snakemake.output.table, index=False, float_format="%.6g")
    Path(snakemake.output.notes).write_text(json.dumps(notes))
    for gap in dict.fromkeys(note[GAP] for note in notes if GAP in note):
        print(f"pdecast: {gap}. The study goes on without it.", file=job.terminal, flush=True)
