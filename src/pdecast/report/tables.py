"""Rows of metrics.csv, arranged for reading."""

import math
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Cell:
    value: str
    interval: str
    diverged: str
    best: bool


@dataclass(frozen=True)
class Table:
    """A row per method and a column per horizon."""

    horizons: list[int]
    rows: dict[str, list[Cell]]


def with_labels(metrics: pd.DataFrame) -> pd.DataFrame:
    """Add a `label` that names the method, and the seed where there are several."""
    several = metrics.groupby("model")["seed"].transform("nunique") > 1
    seeded = metrics["model"] + ", seed " + metrics["seed"].astype(str)
    return metrics.assign(label=seeded.where(several, metrics["model"]))


def error_table(metrics: pd.DataFrame, metric: str) -> Table:
    """`metrics` holds one experiment's labelled rows for one data set."""
    errors = metrics[metrics["metric"] == metric]
    best = errors.groupby("horizon")["value"].min()
    diverged = metrics[metrics["metric"] == "diverged"].set_index(["label", "horizon"])["value"]
    rows: dict[str, list[Cell]] = {}
    for row in errors.sort_values("horizon", kind="stable").itertuples():
        share = diverged[row.label, row.horizon]
        cell = Cell(
            value=_number(row.value),
            interval=""
            if math.isnan(row.ci_low)
            else f"{_number(row.ci_low)} – {_number(row.ci_high)}",
            diverged=f"{100 * share:.3g}% diverged" if share else "",
            best=row.value == best[row.horizon],
        )
        rows.setdefault(row.label, []).append(cell)
    return Table(list(best.index), rows)


def _number(value: float) -> str:
    return f"{value:#.3g}"
