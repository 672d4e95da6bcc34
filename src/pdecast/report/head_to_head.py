"""All methods on the tasks that they share, whichever experiment they ran in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pdecast.report import curves, llm_tables
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.movies import Movie
from pdecast.report.overview import SECTION, margin_cell, winner_table
from pdecast.report.player import Player
from pdecast.report.results import Results
from pdecast.report.standings import Standing
from pdecast.report.style import MARKERS, Palette, add_legend, as_typed, grid_of_panels, label_y
from pdecast.report.table import Cell, Table
from pdecast.report.tables import cell_of

UNPAIRED = (
    "An unpaired ratio is between entries that met in no experiment. Its interval treats them as "
    "independent, and so is too wide."
)
TRAINED = "A trained method has a row for each experiment that trained it, with its first variant."
POOLED = "With several seeds, an error is their mean, and its interval spans all of theirs."


def head_to_head(
    results: Results, gallery: Gallery, standings: Sequence[Standing]
) -> dict[str, Any]:
    shared = gallery.table(_shared_tasks(results), SECTION, "shared_tasks")
    if not standings:
        return {"datasets": {}, "shared": shared}
    near = pd.concat(each.best(each.horizons[0]) for each in standings)
    far, winners = pd.concat(each.best() for each in standings), winner_table(standings)
    return {
        "datasets": {each.dataset: _dataset(results, gallery, each) for each in standings},
        "shared": shared,
        "tables": [
            gallery.table(winners, SECTION, "winners", notes=_notes(winners)),
            *(
                gallery.table(_table(rows), SECTION, "head_to_head", f"t+{rows['horizon'].max()}")
                for rows in ([near] if near.equals(far) else [far, near])
            ),
        ],
        "costs": list(_costs(results, gallery, pd.concat(each.ranked() for each in standings))),
    }


def _dataset(results: Results, gallery: Gallery, standing: Standing) -> dict[str, Any]:
    table, best = _ranking(standing), standing.best()
    notes = [TRAINED] * any(best["trained_in"]) + _notes(table)
    # Its picture is the last frame shown, which teaches nothing.
    moving = best[best["model"] != "persistence"]
    player = Player.of(results, gallery, SECTION, moving, standing.horizons, between=True)
    if player:
        movie = Movie.of(player.movie.rollout.at_a_glance(), results.palette)
        gallery.gif(movie, SECTION, standing.dataset)
    return {
        "trajectories": best["n"].iloc[0],
        "split": best["split"].iloc[0],
        "ranking": gallery.table(table, SECTION, "ranking", standing.dataset, notes=notes),
        "player": player,
    }


def _ranking(standing: Standing) -> Table:
    winner, ratio = next(standing.best().itertuples()), f"Ratio at t+{standing.lead}"
    cells = [
        (str(r.label), ratio, Cell("1") if r.Index == winner.Index else _ratio(standing, r, winner))
        for r in standing.ranked().itertuples()
    ]
    for horizon in standing.horizons:
        rows = standing.ranked(horizon)
        lowest = rows["value"].min()
        cells += [(str(r.label), f"t+{horizon}", _error(r, lowest)) for r in rows.itertuples()]
    return Table.of("NRMSE", cells)


def _ratio(standing: Standing, row: Any, winner: Any) -> Cell:
    return margin_cell(standing.margin(row, winner))


def _error(row: Any, lowest: float, *notes: str) -> Cell:
    cell = cell_of(row, bold=row.value == lowest, diverged=row.diverged)
    seeds = f"{row.seeds} seeds" if row.seeds > 1 else ""
    return replace(cell, note=", ".join(filter(None, [*notes, seeds])))


def _notes(table: Table) -> list[str]:
    said = " ".join(cell.note for row in table.rows.values() for cell in row)
    return [note for word, note in {"unpaired": UNPAIRED, "seeds": POOLED}.items() if word in said]


def _table(errors: pd.DataFrame) -> Table:
    best, usual = errors.groupby("dataset")["value"].min(), int(errors["horizon"].max())
    varies = errors.groupby("model")["trained_in"].nunique() > 1
    cells = (
        (
            row.model,
            row.dataset if row.horizon == usual else f"{row.dataset} at t+{row.horizon}",
            _error(row, best[row.dataset], row.trained_in if varies[row.model] else ""),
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
            cells.append((column, row.model, llm_tables.scaled(row, 1000, last["value"].min())))
    return Table.of("RMSE × 1000", cells)


def _is_method(results: Results, rows: pd.DataFrame) -> pd.Series:
    return rows["model"].isin(results.methods)


def _costs(results: Results, gallery: Gallery, errors: pd.DataFrame) -> Iterator[Exhibit]:
    errors = errors.sort_values("model", key=lambda names: names.map(results.methods.index))
    bars = curves.bands(errors, "Bars")
    if len(rows := errors.merge(results.costs.rename(columns={"seconds_per_rollout": "cost"}))):
        figure = _against_cost(rows, "seconds per rollout", results.palette)
        yield gallery.figure(figure, SECTION, "forecast_cost", notes=bars)
    minutes = errors["run"].map({name: run["seconds"] / 60 for name, run in results.runs.items()})
    if minutes.notna().any():
        figure = _against_cost(errors.assign(cost=minutes), "minutes of training", results.palette)
        yield gallery.figure(figure, SECTION, "training_cost", notes=bars)


def _against_cost(errors: pd.DataFrame, x_label: str, palette: Palette) -> Figure:
    """A colour for each method, and a marker for each experiment that trained one."""
    by_dataset = errors.groupby("dataset")
    figure, panels = grid_of_panels(len(by_dataset))
    experiments = list(errors["trained_in"].unique())
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for row in rows.itertuples():
            style = {"color": palette[row.model], "label": row.label}
            if pd.isna(row.cost):
                axes.axhline(row.value, lw=0.8, **style)
                continue
            marker = list(MARKERS)[experiments.index(row.trained_in) % len(MARKERS)]
            axes.plot(row.cost, row.value, marker, ms=4, **style)
            axes.vlines(row.cost, row.ci_low, row.ci_high, palette[row.model], lw=0.8, alpha=0.6)
        title = f"{as_typed(dataset)}, t+{rows['horizon'].iloc[0]}"
        axes.set(title=title, xlabel=x_label)
        curves.scale_errors(axes, rows["value"])
        if errors["cost"].max() > 30 * errors["cost"].min() > 0:
            axes.set_xscale("log")
        else:
            axes.set_xlim(0, 1.1 * errors["cost"].max() or None)
            axes.locator_params(axis="x", nbins=4)
    label_y(panels, "NRMSE")
    add_legend(figure)
    return figure
