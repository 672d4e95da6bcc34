"""report.html: one file, with its figures inside it, that needs no network."""

import shlex
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined

from pdecast.report.experiment import ExperimentSection
from pdecast.report.findings import icnpde, llm, own
from pdecast.report.findings.verdicts import finding_table
from pdecast.report.gallery import Gallery
from pdecast.report.head_to_head import head_to_head
from pdecast.report.llm import llm_section
from pdecast.report.results import Results, is_from_older_code
from pdecast.report.size import size_of, source_of
from pdecast.report.style import STYLE
from pdecast.report.tables import rate_table, run_table, speed_table
from pdecast.storage.atomic import atomic

CLAIMS = {"IC-NPDE": icnpde, "Language models": llm, "Beyond the papers": own}


def write_report(results: Results) -> Path:
    templates = Environment(
        loader=PackageLoader("pdecast.report"), autoescape=True, undefined=StrictUndefined
    )
    with matplotlib.rc_context(STYLE), Gallery(results.folder) as gallery:
        content = _content(results, gallery)
    with atomic(results.folder / "report.html") as draft:
        draft.write_text(templates.get_template("page.html.jinja").render(content), "utf-8")
    return results.folder / "report.html"


def _content(results: Results, gallery: Gallery) -> dict[str, Any]:
    study = results.study
    asked = [f"{key}={value}" for key, value in study["asked_for"].items()]
    findings = {name: claims.findings(results) for name, claims in CLAIMS.items()}
    gallery.table(finding_table(findings.items()), "study", "findings")
    return {
        "study": study,
        "command": shlex.join(["./run", "study", "--config", *asked]),
        "size": size_of(results),
        "unfinished": results.unfinished,
        "hidden": results.hidden,
        "findings": findings,
        "versus": head_to_head(results, gallery),
        "experiments": {
            name: ExperimentSection(results, gallery, name).content()
            for name in study["experiments"]
        },
        "llm": llm_section(results, gallery),
        "speed": gallery.table(speed_table(results.speed), "study", "speed"),
        "data": {
            name: data
            | {"source": source_of(study["datasets"][name])}
            | {"older_code": any(map(is_from_older_code, data["made_by"]))}
            for name, data in results.data.items()
        },
        "runs": gallery.table(run_table(results.runs), "study", "runs"),
        "rates": gallery.table(rate_table(results.searches), "study", "rates"),
    }
