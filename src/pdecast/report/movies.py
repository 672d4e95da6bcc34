"""Animated rollouts: the truth beside each forecast, on one scale."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from PIL import Image

from pdecast.report import pictures
from pdecast.report.style import WIDTH, Palette, add_legend, as_typed

MOST_FRAMES, MOST_COLUMNS, DPI, COLOURS = 16, 6, 110, 96

type Views = Mapping[str, xr.DataArray]
type Stage = tuple[Figure, Callable[[int], None]]


def movie(samples: Mapping[str, xr.Dataset], palette: Palette) -> list[Image.Image]:
    views = {name: each.isel(field=0) for name, each in pictures.views_of(samples).items()}
    leads = views["truth"]["lead"].values
    figure, show = _profiles(views, palette) if views["truth"].ndim == 2 else _maps(views)
    canvas, frames = FigureCanvasAgg(figure), []
    for lead in leads[::-1][:: math.ceil(len(leads) / MOST_FRAMES)][::-1]:
        show(lead)
        figure.suptitle(f"t+{lead}")
        canvas.draw()
        # Laid out once, the picture neither jitters nor takes twice as long.
        figure.set_layout_engine("none")
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # With one palette for all frames, the colours do not flicker.
    # It favours rare colours, or thin lines and the ends of the scale would lose theirs.
    colours = frames[-1].quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    frames = [each.quantize(palette=colours, dither=Image.Dither.NONE) for each in frames]
    frames[0].info["inches"] = figure.get_figwidth()
    return frames


def _profiles(views: Views, palette: Palette) -> Stage:
    figure, truth = Figure(figsize=(WIDTH, 2), dpi=DPI), views["truth"]
    axes = figure.subplots()
    lines = pictures.draw_profiles(axes, {name: v[0] for name, v in views.items()}, palette)
    axes.set(ylabel=pictures.field_label(truth), ylim=pictures.range_around(truth))
    add_legend(figure)

    def show(lead: int) -> None:
        for line, view in zip(lines, views.values(), strict=True):
            line.set_ydata(view.sel(lead=lead).values)

    return figure, show


def _maps(views: Views) -> Stage:
    truth, lines = views["truth"], math.ceil(len(views) / MOST_COLUMNS)
    columns, tallness = math.ceil(len(views) / lines), pictures.tallness_of(truth)
    height = min(1.5, tallness * (WIDTH - 1) / columns)
    width = min(WIDTH, 1.2 + columns * (0.1 + height / tallness))
    figure = Figure(figsize=(width, 0.25 + lines * (height + 0.35)), dpi=DPI)
    scale, images = Normalize(float(truth.min()), float(truth.max())), []
    for place, (name, view) in enumerate(views.items(), start=1):
        axes = figure.add_subplot(lines, columns, place, xticks=[], yticks=[], box_aspect=tallness)
        axes.set(title=as_typed(name), xlabel=pictures.axis_label(view, view.dims[1]))
        images.append(pictures.draw_map(axes, view[0], "viridis", scale))
    figure.axes[0].set_ylabel(pictures.axis_label(truth, truth.dims[2]))
    figure.colorbar(images[0], ax=figure.axes, label=pictures.field_label(truth), pad=0.01)

    def show(lead: int) -> None:
        for image, view in zip(images, views.values(), strict=True):
            image.set_data(view.sel(lead=lead).values.T)

    return figure, show
