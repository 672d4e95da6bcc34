"""report.html: one file, with its figures inside it, that needs no network."""

from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from pdecast.forecasters.methods import BASELINES
from pdecast.report import figures
from pdecast.report.llm import llm_section
from pdecast.report.results import Results
from pdecast.report.style import STYLE, as_data_url
from pdecast.report.tables import error_table, with_labels
from pdecast.storage.atomic import atomic

PICTURED_LEAD = 8


def write_report(folder: Path) -> Path:
    results = Results(folder)
    with matplotlib.rc_context(STYLE):
        experiments = {
            name: _experiment(results, with_labels(rows))
            for name, rows in results.metrics.groupby("experiment", sort=False)
        }
        llm = llm_section(results)
    templates = Environment(
        loader=PackageLoader("pdecast.report", "."), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("page.html.jinja").render(
        study=results.study,
        older_data=list(filter(results.data_is_from_older_code, results.study["datasets"])),
        experiments=experiments,
        llm=llm,
    )
    with atomic(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return folder / "report.html"


def _experiment(results: Results, metrics: pd.DataFrame) -> dict[str, Any]:
    trained = metrics.dropna(subset="seed").drop_duplicates("run")
    return {
        "growth": as_data_url(figures.error_growth(metrics)),
        "datasets": {
            name: _dataset(results, name, rows)
            for name, rows in metrics.groupby("dataset", sort=False)
        },
        "runs": {
            row.run: results.run_manifest(row.run)
            | {"curves": as_data_url(figures.learning_curves(results.curve(row.run), row.model))}
            for row in trained.itertuples()
        },
    }


def _dataset(results: Results, name: str, metrics: pd.DataFrame) -> dict[str, Any]:
    runs = metrics.drop_duplicates("model")
    # Pictures of the trivial methods teach nothing, unless there is no other.
    shown = runs[~runs["model"].isin(BASELINES)] if len(runs) > len(BASELINES) else runs
    samples = {row.label: results.sample(row.run, name) for row in shown.itertuples()}
    lead = min(PICTURED_LEAD, metrics["horizon"].max())
    return {
        "trajectories": metrics["n"].iloc[0],
        "tables": {metric.upper(): error_table(metrics, metric) for metric in ("nrmse", "vrmse")},
        "pictures": as_data_url(figures.rollout_pictures(samples, lead)),
        "lead": lead,
    }
