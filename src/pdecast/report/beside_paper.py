"""An experiment's methods beside the IC-NPDE paper's best figures, and how the two differ."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pdecast.report.gallery import Gallery
from pdecast.report.results import Results
from pdecast.report.size import source_of
from pdecast.report.table import Cell, Table, grid_text
from pdecast.report.tables import best_published, cell_of, seconds_table

PAPER = "the paper's best"
LAST_ROW = "The last row is the lowest figure of any model in any of the IC-NPDE paper's tables."


def beside_paper(results: Results, gallery: Gallery, metrics: pd.DataFrame) -> dict[str, Any]:
    """`metrics` holds one experiment's labelled rows. Empty if the paper has none of its sets."""
    best = best_published()
    if not metrics["dataset"].isin(best["dataset"]).any():
        return {}
    name = metrics["experiment"].iloc[0]
    errors = metrics[metrics["metric"] == "nrmse"]
    tables = [
        gallery.table(table, name, "paper", f"t+{lead}", notes=[LAST_ROW] * (PAPER in table.rows))
        for lead, rows in sorted(metrics.groupby("horizon"), reverse=True)
        if (table := _errors(rows, best[best["horizon"] == lead])).rows
    ]
    scoring = results.study["evaluation"] | results.study["experiments"][name]["evaluation"]
    return {
        "tables": [*tables, gallery.table(seconds_table(errors, results.costs), name, "seconds")],
        "windows": scoring["windows"],
        "datasets": list(_datasets(results, errors)),
    }


def _errors(metrics: pd.DataFrame, theirs: pd.DataFrame) -> Table:
    """All rows are of one horizon."""
    errors = metrics[metrics["metric"] == "nrmse"]
    diverged = metrics[metrics["metric"] == "diverged"].set_index(["label", "dataset"])["value"]
    theirs = theirs[theirs["dataset"].isin(errors["dataset"])]
    figures = theirs.assign(value=pd.to_numeric(theirs["nrmse"]))
    lowest = pd.concat([errors, figures]).groupby("dataset")["value"].min()
    cells = [
        (
            r.label,
            r.dataset,
            cell_of(r, bold=r.value == lowest[r.dataset], diverged=diverged[r.label, r.dataset]),
        )
        for r in errors.itertuples()
    ]
    cells += [
        (PAPER, r.dataset, Cell(r.nrmse, bold=r.value == lowest[r.dataset]))
        for r in figures.itertuples()
    ]
    return Table.of(f"NRMSE at t+{errors['horizon'].iloc[0]}", cells)


def _datasets(results: Results, errors: pd.DataFrame) -> Iterator[str]:
    for name, count in errors.groupby("dataset", sort=False)["n"].max().items():
        recipe = results.study["datasets"][name]
        solved = recipe.get("solver_grid")
        where = f" on {grid_text(solved)}" if solved else ""
        yield f"{name}: {count}, {source_of(recipe)}{where}"
