"""Rows of llm.csv, arranged for reading."""

from typing import Any

import numpy as np
import pandas as pd

from pdecast.report.llm_curves import ENTROPIES
from pdecast.report.table import Cell, Table

MOST_COLUMNS = 6


def error_table(ours: pd.DataFrame, theirs: pd.DataFrame) -> Table:
    """One equation's RMSE in thousandths, with its slope. The best of our methods is marked."""
    errors = ours[ours["metric"] == "rmse"]
    values = np.sort(errors["x_value"].unique())
    shown = values[np.unique(np.linspace(0, len(values) - 1, MOST_COLUMNS).round().astype(int))]
    best = errors[errors["model"] != "floor"].groupby("x_value")["value"].min()
    rows = {}
    for label, line in pd.concat([ours, theirs]).groupby("label", sort=False):
        by_x = {row.x_value: row for row in line[line["metric"] == "rmse"].itertuples()}
        if not by_x:
            continue
        cells = [thousandths(by_x[x], best[x]) if x in by_x else Cell() for x in shown]
        slope = next(line[line["metric"] == "slope"].itertuples(), None)
        rows[label] = [*cells, _signed(slope) if slope else Cell(), Cell(str(line["n_ic"].max()))]
    x_name = errors["x_name"].iloc[0]
    return Table("RMSE × 1000", [*(f"{x_name} = {x}" for x in shown), "slope", "starts"], rows)


def stage_table(ours: pd.DataFrame) -> Table:
    """Whether each kind of entropy peaks in the exploratory stage."""
    cells = []
    judged = ours[ours["metric"].str.startswith(("stages_", "rise_"))]
    for label, line in judged.groupby("label", sort=False):
        by_metric = {row.metric: row for row in line.itertuples()}
        for metric, title in ENTROPIES.items():
            stages, rise = (by_metric[metric.replace("nats", each)] for each in ("stages", "rise"))
            peaks = "no" if not stages.value else "yes" if rise.ci_low > 0 else "within noise"
            row = f"{label}: {title}"
            cells += [(row, "peaks", Cell(peaks)), (row, "rise in nats", _signed(rise))]
    return Table.of("Three stages?", cells)


def thousandths(row: Any, best: float) -> Cell:
    values = 1000 * row.value, 1000 * row.ci_low, 1000 * row.ci_high
    return Cell.of(*values, bold=row.value == best)


def with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    decoded = rows["model"] + ", " + rows["decoder"]
    return rows.assign(label=decoded.where(rows["decoder"] != "", rows["model"]))


def _signed(row: Any) -> Cell:
    return Cell.of(row.value, row.ci_low, row.ci_high, form="{:+.2f}".format)
