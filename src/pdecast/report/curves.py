"""The report's line plots. Each takes one experiment's labelled rows."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdecast.evaluation.tables import settings_of
from pdecast.forecasters.methods import METHODS
from pdecast.report.style import (
    Palette,
    Styles,
    add_legend,
    as_typed,
    grid_of_panels,
    label_y,
    told_apart,
)

DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)))


def error_growth(errors: pd.DataFrame, styles: Styles) -> Figure:
    """NRMSE against the horizon, a panel per data set."""
    by_dataset = errors.groupby("dataset", sort=False)
    figure, panels = grid_of_panels(len(by_dataset))
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        draw_growth(axes, rows, styles)
        axes.set(title=as_typed(dataset), xlabel="frames ahead")
    label_y(panels, "NRMSE")
    add_legend(figure)
    return figure


def draw_growth(axes: Axes, errors: pd.DataFrame, styles: Styles) -> None:
    for label, line in errors.sort_values("horizon", kind="stable").groupby("label", sort=False):
        style = styles[str(label)]
        axes.plot(line["horizon"], line["value"], label=label, **style)
        band = line["horizon"], line["ci_low"], line["ci_high"]
        axes.fill_between(*band, color=style["color"], alpha=0.12, lw=0)
    axes.set_xscale("log")
    scale_errors(axes, errors["value"])
    horizons = sorted(errors["horizon"].unique())
    axes.set_xticks(horizons, map(str, horizons))
    axes.set_xticks([], minor=True)


def scale_errors(axes: Axes, errors: pd.Series) -> None:
    """Logarithmic, unless every forecast is exact, as on a field that never changes."""
    axes.set_yscale("log" if (errors > 0).any() else "linear")


def bands(rows: pd.DataFrame, drawn_as: str = "Bands") -> list[str]:
    """The caption's word on intervals, if there are any."""
    return [f"{drawn_as} are 95% intervals."] if (rows["ci_low"] < rows["ci_high"]).any() else []


def sweep(errors: pd.DataFrame, palette: Palette) -> Figure:
    """NRMSE at the first horizon against the variant, a panel per data set and varied setting."""
    horizon = errors["horizon"].min()
    rows = errors[errors["horizon"] == horizon]
    settings = rows["variant"].map(settings_of)
    rows = rows.assign(
        key=settings.map(", ".join), setting=settings.map(lambda each: ", ".join(each.values()))
    )
    varied = rows[rows["key"] != ""].groupby(["dataset", "key"], sort=False)
    figure, panels = grid_of_panels(len(varied))
    for axes, ((dataset, key), group) in zip(panels, varied, strict=True):
        for (model, _), line in group.groupby(["model", "seed"], sort=False, dropna=False):
            places, colour = line["setting"].map(as_typed), palette[model]
            axes.plot(places, line["value"], "o-", ms=3, color=colour, label=model)
            axes.vlines(places, line["ci_low"], line["ci_high"], color=colour, alpha=0.5)
        for row in rows[(rows["dataset"] == dataset) & (rows["key"] == "")].itertuples():
            axes.axhline(row.value, color=palette[row.model], lw=1, label=row.model)
        axes.set(title=as_typed(dataset), xlabel=as_typed(key))
        scale_errors(axes, group["value"])
    label_y(panels, f"NRMSE at t+{horizon}")
    add_legend(figure)
    return figure


def learning_curves(
    entries: pd.DataFrame, curves: Mapping[str, pd.DataFrame], palette: Palette
) -> Figure:
    """Validation error against the samples of that data set that a run has seen."""
    by_dataset = entries.drop_duplicates(["dataset", "run"]).groupby("dataset", sort=False)
    figure, panels = grid_of_panels(len(by_dataset))
    styles = styles_of(entries, palette)
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for row in rows.itertuples():
            curve = curves[row.run]
            line = curve[(curve["split"] == "validation") & (curve["dataset"] == dataset)]
            samples = line["samples"] / curve["dataset"].nunique()
            axes.semilogy(samples, line["loss"], label=row.label, **styles[row.label])
        axes.set(title=as_typed(dataset), xlabel="samples of this data set")
        axes.locator_params(axis="x", nbins=4)
    label_y(panels, "validation NRMSE at t+1")
    add_legend(figure)
    return figure


def styles_of(rows: pd.DataFrame, palette: Palette) -> Styles:
    """A colour for each model, a dash for each of its variants, and a marker for each seed."""
    styles: Styles = {}
    for row in rows.drop_duplicates("label").itertuples():
        variants = list(rows.loc[rows["model"] == row.model, "variant"].unique())
        # Dashed, since it often lies on the line of the method that it chose.
        place = variants.index(row.variant) + (row.model in METHODS and METHODS[row.model].selects)
        dash = DASHES[place % len(DASHES)]
        styles[row.label] = {"color": palette[row.model], "ls": dash, "marker": "o"}
    return told_apart(styles)
