"""report.html: one file, with its figures inside it, that needs no network."""

from pathlib import Path

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined

from pdecast.report.experiment import experiment_section
from pdecast.report.llm import llm_section
from pdecast.report.results import Results
from pdecast.report.style import STYLE
from pdecast.report.tables import rate_table, speed_table
from pdecast.storage.atomic import atomic


def write_report(folder: Path) -> Path:
    results = Results(folder)
    with matplotlib.rc_context(STYLE):
        experiments = {n: experiment_section(results, n) for n in results.study["experiments"]}
        llm = llm_section(results)
    templates = Environment(
        loader=PackageLoader("pdecast.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html.jinja").render(
        study=results.study,
        older_data=list(filter(results.data_is_from_older_code, results.study["datasets"])),
        experiments=experiments,
        runs={run: results.run_manifest(run) for run in results.study["runs"]},
        rates=results.searches and rate_table(results.searches),
        llm=llm,
        speed=results.speed is not None and speed_table(results.speed),
    )
    with atomic(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return folder / "report.html"
