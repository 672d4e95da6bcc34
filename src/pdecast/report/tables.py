"""The result files' rows, arranged for reading."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

from pdecast.evaluation.intervals import NAMES
from pdecast.evaluation.rollouts import SAFEGUARDS
from pdecast.report.results import Json, is_from_older_code
from pdecast.report.size import source_of
from pdecast.report.table import Cell, Table, grid_text

ERRORS = {
    "nrmse": "NRMSE",
    "vrmse": "VRMSE",
    "nrmse_low": "Long waves",
    "nrmse_mid": "Middle waves",
    "nrmse_high": "Short waves",
    "drift": "Drift",
    "by_terms": "Share by terms",
    "damped": "Share of cells damped",
    "fell_back": "Share that fell back",
}
OLDER, PAPER = "made by older code", "paper: "
READOUTS = {"readout_r2": "R²", "neighbour_agreement": "nearest θ agrees"}


def label_of(model: str, variant: str) -> str:
    return f"{model} ({variant.replace(';', ', ')})" if variant else model


def with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Add a `label` that names the method and variant, and the seed where there are several."""
    labels = pd.Series(list(map(label_of, rows["model"], rows["variant"])), rows.index, dtype=str)
    several = rows.groupby("model")["seed"].transform("nunique") > 1
    return rows.assign(label=labels.mask(several, labels + ", seed " + rows["seed"].astype(str)))


def cell_of(row: Any, *, bold: bool = False, diverged: float = 0) -> Cell:
    warning = f"{100 * diverged:.3g}% diverged" if diverged else ""
    return Cell.of(row.value, row.ci_low, row.ci_high, warning=warning, bold=bold)


def error_table(metrics: pd.DataFrame, metric: str) -> Table:
    """`metrics` holds one experiment's labelled rows for one data set."""
    errors = metrics[metrics["metric"] == metric]
    best = errors.groupby("horizon")["value"].min()
    diverged = metrics[metrics["metric"] == "diverged"].set_index(["label", "horizon"])["value"]
    cells = []
    for row in errors.itertuples():
        is_best = metric in ERRORS.keys() - SAFEGUARDS and row.value == best[row.horizon]
        cell = cell_of(row, bold=is_best, diverged=diverged[row.label, row.horizon])
        cells.append((row.label, f"t+{row.horizon}", cell))
    if metric == "nrmse":
        task = errors[["experiment", "dataset", "model", "horizon"]].drop_duplicates()
        cells += [
            (f"{PAPER}{label_of(row.model, row.variant)}", f"t+{row.horizon}", Cell(row.nrmse))
            for row in published().merge(task).itertuples()
        ]
    return Table.of(ERRORS.get(metric, metric), cells)


def ratio_table(
    comparisons: pd.DataFrame, reference: str, cited: Collection[tuple[str, ...]] = ()
) -> Table:
    """Each model against the reference, and each of its variants against its first.

    The pairs that claims have `cited` are there too, and the way round that they cite them.
    """
    first = comparisons.groupby("model", sort=False)["variant"].transform("first")
    own = comparisons["model"] == comparisons["against_model"]
    across = ~own & (comparisons["against_model"] == reference)
    usual = comparisons[across | (own & (comparisons["variant"] != first))]
    usual = usual.drop_duplicates(["model", "variant", "against_model"])
    inverses = {(*pair[2:], *pair[:2]) for pair in cited}
    shown = {*map(pair_of, usual.itertuples())} - inverses | {*cited}
    cells = (
        (
            f"{label_of(r.model, r.variant)} / {label_of(r.against_model, r.against_variant)}",
            f"t+{r.horizon}",
            Cell.of(r.ratio, r.ci_low, r.ci_high, bold=r.ci_low > 1 or r.ci_high < 1),
        )
        for r in comparisons.itertuples()
        if pair_of(r) in shown
    )
    return Table.of("Ratio", cells)


def pair_of(row: Any) -> tuple[str, ...]:
    return row.model, row.variant, row.against_model, row.against_variant


def seconds_table(errors: pd.DataFrame, costs: pd.DataFrame) -> Table:
    rows = errors.drop_duplicates(["label", "dataset"]).merge(costs)
    cells = ((r.label, r.dataset, Cell.of(r.seconds_per_rollout)) for r in rows.itertuples())
    return Table.of("Seconds per rollout", cells)


