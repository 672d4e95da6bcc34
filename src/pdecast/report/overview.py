"""The first screen: for each data set, every method's error against the lead, and the winner."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pdecast.report import curves
from pdecast.report.gallery import Gallery, Picture
from pdecast.report.results import Results
from pdecast.report.standings import Margin, Standing
from pdecast.report.style import MARKERS, Styles
from pdecast.report.table import Cell, Table

SECTION, CARD_INCHES, CARD_DPI = "head_to_head", (1.9, 1.3), 240
CHOSEN = "A method that was trained several times is shown by its best run on the validation split."


def overview(results: Results, gallery: Gallery, standings: Sequence[Standing]) -> dict[str, Any]:
    if not standings:
        return {}
    lines = [_lines(each) for each in standings]
    every = pd.concat(lines)
    models = sorted(every["model"].unique(), key=results.methods.index)
    models.sort(key=lambda name: name not in results.own_models)
    markers = {name: list(MARKERS)[place % len(MARKERS)] for place, name in enumerate(models)}
    styles = {name: {"color": results.palette[name], "marker": markers[name]} for name in models}
    choice = [CHOSEN] if any(len(each.ranked()) > len(each.best()) for each in standings) else []
    figure, notes = curves.error_growth(every, styles), curves.bands(every) + choice
    return {
        "legend": {name: (results.palette[name], MARKERS[markers[name]]) for name in models},
        "cards": [_card(results, *each, styles) for each in zip(standings, lines, strict=True)],
        "figure": gallery.figure_file(figure, SECTION, "overview", notes=notes),
        "notes": choice,
    }


def winner_table(standings: Sequence[Standing]) -> Table:
    cells = []
    for standing in standings:
        for horizon in dict.fromkeys([standing.horizons[0], standing.lead]):
            winners, second = standing.podium(horizon)
            row = f"{standing.dataset}, t+{horizon}"
            cells += [(row, "Winner", Cell(" = ".join(each.label for each in winners)))]
            cells += [(row, "NRMSE", Cell.of(winners[0].value))]
            if second is not None:
                margin = margin_cell(standing.margin(second, winners[0]))
                cells += [(row, "Margin", margin), (row, "Next", Cell(second.label))]
    return Table.of("Data set", cells, order=["Winner", "Margin", "Next", "NRMSE"])


def margin_cell(margin: Margin) -> Cell:
    ratio = margin.ratio
    return Cell.of(ratio.value, ratio.low, ratio.high, note="" if margin.is_paired else "unpaired")


def _lines(standing: Standing) -> pd.DataFrame:
    """A line for each method, with the lowest drawn last, on top."""
    rows = standing.best()[["label"]][::-1].merge(standing.errors)
    return rows.assign(label=rows["model"])


def _card(
    results: Results, standing: Standing, lines: pd.DataFrame, styles: Styles
) -> dict[str, Any]:
    winners, second = standing.podium()
    stressed = {winners[0].model, *results.own_models}
    figure = Figure(figsize=CARD_INCHES)
    axes = figure.subplots()
    widths = {
        name: each | {"lw": 1.9 if name in stressed else 0.7} for name, each in styles.items()
    }
    curves.draw_growth(axes, lines, widths)
    axes.tick_params(which="both", labelsize=6.5, pad=1.5)
    axes.set_xlabel("lead, in frames", labelpad=0)
    axes.set_ylabel("NRMSE", labelpad=1)
    return {
        "standing": standing,
        "picture": Picture.of(figure, CARD_DPI),
        "winners": winners,
        "second": second,
        "margin": second and standing.margin(second, winners[0]),
        "own": list(_own_places(results, standing, winners)),
    }


def _own_places(
    results: Results, standing: Standing, winners: list[Any]
) -> Iterator[dict[str, Any]]:
    best = standing.best()
    for place, row in enumerate(best.itertuples(), start=1):
        if row.model in results.own_models and place > len(winners):
            margin = standing.margin(row, winners[0])
            yield {"model": row.model, "place": place, "of": len(best), "margin": margin}
