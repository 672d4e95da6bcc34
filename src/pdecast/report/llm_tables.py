"""Rows of llm.csv, arranged for reading."""

import math
from typing import Any

import numpy as np
import pandas as pd

from pdecast.report.llm_curves import ENTROPIES
from pdecast.report.tables import Cell, Table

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
        cells = [_error(by_x[x], best[x]) if x in by_x else Cell() for x in shown]
        slope = next(line[line["metric"] == "slope"].itertuples(), None)
        fitted = Cell(f"{slope.value:.2f}", _limits(slope, "{:.2f}")) if slope else Cell()
        rows[label] = [*cells, fitted, Cell(str(line["n_ic"].max()))]
    x_name = errors["x_name"].iloc[0]
    return Table("RMSE × 1000", [*(f"{x_name} = {x}" for x in shown), "slope", "starts"], rows)


def stage_table(ours: pd.DataFrame) -> Table:
    """Whether each kind of entropy peaks in the exploratory stage."""
    rows = {}
    judged = ours[ours["metric"].str.startswith(("stages_", "rise_"))]
    for label, line in judged.groupby("label", sort=False):
        by_metric = {row.metric: row for row in line.itertuples()}
        kinds = (metric.removeprefix("nats_") for metric in ENTROPIES)
        rows[label] = [_stages(by_metric[f"stages_{k}"], by_metric[f"rise_{k}"]) for k in kinds]
    return Table("Three stages?", list(ENTROPIES.values()), rows)


def _error(row: Any, best: float) -> Cell:
    limits = (_thousandths(row.ci_low), _thousandths(row.ci_high))
    note = "" if math.isnan(row.ci_low) else " – ".join(limits)
    return Cell(_thousandths(row.value), note, bold=row.value == best)


def _stages(stages: Any, rise: Any) -> Cell:
    verdict = "no" if not stages.value else "yes" if rise.ci_low > 0 else "yes, but within noise"
    limits = _limits(rise, "{:+.2f}")
    change = f"{rise.value:+.2f} nats from 2 to {rise.x_value} frames"
    return Cell(verdict, f"{change} ({limits})" if limits else change)


def _limits(row: Any, form: str) -> str:
    return (
        "" if math.isnan(row.ci_low) else " to ".join(map(form.format, (row.ci_low, row.ci_high)))
    )


def _thousandths(value: float) -> str:
    return f"{1000 * value:#.3g}" if value < 0.09995 else f"{1000 * value:.0f}"
