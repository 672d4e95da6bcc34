"""The report's line plots. Each takes one experiment's labelled rows."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from pdecast.experiments.comparisons import settings_of
from pdecast.report.style import add_legend, as_typed, colour_of, row_of_panels

DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (1, 3)))


def error_growth(metrics: pd.DataFrame) -> Figure:
    """NRMSE against the horizon, a panel per data set."""
    by_dataset = metrics[metrics["metric"] == "nrmse"].groupby("dataset", sort=False)
    figure, panels = row_of_panels(len(by_dataset))
    styles = _styles(metrics)
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for label, line in rows.groupby("label", sort=False):
            style = styles[label]
            axes.loglog(line["horizon"], line["value"], marker="o", ms=3, label=label, **style)
            band = line["horizon"], line["ci_low"], line["ci_high"]
            axes.fill_between(*band, color=style["color"], alpha=0.12, lw=0)
        horizons = sorted(rows["horizon"].unique())
        axes.set_xticks(horizons, map(str, horizons))
        axes.set_xticks([], minor=True)
        axes.set(title=as_typed(dataset), xlabel="frames ahead")
    panels[0].set_ylabel("NRMSE")
    add_legend(figure)
    return figure


def sweep(metrics: pd.DataFrame) -> Figure:
    """NRMSE at the first horizon against the variant, a panel per data set and varied setting."""
    rows = metrics[metrics["metric"] == "nrmse"]
    horizon = rows["horizon"].min()
    rows = rows[rows["horizon"] == horizon]
    settings = rows["variant"].map(settings_of)
    rows = rows.assign(
        key=settings.map(", ".join), setting=settings.map(lambda each: ", ".join(each.values()))
    )
    varied = rows[rows["key"] != ""].groupby(["dataset", "key"], sort=False)
    figure, panels = row_of_panels(len(varied))
    for axes, ((dataset, key), group) in zip(panels, varied, strict=True):
        for (model, _), line in group.groupby(["model", "seed"], sort=False, dropna=False):
            places, colour = line["setting"].map(as_typed), colour_of(model)
            axes.plot(places, line["value"], "o-", ms=4, color=colour, label=model)
            axes.vlines(places, line["ci_low"], line["ci_high"], color=colour, alpha=0.5)
        for row in rows[(rows["dataset"] == dataset) & (rows["key"] == "")].itertuples():
            axes.axhline(row.value, color=colour_of(row.model), lw=1, label=row.model)
        axes.set(title=as_typed(dataset), xlabel=as_typed(key), yscale="log")
    panels[0].set_ylabel(f"NRMSE at t+{horizon}")
    add_legend(figure)
    return figure


def learning_curves(entries: pd.DataFrame, curve_of: Callable[[str], pd.DataFrame]) -> Figure:
    """Validation error against the samples of that data set that a run has seen."""
    by_dataset = entries.drop_duplicates(["dataset", "run"]).groupby("dataset", sort=False)
    figure, panels = row_of_panels(len(by_dataset))
    styles = _styles(entries)
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for row in rows.itertuples():
            curve = curve_of(row.run)
            line = curve[(curve["split"] == "validation") & (curve["dataset"] == dataset)]
            samples = line["samples"] / curve["dataset"].nunique()
            axes.semilogy(samples, line["loss"], marker=".", label=row.label, **styles[row.label])
        axes.set(title=as_typed(dataset), xlabel="samples of this data set")
    panels[0].set_ylabel("validation NRMSE at t+1")
    add_legend(figure)
    return figure


def _styles(rows: pd.DataFrame) -> dict[str, dict]:
    """A colour for each model, and a dash for each of its variants."""
    styles = {}
    for row in rows.drop_duplicates("label").itertuples():
        variants = list(rows.loc[rows["model"] == row.model, "variant"].unique())
        # Dashed, since it often lies on the line of the method that it chose.
        place = variants.index(row.variant) + (row.model == "auto")
        styles[row.label] = {
            "color": colour_of(row.model),
            "linestyle": DASHES[place % len(DASHES)],
        }
    return styles
