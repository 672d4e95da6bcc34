from pathlib import Path

from pdecast.report.page import write_report
from pdecast.report.results import Results
from pdecast.runner.job import running

with running(snakemake):
    write_report(Results(Path(snakemake.input.study).parent))
