"""All methods on the tasks that they share, whichever experiment they ran in."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from pdecast.report import llm_tables
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.movies import movie
from pdecast.report.results import Results
from pdecast.report.style import Palette, add_legend, as_typed, grid_of_panels, label_y
from pdecast.report.table import Table
from pdecast.report.tables import cell_of

SECTION, FAR = "head_to_head", 16
TASK = ["experiment", "dataset", "model", "variant", "run"]
MARKERS = "osD^vP*X"


def head_to_head(results: Results, gallery: Gallery) -> dict[str, list[Exhibit | None]]:
    errors = _errors(results)
    near = errors[errors["horizon"] == errors.groupby("dataset")["horizon"].transform("min")]
    within = errors[errors["horizon"] <= FAR]
    far = within[within["horizon"] == within.groupby("dataset")["horizon"].transform("max")]
    tables = [
        gallery.table(_table(rows), SECTION, "head_to_head", f"t+{rows['horizon'].max()}")
        for rows in ([near] if near.equals(far) else [near, far])
        if len(rows)
    ]
    return {
        "tables": [*tables, gallery.table(_shared_tasks(results), SECTION, "shared_tasks")],
        "costs": list(_costs(results, gallery, far)),
        "movies": list(_movies(results, gallery, far)),
    }


def _errors(results: Results) -> pd.DataFrame:
    """Of each run's first variant, where it was tested in the study's usual way."""
    usual = [name for name, each in results.study["experiments"].items() if not each["evaluation"]]
    entries = results.shown(results.entries).merge(results.metrics[TASK].drop_duplicates())
    entries = entries[
        entries["experiment"].isin(usual) & ~entries["variant"].str.contains("shift=")
    ]
    firsts = entries.drop_duplicates(TASK[:3]).drop_duplicates(["dataset", "run"])
    rows = firsts[TASK].merge(results.metrics)
    diverged = rows[rows["metric"] == "diverged"].set_index([*TASK, "horizon"])["value"]
    rows = rows[rows["metric"] == "nrmse"].join(diverged.rename("diverged"), [*TASK, "horizon"])
    trained_in = rows["experiment"].where(rows["seed"].notna(), "")
    labels = [f"{m}, {e}" if e else m for m, e in zip(rows["model"], trained_in, strict=True)]
    order = rows["model"].map(list(results.palette).index)
    rows = rows.assign(label=labels, trained_in=trained_in, order=order)
    return rows.sort_values("order", kind="stable")


def _table(errors: pd.DataFrame) -> Table:
    best, usual = errors.groupby("dataset")["value"].min(), int(errors["horizon"].max())
    cells = (
        (
            row.label,
            row.dataset if row.horizon == usual else f"{row.dataset} at t+{row.horizon}",
            cell_of(row, bold=row.value == best[row.dataset], diverged=row.diverged),
        )
        for row in errors.itertuples()
    )
    return Table.of(f"NRMSE at t+{usual}", cells)


def _shared_tasks(results: Results) -> Table:
    """The first equation of each sweep in which a forecaster of ours competes."""
    rows = llm_tables.with_labels(results.shown(results.llm))
    rows = rows[(rows["metric"] == "rmse") & ((rows["decoder"] != "") | _is_method(results, rows))]
    cells = []
    for (name, protocol), its in rows.groupby(["experiment", "protocol"], sort=False):
        sweep = results.study["llm"]["sweeps"][name]
        last = its[(its["equation"] == sweep["equations"][0])]
        last = last[last["x_value"] == last["x_value"].max()]
        for row in last.itertuples() if sweep["methods"] else ():
            column = f"{name}, {protocol}: {row.equation}, {row.x_name} = {row.x_value}"
            cells.append((column, row.model, llm_tables.thousandths(row, last["value"].min())))
    return Table.of("RMSE × 1000", cells)


def _is_method(results: Results, rows: pd.DataFrame) -> pd.Series:
    return rows["model"].isin(results.methods)


def _costs(results: Results, gallery: Gallery, errors: pd.DataFrame) -> Iterator[Exhibit]:
    if len(rows := errors.merge(results.costs.rename(columns={"seconds_per_rollout": "cost"}))):
        figure = _against_cost(rows, "seconds per rollout", results.palette)
        yield gallery.figure(figure, SECTION, "forecast_cost")
    minutes = errors["run"].map({name: run["seconds"] / 60 for name, run in results.runs.items()})
    if minutes.notna().any():
        figure = _against_cost(errors.assign(cost=minutes), "minutes of training", results.palette)
        yield gallery.figure(figure, SECTION, "training_cost")


def _against_cost(errors: pd.DataFrame, x_label: str, palette: Palette) -> Figure:
    """A colour for each method, and a marker for each experiment that trained one."""
    by_dataset = errors.groupby("dataset", sort=False)
    figure, panels = grid_of_panels(len(by_dataset))
    experiments = list(errors["trained_in"].unique())
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for row in rows.itertuples():
            style = {"color": palette[row.model], "label": row.label}
            if pd.isna(row.cost):
                axes.axhline(row.value, lw=0.8, **style)
                continue
            marker = MARKERS[experiments.index(row.trained_in) % len(MARKERS)]
            axes.plot(row.cost, row.value, marker, ms=4, **style)
            axes.vlines(row.cost, row.ci_low, row.ci_high, palette[row.model], lw=0.8, alpha=0.6)
        title = f"{as_typed(dataset)}, t+{rows['horizon'].iloc[0]}"
        axes.set(title=title, xlabel=x_label, yscale="log")
        if errors["cost"].max() > 30 * errors["cost"].min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(0, 1.1 * errors["cost"].max() or None)
            axes.locator_params(axis="x", nbins=4)
    label_y(panels, "NRMSE")
    add_legend(figure)
    return figure


def _movies(results: Results, gallery: Gallery, errors: pd.DataFrame) -> Iterator[Exhibit]:
    """From the experiment with the most methods on each data set, and any others from theirs."""
    for dataset, rows in errors[errors["model"] != "persistence"].groupby("dataset", sort=False):
        size = rows["trained_in"].map(rows["trained_in"].value_counts())
        chosen = rows.assign(size=-size).sort_values("size", kind="stable").drop_duplicates("model")
        if samples := results.samples(chosen.sort_values("order")):
            yield gallery.movie(movie(samples, results.palette), SECTION, dataset)
