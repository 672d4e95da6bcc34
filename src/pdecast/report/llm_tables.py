"""Rows of llm.csv, arranged for reading."""

from typing import Any

import numpy as np
import pandas as pd

from pdecast.report.llm_curves import ENTROPIES
from pdecast.report.table import Cell, Table

# Each metric's table: its kind, its title, and the factor on its values.
TABLES = {
    "rmse": ("llm_table", "RMSE × 1000", 1000),
    "percent": ("drift_table", "Change in the total, %", 1),
    "nats_truncated": ("entropy_table", "Entropy, nats", 1),
}


def section_of(sweep: str, protocol: str) -> str:
    return f"llm_{sweep}_{protocol}"


def metric_table(ours: pd.DataFrame, theirs: pd.DataFrame, metric: str) -> Table:
    """For one equation. RMSE has its slope too, and the best of our methods is marked."""
    _, title, factor = TABLES[metric]
    measured = ours[ours["metric"] == metric]
    values = np.sort(measured["x_value"].unique())
    errors = measured[(measured["metric"] == "rmse") & (measured["model"] != "floor")]
    best = errors.groupby("x_value")["value"].min()
    columns, cells = {x: f"{ours['x_name'].iloc[0]} = {x}" for x in values}, []
    for label, line in pd.concat([ours, theirs]).groupby("label", sort=False):
        rows = line[(line["metric"] == metric) & line["x_value"].isin(values)]
        found = {
            columns[r.x_value]: scaled(r, factor, best.get(r.x_value)) for r in rows.itertuples()
        }
        slope = next(line[line["metric"] == "slope"].itertuples(), None)
        if found and slope and metric == "rmse":
            found["slope"] = _signed(slope)
        if found:
            found["starts"] = Cell(str(line["n_ic"].max()))
        cells += [(str(label), column, cell) for column, cell in found.items()]
    return Table.of(title, cells, order=["slope", *columns.values(), "starts"])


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


def scaled(row: Any, factor: float, best: float | None) -> Cell:
    values = factor * row.value, factor * row.ci_low, factor * row.ci_high
    return Cell.of(*values, bold=row.value == best)


def with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    decoded = rows["model"] + ", " + rows["decoder"]
    return rows.assign(label=decoded.where(rows["decoder"] != "", rows["model"]))


def _signed(row: Any) -> Cell:
    return Cell.of(row.value, row.ci_low, row.ci_high, form="{:+.2f}".format)
