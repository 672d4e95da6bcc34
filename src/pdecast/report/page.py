"""report.html: one file, with its figures inside it, that needs no network."""

import shlex
from pathlib import Path
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined

from pdecast.progress import shown
from pdecast.report import glossary, speed
from pdecast.report.experiment import ExperimentSection
from pdecast.report.findings import icnpde, llm, own
from pdecast.report.findings.evidence import Claims, scoreboard
from pdecast.report.gallery import Gallery, lossless_url
from pdecast.report.head_to_head import head_to_head
from pdecast.report.llm import llm_section
from pdecast.report.overview import overview
from pdecast.report.results import Results
from pdecast.report.size import size_of
from pdecast.report.standings import standings_of
from pdecast.report.style import STYLE
from pdecast.report.table import in_prose
from pdecast.report.tables import data_table, rate_table, run_table
from pdecast.storage.atomic import atomic

CLAIMS = {"IC-NPDE": icnpde, "Language models": llm, "Beyond the papers": own}


@shown("judging the claims")
def write_report(results: Results) -> Path:
    templates = Environment(
        loader=PackageLoader("pdecast.report"), autoescape=True, undefined=StrictUndefined
    )
    with matplotlib.rc_context(STYLE), Gallery(results.folder) as gallery:
        content = _content(results, gallery)
    templates.globals["anchor"] = gallery.anchor
    templates.filters.update(url=lossless_url, in_prose=in_prose)
    with atomic(results.folder / "report.html") as draft:
        draft.write_text(templates.get_template("page.html.jinja").render(content), "utf-8")
    return results.folder / "report.html"


def _content(results: Results, gallery: Gallery) -> dict[str, Any]:
    study, size, standings = results.study, size_of(results), standings_of(results)
    asked = [f"{key}={value}" for key, value in study["asked_for"].items()]
    claims = {name: each.findings(results) for name, each in CLAIMS.items()}
    versus = head_to_head(results, gallery, standings)
    return {
        "study": study,
        "command": shlex.join(["./run", "study", "--config", *asked]),
        "size": size,
        "unfinished": results.unfinished,
        "hidden": results.hidden,
        "own_models": results.own_models,
        "own_datasets": results.own_datasets,
        "overview": overview(results, gallery, standings),
        "versus": versus,
        "experiments": _experiments(results, gallery, claims, versus["datasets"]),
        "llm": llm_section(results, gallery),
        "speed": [
            gallery.table(speed.main_table(results.speed), "study", "speed"),
            gallery.table(speed.other_table(results.speed), "study", "speed_variants"),
        ],
        "methods": glossary.method_lines(results),
        "settings": glossary.setting_lines(results.entries["variant"].unique()),
        "models": gallery.table(size.models, "study", "size"),
        "data": results.data,
        "datasets": gallery.table(data_table(results.data, study["datasets"]), "study", "data"),
        "runs": gallery.table(run_table(results.runs), "study", "runs"),
        "rates": gallery.table(rate_table(results.searches), "study", "rates"),
        "claims": scoreboard(claims, gallery),
    }


def _experiments(
    results: Results, gallery: Gallery, claims: Claims, datasets: dict[str, Any]
) -> dict[str, Any]:
    """Those with a user's own models or data come first."""

    def is_theirs(name: str) -> bool:
        its = results.study["experiments"][name]
        models, sets = set(results.own_models), set(results.own_datasets)
        return bool(models.intersection(its["models"]) or sets.intersection(its["datasets"]))

    tests = (test for group in claims.values() for finding in group for test in finding.all_tests)
    cited = {source for test in tests for source in test.estimate.sources}
    players = {name: each["player"] for name, each in datasets.items()}
    return {
        name: ExperimentSection(results, gallery, name, cited, players).content()
        for name in sorted(results.study["experiments"], key=is_theirs, reverse=True)
    }
