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
            # Dashed, since it often lies on the line of the method that it chose.
            style = "o--" if model == "auto" else "o-"
            axes.loglog(line["horizon"], line["value"], style, color=colour, ms=3, label=label)
            axes.fill_between(
                line["horizon"], line["ci_low"], line["ci_high"], color=colour, alpha=0.15, lw=0
            )
        horizons = sorted(rows["horizon"].unique())
        axes.set_xticks(horizons, map(str, horizons))
        axes.set_xticks([], minor=True)
        axes.set(title=dataset, xlabel="frames ahead")
    panels[0].set_ylabel("NRMSE")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(panels) + 2
    )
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
    """A row per field: the truth, each method's forecast, then each method's error.

    One space axis is drawn against the lead. Two are drawn at `lead`, and three as a middle slice.
    """
    truth = _pictured(next(iter(samples.values()))["truth"], lead)
    forecasts = {label: _pictured(sample["forecast"], lead) for label, sample in samples.items()}
    values = {"truth": truth, **forecasts}
    errors = {f"{label}\n− truth": forecast - truth for label, forecast in forecasts.items()}

    fields, across, up = truth["field"].values, *truth.dims[1:]
    figure = Figure(figsize=(WIDTH, 0.8 + 1.2 * len(fields)))
    shape = len(fields), len(values) + len(errors)
    panels = figure.subplots(*shape, squeeze=False, sharex=True, sharey=True)
    for row, field in zip(panels, fields, strict=True):
        low, high = float(truth.sel(field=field).min()), float(truth.sel(field=field).max())
        # No wider than the field's own range, so that one runaway does not blank the others.
        largest = max(float(abs(error.sel(field=field)).max()) for error in errors.values())
        limit = float(np.fmin(largest, high - low)) or 1.0
        for group, views, colours, scale in (
            (row[: len(values)], values, "viridis", Normalize(low, high)),
            (row[len(values) :], errors, "RdBu_r", Normalize(-limit, limit)),
        ):
            for axes, (title, view) in zip(group, views.items(), strict=True):
                picture = view.sel(field=field).T
                mesh = axes.pcolormesh(view[across], view[up], picture, cmap=colours, norm=scale)
                axes.set(xlabel=_plain(across), title=title if field == fields[0] else "")
                axes.set_box_aspect(np.clip(picture.shape[0] / picture.shape[1], 1, 2))
                axes.label_outer()
            figure.colorbar(mesh, ax=group, aspect=10, pad=0.02, shrink=0.7)
        row[0].set_ylabel(f"{_plain(field)}\n{_plain(up)}")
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
