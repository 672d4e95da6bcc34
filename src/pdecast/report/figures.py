"""The report's figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pdecast.report.style import colour_of

WIDTH = 10


def error_growth(metrics: pd.DataFrame) -> Figure:
    """NRMSE against the horizon, a panel per data set, from one experiment's labelled rows."""
    by_dataset = metrics[metrics["metric"] == "nrmse"].groupby("dataset", sort=False)
    figure, panels = _row_of_panels(len(by_dataset))
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for (label, model), line in rows.groupby(["label", "model"], sort=False):
            colour = colour_of(model)
            axes.loglog(line["horizon"], line["value"], "o-", color=colour, ms=3, label=label)
            axes.fill_between(
                line["horizon"], line["ci_low"], line["ci_high"], color=colour, alpha=0.15, lw=0
            )
        horizons = sorted(rows["horizon"].unique())
        axes.set_xticks(horizons, map(str, horizons))
        axes.set_xticks([], minor=True)
        axes.set(title=dataset, xlabel="frames ahead")
    panels[0].set_ylabel("NRMSE")
    panels[0].legend()
    return figure


def learning_curves(curve: pd.DataFrame, method: str) -> Figure:
    by_dataset = curve.groupby("dataset")
    figure, panels = _row_of_panels(len(by_dataset))
    for axes, (dataset, rows) in zip(panels, by_dataset, strict=True):
        for split, style in {"train": ":", "validation": "-"}.items():
            line = rows[rows["split"] == split]
            axes.semilogy(
                line["samples"],
                line["loss"],
                style,
                marker=".",
                color=colour_of(method),
                label=split,
            )
        axes.set(title=dataset, xlabel="samples seen, over all data sets")
    panels[0].set_ylabel("loss (NRMSE at t+1)")
    panels[0].legend()
    return figure


def rollout_pictures(samples: Mapping[str, xr.Dataset], lead: int) -> Figure:
    """Truth, then each method's forecast and error, a column per field or, in 1D, a row.

    One space axis is drawn against the lead. Two are drawn at `lead`, and three as a middle slice.
    """
    truth = _pictured(next(iter(samples.values()))["truth"], lead)
    views = [("truth", truth, False)]
    for label, sample in samples.items():
        forecast = _pictured(sample["forecast"], lead)
        views += [(label, forecast, False), (f"{label} − truth", forecast - truth, True)]

    fields = truth["field"].values
    figure = Figure()
    if len(fields) == 1:
        figure.set_size_inches(WIDTH, 2.8)
        panels = figure.subplots(1, len(views), squeeze=False, sharex=True, sharey=True).T
    else:
        figure.set_size_inches(WIDTH, 2.1 * len(views))
        panels = figure.subplots(len(views), len(fields), squeeze=False, sharex=True, sharey=True)

    for column, field in enumerate(fields):
        pictures = [(title, view.sel(field=field), is_error) for title, view, is_error in views]
        value_scale = Normalize(float(pictures[0][1].min()), float(pictures[0][1].max()))
        errors = np.abs([picture for _, picture, is_error in pictures if is_error])
        largest = np.max(errors, where=np.isfinite(errors), initial=np.finfo(np.float32).tiny)
        for axes, (title, picture, is_error) in zip(panels[:, column], pictures, strict=True):
            across, up = picture.dims
            mesh = axes.pcolormesh(
                picture[across],
                picture[up],
                picture.T,
                cmap="RdBu_r" if is_error else "viridis",
                norm=Normalize(-largest, largest) if is_error else value_scale,
            )
            axes.set(xlabel=_plain(across), ylabel=_plain(up))
            axes.set_title(f"{_plain(field)}\n{title}", fontsize=9)
            axes.label_outer()
            figure.colorbar(mesh, ax=axes, shrink=0.85)
    return figure


def _plain(name: object) -> str:
    """A name from a user's file, which Matplotlib must not take for mathematics."""
    return str(name).replace("$", r"\$")


def _pictured(frames: xr.DataArray, lead: int) -> xr.DataArray:
    space = frames.dims[2:]
    if len(space) == 1:
        return frames.transpose("field", *space, "lead")
    return frames.sel(lead=lead).isel({dim: frames.sizes[dim] // 2 for dim in space[2:]})


def _row_of_panels(count: int) -> tuple[Figure, np.ndarray]:
    """At most four panels to a line, all of one size whatever their number."""
    lines, columns = -(-count // 4), min(count, 4)
    figure = Figure(figsize=(min(WIDTH, 3.4 * columns), 2.8 * lines))
    return figure, np.array([figure.add_subplot(lines, columns, n + 1) for n in range(count)])