def swap_table(swaps: pd.DataFrame, fixed: pd.DataFrame) -> Table:
    """`fixed` holds the errors without a hypernetwork. Both are labelled."""
    cells = []
    for row in swaps.itertuples():
        name = f"{row.dataset}, t+{row.horizon}: {row.label}"
        cells += [
            (name, "own θ", Cell.of(row.own)),
            (name, "another's θ", Cell.of(row.own + row.penalty)),
            (name, "ratio", Cell.of(1 + row.penalty / row.own if row.own else math.nan)),
            (name, "difference", Cell.of(row.penalty, row.penalty_low, row.penalty_high)),
        ]
        alike = fixed[(fixed["dataset"] == row.dataset) & (fixed["horizon"] == row.horizon)]
        cells += [(name, "no hypernetwork", Cell.of(each)) for each in alike["value"][:1]]
    return Table.of("NRMSE", cells)


def readout_table(metrics: pd.DataFrame) -> Table:
    cells = (
        (READOUTS[row.metric], row.variant.split(";")[-1], cell_of(row))
        for row in metrics[metrics["metric"].isin(READOUTS)].itertuples()
    )
    return Table.of("Readout", cells)


def run_table(runs: Mapping[str, Json]) -> Table:
    def cells(run: Json) -> list[Cell]:
        diverged = f"diverged by step {run['diverged_at']}" if run["diverged_at"] else ""
        return [
            Cell(str(run["weights"])),
            Cell(str(run["samples"])),
            Cell(f"{run['learning_rate']:g}"),
            Cell(f"{run['best_step']} of {run['steps']}", warning=diverged),
            Cell(f"{run['seconds'] / 60:.1f}"),
            Cell(f"{run['ranks']} × {run['device']}" if run["ranks"] > 1 else run["device"]),
            Cell((run["commit"] or "")[:8], warning=OLDER if is_from_older_code(run) else ""),
        ]

    columns = ["Weights", "Samples", "Learning rate", "Best step", "Minutes", "Device", "Commit"]
    return Table("Run", columns, {name: cells(run) for name, run in runs.items()})


def data_table(data: Mapping[str, Json], recipes: Mapping[str, Json]) -> Table:
    def cells(its: Json, recipe: Json) -> list[Cell]:
        solved = f"on {grid_text(recipe['solver_grid'])}" if recipe["source"] == "simulate" else ""
        older = OLDER if any(map(is_from_older_code, its["made_by"])) else ""
        distinct = f"{its['distinct_trajectories']} distinct, from {its['distinct_starts']} starts"
        by_time = its["split"] == "by_time"
        shares = " / ".join(map(str, its["split_frames" if by_time else "split_trajectories"]))
        return [
            Cell(", ".join(its["fields"])),
            Cell(source_of(recipe), note=solved, warning=older),
            Cell(grid_text(its["grid"]), note=", ".join(its["boundaries"])),
            Cell(str(its["frames"]), note=f"{its['interval']:.4g} apart"),
            Cell(str(its["trajectories"]), note=distinct),
            Cell(f"{shares} frames" if by_time else shares, note=its["split"].replace("_", " ")),
        ]

    columns = ["Fields", "Source", "Grid", "Frames", "Trajectories", "Train / validation / test"]
    return Table("Data set", columns, {name: cells(data[name], recipes[name]) for name in data})


def rate_table(searches: Sequence[Json]) -> Table:
    cells = (
        (
            f"{each['settings']['method']}, {each['settings']['training']['optimizer']}",
            f"{rate:g}",
            Cell(warning="diverged")
            if error is None
            else Cell.of(error, bold=rate == each["learning_rate"]),
        )
        for each in searches
        for rate, error in zip(each["settings"]["rates"], each["errors"], strict=True)
    )
    return Table.of("Learning rate", cells)


@cache
def published() -> pd.DataFrame:
    """The tables of the IC-NPDE paper, with their digits as printed."""
    with files("pdecast.experiments").joinpath("published.csv").open() as file:
        return pd.read_csv(file, converters=NAMES | {"nrmse": str})


def best_published() -> pd.DataFrame:
    """Of all its models and tables, for each data set and horizon."""
    rows = published().sort_values("nrmse", key=pd.to_numeric)
    return rows.drop_duplicates(["dataset", "horizon"])


def published_emulators() -> pd.DataFrame:
    """APEBench's score of each emulator on each scenario."""
    with files("pdecast.experiments").joinpath("apebench-published.csv").open() as file:
        return pd.read_csv(file)
