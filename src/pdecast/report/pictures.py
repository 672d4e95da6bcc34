"""The report's pictures of forecasts, of stencils and of θ."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from pdecast.report.style import WIDTH, as_typed, colour_of, row_of_panels

STENCILS_SHOWN = 16


def along_the_rollout(samples: Mapping[str, xr.Dataset], leads: Sequence[int]) -> Figure:
    """The first field at each lead: the truth, then each model's forecast beside its error."""
    views = {name: each.isel(field=0).sel(lead=leads) for name, each in _views(samples).items()}
    truth = views["truth"]
    if truth.ndim == 2:
        return _profiles(views)
    errors = {name: view - truth for name, view in views.items() if name != "truth"}
    scale = Normalize(float(truth.min()), float(truth.max()))
    # No wider than the field's own range, so that one runaway does not blank the others.
    largest = max(float(abs(error).max()) for error in errors.values())
    limit = float(np.fmin(largest, float(truth.max() - truth.min()) / 2)) or 1.0
    figure, panels = _mosaic(len(views), 2 * len(leads), truth)
    for group, shown, colours, norm, title in (
        (panels[:, : len(leads)], views, "viridis", scale, as_typed(truth["field"].item())),
        (panels[1:, len(leads) :], errors, "RdBu_r", Normalize(-limit, limit), "forecast − truth"),
    ):
        for row, view in zip(group, shown.values(), strict=True):
            for axes, lead in zip(row, leads, strict=True):
                image = _draw(axes, view.sel(lead=lead), colours, norm)
        figure.colorbar(image, ax=group[-1], location="bottom", label=title, aspect=40)
    for axes, lead in zip(panels[0], [*leads, *leads], strict=True):
        axes.set_title(f"t+{lead}")
    for axes in panels[0, len(leads) :]:
        axes.set_axis_off()
    for axes, name in zip(panels[:, 0], views, strict=True):
        axes.set_ylabel(as_typed(name))
    return figure


def side_by_side(samples: Mapping[str, xr.Dataset], lead: int) -> Figure:
    """A row per field and a column per model, at one lead."""
    views = {name: each.sel(lead=lead) for name, each in _views(samples).items()}
    truth = views["truth"]
    figure, panels = _mosaic(truth.sizes["field"], len(views), truth)
    for row, field in zip(panels, truth["field"].values, strict=True):
        scale = Normalize(float(truth.sel(field=field).min()), float(truth.sel(field=field).max()))
        for axes, view in zip(row, views.values(), strict=True):
            image = _draw(axes, view.sel(field=field), "viridis", scale)
        figure.colorbar(image, ax=row, aspect=10, pad=0.02)
        row[0].set_ylabel(as_typed(field))
    for axes, name in zip(panels[0], views, strict=True):
        axes.set_title(as_typed(name))
    return figure


def stencils(sample: xr.Dataset) -> Figure:
    """A tile per filter and input. One with three axes is cut through its middle."""
    filters = sample["stencils"].values[:STENCILS_SHOWN]
    filters = filters[..., filters.shape[-1] // 2] if filters.ndim == 5 else filters
    tiles = filters[..., None] if filters.ndim == 3 else filters[..., ::-1]
    spaced = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    sheet = spaced.transpose(1, 3, 0, 2).reshape(spaced.shape[1] * spaced.shape[3], -1)
    inches = min(0.1, (WIDTH - 2) / sheet.shape[1])
    figure = Figure(figsize=(2 + inches * sheet.shape[1], 0.6 + inches * len(sheet)))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(sheet, cmap="RdBu_r", norm=CenteredNorm()), aspect=8, pad=0.01)
    inputs = [*map(as_typed, sample["field"].values), "edge mask"][: tiles.shape[1]]
    axes.set_yticks(spaced.shape[3] * np.arange(len(inputs)) + (tiles.shape[3] - 1) / 2, inputs)
    axes.set(xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure


def embedding_maps(contexts: pd.DataFrame, parameter: str) -> Figure:
    by_step = contexts.groupby("step")
    figure, panels = row_of_panels(len(by_step))
    values = contexts["parameter"]
    scale = (LogNorm if values.min() > 0 else Normalize)(values.min(), values.max())
    for axes, (step, rows) in zip(panels, by_step, strict=True):
        dots = axes.scatter(
            rows["x"], rows["y"], s=12, c=rows["parameter"], norm=scale, cmap="cividis"
        )
        axes.set(title=f"step {step}", xticks=[], yticks=[])
    figure.colorbar(dots, ax=panels, label=as_typed(parameter))
    return figure


def _views(samples: Mapping[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    """The truth and each forecast, with a third space axis cut through its middle."""
    views = {"truth": next(iter(samples.values()))["truth"]}
    views |= {name: sample["forecast"] for name, sample in samples.items()}
    return {n: v.isel({dim: v.sizes[dim] // 2 for dim in v.dims[4:]}) for n, v in views.items()}


def _profiles(views: Mapping[str, xr.DataArray]) -> Figure:
    truth = views["truth"]
    figure = Figure(figsize=(WIDTH, 2.4))
    panels = figure.subplots(1, truth.sizes["lead"], squeeze=False, sharey=True)[0]
    space, margin = truth.dims[1], 0.2 * float(truth.max() - truth.min()) or 1.0
    for axes, lead in zip(panels, truth["lead"].values, strict=True):
        for name, view in views.items():
            colour, width = ("black", 2.5) if name == "truth" else (colour_of(name), 1.2)
            axes.plot(
                view[space], view.sel(lead=lead), color=colour, lw=width, label=as_typed(name)
            )
        axes.set(title=f"t+{lead}", xlabel=as_typed(space))
    limits = float(truth.min()) - margin, float(truth.max()) + margin
    panels[0].set(ylabel=as_typed(truth["field"].item()), ylim=limits)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


def _mosaic(rows: int, columns: int, like: xr.DataArray) -> tuple[Figure, np.ndarray]:
    tallness = np.clip(like.shape[-1] / like.shape[-2], 0.5, 2)
    side = min(1.3 / max(1, tallness), (WIDTH - 1) / columns)
    figure = Figure(figsize=(1 + side * columns, 0.8 + side * tallness * rows))
    bare = {"xticks": [], "yticks": [], "box_aspect": tallness}
    return figure, figure.subplots(rows, columns, squeeze=False, subplot_kw=bare)


def _draw(axes: Axes, frame: xr.DataArray, colours: str, scale: Normalize) -> AxesImage:
    return axes.imshow(frame.values.T, origin="lower", aspect="auto", cmap=colours, norm=scale)
