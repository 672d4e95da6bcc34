"""The result files' rows, arranged for reading."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pdecast.experiments.evaluation import SAFEGUARDS

ERRORS = {
    "nrmse": "NRMSE",
    "vrmse": "VRMSE",
    "nrmse_low": "Long waves",
    "nrmse_mid": "Middle waves",
    "nrmse_high": "Short waves",
    "drift": "Drift",
    "by_terms": "Share left to terms",
    "damped": "Share of cells damped",
    "fell_back": "Share that fell back",
}
READOUTS = {"readout_r2": "R²", "neighbour_agreement": "nearest θ agrees"}


@dataclass(frozen=True)
class Cell:
    value: str = ""
    interval: str = ""
    warning: str = ""
    bold: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: dict[str, list[Cell]]

    @classmethod
    def of(cls, title: str, cells: Iterable[tuple[str, str, Cell]]) -> "Table":
        """From (row, column, cell), in the order in which rows and columns first occur."""
        known = {(row, column): cell for row, column, cell in cells}
        columns = list(dict.fromkeys(column for _, column in known))
        rows = {row: [known.get((row, column), Cell()) for column in columns] for row, _ in known}
        return cls(title, columns, rows)


def label_of(model: str, variant: str) -> str:
    return f"{model} ({variant.replace(';', ', ')})" if variant else model


def with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Add a `label` that names the method and variant, and the seed where there are several."""
    labels = pd.Series(list(map(label_of, rows["model"], rows["variant"])), rows.index)
    several = rows.groupby("model")["seed"].transform("nunique") > 1
    return rows.assign(label=labels.mask(several, labels + ", seed " + rows["seed"].astype(str)))


def error_table(metrics: pd.DataFrame, metric: str) -> Table:
    """`metrics` holds one experiment's labelled rows for one data set."""
    errors = metrics[metrics["metric"] == metric]
    best = errors.groupby("horizon")["value"].min()
    diverged = metrics[metrics["metric"] == "diverged"].set_index(["label", "horizon"])["value"]

    is_error = metric not in SAFEGUARDS

    def cell(row: Any) -> Cell:
        share = diverged[row.label, row.horizon]
        warning = f"{100 * share:.3g}% diverged" if share else ""
        return Cell(
            _number(row.value), _interval(row), warning, is_error and row.value == best[row.horizon]
        )

    cells = ((row.label, f"t+{row.horizon}", cell(row)) for row in errors.itertuples())
    return Table.of(ERRORS[metric], cells)


def ratio_table(comparisons: pd.DataFrame, reference: str) -> Table:
    """Each model against the reference, and each of its variants against its first."""
    first = comparisons.groupby("model", sort=False)["variant"].transform("first")
    own = comparisons["model"] == comparisons["against_model"]
    across = ~own & (comparisons["against_model"] == reference)
    rows = comparisons[across | (own & (comparisons["variant"] != first))]
    cells = (
        (
            label_of(row.model, row.variant)
            + f" / {label_of(row.against_model, row.against_variant)}",
            f"t+{row.horizon}",
            Cell(_number(row.ratio), _interval(row), bold=row.ci_low > 1 or row.ci_high < 1),
        )
        for row in rows.drop_duplicates(
            ["horizon", "model", "variant", "against_model"]
        ).itertuples()
    )
    return Table.of("Ratio", cells)


def readout_table(metrics: pd.DataFrame) -> Table:
    cells = (
        (READOUTS[row.metric], row.variant.split(";")[-1], Cell(_number(row.value), _interval(row)))
        for row in metrics[metrics["metric"].isin(READOUTS)].itertuples()
    )
    return Table.of("Readout", cells)


def rate_table(searches: Sequence[dict[str, Any]]) -> Table:
    cells = (
        (
            f"{each['settings']['method']}, {each['settings']['training']['optimizer']}",
            f"{rate:g}",
            Cell(warning="diverged")
            if error is None
            else Cell(_number(error), bold=rate == each["learning_rate"]),
        )
        for each in searches
        for rate, error in zip(each["settings"]["rates"], each["errors"], strict=True)
    )
    return Table.of("Learning rate", cells)


def speed_table(speed: pd.DataFrame) -> Table:
    columns = {"seconds": "Seconds", "peak_mb": "Peak MB", "speedup": "Speed-up"}
    cells = (
        (
            f"{row['benchmark']}, {row['size']}, {row['device']}: {row['variant']}",
            title,
            Cell("" if math.isnan(row[name]) else f"{row[name]:.4g}"),
        )
        for row in speed.to_dict("records")
        for name, title in columns.items()
    )
    return Table.of("Benchmark", cells)


def _interval(row: Any) -> str:
    return "" if math.isnan(row.ci_low) else f"{_number(row.ci_low)} – {_number(row.ci_high)}"


def _number(value: float) -> str:
    return f"{value:#.3g}"
