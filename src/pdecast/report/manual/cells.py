"""Reading a study's errors, and writing them as Markdown."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from pdecast.evaluation.intervals import NAMES
from pdecast.experiments.markdown import markdown_table


def rows_of(study: Path, experiment: str, metric: str = "nrmse") -> pd.DataFrame:
    rows = pd.read_csv(study / "metrics.csv", converters=NAMES)
    return rows[(rows["experiment"] == experiment) & (rows["metric"] == metric)]


def means(rows: pd.DataFrame, model: str, variant: str | None = None) -> pd.DataFrame:
    """By data set and horizon, over the seeds. By default it is the model's first variant."""
    own = rows[rows["model"] == model]
    own = own[own["variant"] == (own["variant"].iloc[0] if variant is None else variant)]
    return own.pivot_table("value", "dataset", "horizon", sort=False)


def two_digits(value: float) -> str:
    if math.isnan(value):
        return ""
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}".replace("e-0", "e-")
    return f"{value:.0f}" if abs(value) >= 9.95 or not value else f"{value:#.2g}"


def slashed(values: pd.DataFrame, style: str | None = None) -> pd.Series:
    """Each row as one cell, such as 0.012 / 0.16."""
    texts = values.map(two_digits if style is None else style.format)
    return texts.agg(" / ".join, axis=1)


def limits(rows: pd.DataFrame) -> pd.Series:
    return rows[["ci_low", "ci_high"]].map(two_digits).agg(" to ".join, axis=1)


def code(name: object) -> str:
    return f"`{name}`"


def markdown(title: str, columns: Mapping[str, pd.Series], names: bool = True) -> str:
    """The rows are in the first column's order. With `names`, their labels are set as code."""
    table = pd.concat(columns, axis=1, sort=False).fillna("")
    rows = ((code(label) if names else label, *row) for label, *row in table.itertuples())
    return markdown_table((title, *columns), rows)
