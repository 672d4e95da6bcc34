"""An experiment's methods beside the emulators that APEBench publishes."""

from typing import Any

import pandas as pd

from pdecast.evaluation.geometric_mean import GMEAN
from pdecast.report.gallery import Gallery
from pdecast.report.results import Results
from pdecast.report.table import Cell, Table
from pdecast.report.tables import cell_of, published_emulators, seconds_table
from pdecast.sources.apebench import TEST_SEED

BEST, STEPS = "best published", 100


def beside_apebench(results: Results, gallery: Gallery, metrics: pd.DataFrame) -> dict[str, Any]:
    """`metrics` holds one experiment's labelled rows. Empty if it has no score like APEBench's."""
    theirs = published_emulators()
    metrics = metrics[metrics["dataset"].isin(theirs["dataset"]) & (metrics["horizon"] == STEPS)]
    if (ours := metrics[metrics["metric"] == GMEAN]).empty:
        return {}
    name, theirs = ours["experiment"].iloc[0], theirs[theirs["dataset"].isin(ours["dataset"])]
    emulators = ((r.dataset, r.model, Cell(f"{r.nrmse_gmean:.3f}")) for r in theirs.itertuples())
    counts, recipes = ours.groupby("n")["dataset"].unique(), results.study["datasets"]
    return {
        "tables": [
            gallery.table(_errors(metrics, theirs), name, "apebench"),
            gallery.table(Table.of("Published", emulators), name, "emulators"),
            gallery.table(seconds_table(ours, results.costs), name, "seconds"),
        ],
        "counts": [f"{count} of {', '.join(names)}" for count, names in counts.items()],
        "reseeded": [
            each for each in ours["dataset"].unique() if recipes[each]["seed"] != TEST_SEED
        ],
    }


def _errors(metrics: pd.DataFrame, theirs: pd.DataFrame) -> Table:
    ours = metrics[metrics["metric"] == GMEAN]
    diverged = metrics[metrics["metric"] == "diverged"].set_index(["label", "dataset"])["value"]
    best = theirs.groupby("dataset")[GMEAN].min()
    lowest = ours.groupby("dataset")["value"].min().clip(upper=best)
    cells = [
        (name, BEST, Cell(f"{best[name]:.3f}", bold=best[name] == lowest[name]))
        for name in ours["dataset"].unique()
    ]
    for row in ours.itertuples():
        is_best, share = row.value == lowest[row.dataset], diverged[row.label, row.dataset]
        cells.append((row.dataset, row.label, cell_of(row, bold=is_best, diverged=share)))
    return Table.of(f"Geometric mean over {STEPS} steps", cells)
