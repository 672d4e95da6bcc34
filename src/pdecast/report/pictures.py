"""The report's pictures of forecasts, of stencils and of θ."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from pdecast.report.style import (
    COLUMN,
    WIDTH,
    Palette,
    add_legend,
    as_typed,
    grid_of_panels,
    with_units,
)

STENCILS_SHOWN = 16


def along_the_rollout(
    samples: Mapping[str, xr.Dataset], leads: Sequence[int], palette: Palette
) -> Figure:
    """The first field at each lead: the truth, then each model's forecast beside its error."""
    views = {name: each.isel(field=0).sel(lead=leads) for name, each in views_of(samples).items()}
    truth = views["truth"]
    if truth.ndim == 2:
        return _profiles(views, palette)
    errors = {name: view - truth for name, view in views.items() if name != "truth"}
    scale = Normalize(float(truth.min()), float(truth.max()))
    # No wider than the field's own range, so that one runaway does not blank the others.
    largest = max(float(abs(error).max()) for error in errors.values())
    limit = float(np.fmin(largest, float(truth.max() - truth.min()) / 2)) or 1.0
    figure, panels = _mosaic(len(views), 2 * len(leads), truth)
    for group, shown, colours, norm, title in (
        (panels[:, : len(leads)], views, "viridis", scale, field_label(truth)),
        (panels[1:, len(leads) :], errors, "RdBu_r", Normalize(-limit, limit), "forecast − truth"),
    ):
        for row, view in zip(group, shown.values(), strict=True):
            for axes, lead in zip(row, leads, strict=True):
                image = draw_map(axes, view.sel(lead=lead), colours, norm)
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
    views = {name: each.sel(lead=lead) for name, each in views_of(samples).items()}
    truth = views["truth"]
    figure, panels = _mosaic(truth.sizes["field"], len(views), truth)
    for row, field in zip(panels, truth["field"].values, strict=True):
        scale = Normalize(float(truth.sel(field=field).min()), float(truth.sel(field=field).max()))
        for axes, view in zip(row, views.values(), strict=True):
            image = draw_map(axes, view.sel(field=field), "viridis", scale)
        figure.colorbar(image, ax=row, aspect=10, pad=0.02)
        row[0].set_ylabel(field_label(truth.sel(field=field)))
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
    inches = min(0.1, (WIDTH - 1.4) / sheet.shape[1])
    width = COLUMN if inches * sheet.shape[1] < COLUMN - 1.4 else WIDTH
    figure = Figure(figsize=(width, 0.5 + inches * len(sheet)))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(sheet, cmap="RdBu_r", norm=CenteredNorm()), aspect=8, pad=0.01)
    inputs = [*map(as_typed, sample["field"].values), "edge mask"][: tiles.shape[1]]
    axes.set_yticks(spaced.shape[3] * np.arange(len(inputs)) + (tiles.shape[3] - 1) / 2, inputs)
    axes.set(xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure


def embedding_maps(contexts: pd.DataFrame, parameter: str) -> Figure:
    by_step = contexts.groupby("step")
    figure, panels = grid_of_panels(len(by_step))
    values = contexts["parameter"]
    scale = (LogNorm if values.min() > 0 else Normalize)(values.min(), values.max())
    for axes, (step, rows) in zip(panels, by_step, strict=True):
        dots = axes.scatter(
            rows["x"], rows["y"], s=6, c=rows["parameter"], norm=scale, cmap="cividis"
        )
        axes.set(title=f"step {step}", xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    figure.colorbar(dots, ax=panels, label=as_typed(parameter))
    return figure


def views_of(samples: Mapping[str, xr.Dataset]) -> dict[str, xr.DataArray]:
    """The truth and each forecast, with a third space axis cut through its middle."""
    views = {"truth": next(iter(samples.values()))["truth"]}
    views |= {name: sample["forecast"] for name, sample in samples.items()}
    return {n: v.isel({dim: v.sizes[dim] // 2 for dim in v.dims[4:]}) for n, v in views.items()}


def field_label(view: xr.DataArray) -> str:
    return with_units(view["field"].item(), view["field_units"].item())


def axis_label(view: xr.DataArray, dim: Hashable) -> str:
    return with_units(dim, view[dim].attrs.get("units"))


def draw_profiles(axes: Axes, frames: Mapping[str, xr.DataArray], palette: Palette) -> list[Line2D]:
    lines = []
    for name, frame in frames.items():
        colour, width = ("black", 2) if name == "truth" else (palette[name], 1)
        lines += axes.plot(frame[frame.dims[0]], frame, color=colour, lw=width, label=name)
    axes.set_xlabel(axis_label(frame, frame.dims[0]))
    return lines


def range_around(truth: xr.DataArray) -> tuple[float, float]:
    margin = 0.2 * float(truth.max() - truth.min()) or 1.0
    return float(truth.min()) - margin, float(truth.max()) + margin


def draw_map(axes: Axes, frame: xr.DataArray, colours: str, scale: Normalize) -> AxesImage:
    return axes.imshow(
        frame.values.T,
        cmap=colours,
        norm=scale,
        origin="lower",
        aspect="auto",
        interpolation="none",
    )


def tallness_of(view: xr.DataArray) -> float:
    return float(np.clip(view.shape[-1] / view.shape[-2], 0.5, 2))


def _profiles(views: Mapping[str, xr.DataArray], palette: Palette) -> Figure:
    truth = views["truth"]
    figure = Figure(figsize=(WIDTH, 1.7))
    panels = figure.subplots(1, truth.sizes["lead"], squeeze=False, sharey=True)[0]
    for axes, lead in zip(panels, truth["lead"].values, strict=True):
        draw_profiles(axes, {name: view.sel(lead=lead) for name, view in views.items()}, palette)
        axes.set_title(f"t+{lead}")
    panels[0].set(ylabel=field_label(truth), ylim=range_around(truth))
    add_legend(figure)
    return figure


def _mosaic(rows: int, columns: int, like: xr.DataArray) -> tuple[Figure, np.ndarray]:
    width, tallness = COLUMN if columns <= 3 else WIDTH, tallness_of(like)
    side = (width - 0.7) / columns
    figure = Figure(figsize=(width, 0.6 + min(side * tallness, 1.1) * rows))
    bare = {"xticks": [], "yticks": [], "box_aspect": tallness}
    across, up = (axis_label(like, dim) for dim in like.dims[-2:])
    figure.supxlabel(f"Each panel is the whole domain: {across} across, {up} up", size=7)
    return figure, figure.subplots(rows, columns, squeeze=False, subplot_kw=bare)
