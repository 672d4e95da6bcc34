"""The report's pictures of forecasts, of stencils and of θ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from einops import rearrange
from jaxtyping import UInt8
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure

from pdecast.report.rollout import Rollout
from pdecast.report.scale import Scale
from pdecast.report.style import COLUMN, WIDTH, Palette, add_legend, as_typed, grid_of_panels

STENCILS_SHOWN = 16


def along_the_rollout(rollout: Rollout, palette: Palette) -> Figure:
    """A column per lead: the truth, then each model's forecast beside its error."""
    if rollout.is_line:
        return _profiles(rollout, palette)
    views, leads = [rollout.truth, *rollout.forecasts.values()], rollout.leads
    figure = _page(rollout, len(views), 2 * len(leads), margins=(1.9, 0.9))
    left, right = figure.subplots(1, 2)
    painted = np.stack([rollout.scale.paint(each.values) for each in views])
    scales = rollout.error_scales
    errors = [scales[name].paint(each.values) for name, each in rollout.errors.items()]
    sheets = painted, np.stack([np.full_like(painted[0], 255), *errors])
    names = ["truth", *rollout.forecasts], ["", *(f"±{s.high:.2g}" for s in scales.values())]
    for axes, sheet, rows in zip((left, right), sheets, names, strict=True):
        _mosaic(axes, sheet, rows, [f"t+{lead}" for lead in leads], rollout.tallness)
    right.yaxis.tick_right()
    below = {"location": "bottom", "aspect": 40, "pad": 0.01}
    rollout.scale.add_bar(figure, ax=left, label=as_typed(rollout.field), **below)
    relative = replace(max(scales.values(), key=lambda each: each.is_exceeded), low=-1, high=1)
    relative.add_bar(figure, ax=right, label="forecast − truth, over the row's limit", **below)
    return figure


def side_by_side(fields: Sequence[Rollout]) -> Figure:
    """A row per field and a column per model, at the one lead that they have."""
    names = [name.replace("_", "_\n", len(name) > 12) for name in ("truth", *fields[0].forecasts)]
    figure = _page(fields[0], len(fields), len(names), margins=(1.3, 0.6))
    for axes, each in zip(figure.subplots(len(fields), squeeze=False).flat, fields, strict=True):
        views = np.concatenate([each.truth, *each.forecasts.values()])
        titles = names if each is fields[0] else [""] * len(names)
        _mosaic(axes, each.scale.paint(views)[None], [each.field], titles, each.tallness)
        each.scale.add_bar(figure, ax=axes, aspect=10, pad=0.01)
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


def _profiles(rollout: Rollout, palette: Palette) -> Figure:
    figure, truth = Figure(figsize=(WIDTH, 2.9)), rollout.truth
    panels = figure.subplots(2, len(rollout.leads), squeeze=False, sharex=True, sharey="row")
    points = truth[truth.dims[1]]
    for at, (above, below) in enumerate(panels.T):
        above.plot(points, truth[at], color="black", lw=2, label="truth")
        for name, forecast in rollout.forecasts.items():
            above.plot(points, forecast[at], color=palette[name], lw=1, label=name)
            below.plot(points, rollout.errors[name][at], color=palette[name], lw=1)
        above.set_title(f"t+{rollout.leads[at]}")
        below.set_xlabel(as_typed(rollout.axes[0]))
    widest, *_ = replace(rollout, errors_share_a_scale=True).error_scales.values()
    panels[0, 0].set(ylabel=as_typed(rollout.field), ylim=_room_for(rollout.scale))
    panels[1, 0].set(ylabel="forecast − truth", ylim=_room_for(widest))
    add_legend(figure)
    return figure


def _room_for(scale: Scale) -> tuple[float, float]:
    margin = 0.03 * (scale.high - scale.low)
    return scale.low - margin, scale.high + margin


def _page(like: Rollout, rows: int, columns: int, margins: tuple[float, float]) -> Figure:
    """`margins` are the inches that labels take, across and up."""
    width = COLUMN if columns <= 3 else WIDTH
    side = (width - margins[0]) / columns
    figure = Figure(figsize=(width, margins[1] + min(side * like.tallness, 1.1) * rows))
    across, up = map(as_typed, like.axes)
    figure.supxlabel(f"Each panel is the whole domain: {across} across, {up} up", size=7)
    return figure


def _mosaic(
    axes: Axes,
    tiles: UInt8[np.ndarray, "row column x y 3"],
    rows: Sequence[str],
    columns: Sequence[str],
    tallness: float,
) -> None:
    """As one image, which is many times faster to draw than an `Axes` for each tile."""
    down, across = len(rows), len(columns)
    sheet = rearrange(tiles[..., ::-1, :], "row column x y rgb -> (row y) (column x) rgb")
    axes.imshow(sheet, extent=(0, across, down, 0), aspect="auto", interpolation="none")
    axes.hlines(range(1, down), 0, across, "white", lw=2)
    axes.vlines(range(1, across), 0, down, "white", lw=2)
    axes.set_xticks(np.arange(across) + 0.5, map(as_typed, columns))
    axes.set_yticks(np.arange(down) + 0.5, map(as_typed, rows))
    axes.set(frame_on=False, box_aspect=tallness * down / across)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
