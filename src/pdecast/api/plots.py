"""Pictures of a forecast: space against time in 1D, maps in 2D, and the middle slice in 3D.

Where the file goes on, the truth and the error are drawn beside it.
"""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from PIL import Image

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.frames import DEFAULT_FRAMES
from pdecast.api.preprocess.layout import Packed
from pdecast.api.verification import truth_after
from pdecast.sources.readers.names import stem
from pdecast.trajectories.contract import FORECAST_MARK

MAX_FIELDS = 6
MAX_PIXELS = 512
MAX_MOVIE_FRAMES = 48
# Names from files are plain text, whatever dollar signs they hold.
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9}
TRUTH: Any = {"color": "black", "linestyle": ":", "linewidth": 1.2}

type View = Literal["forecast", "truth", "error"]


@dataclass(frozen=True, eq=False)
class Scene:
    """What is drawn: the context and then the forecast, on at most two axes, the first across."""

    views: dict[View, Packed]
    """Each starts with the context. The truth and the error may end before the forecast does."""
    leads: range
    points: list[Float[np.ndarray, " cell"]]
    axis_labels: list[str]
    field_labels: list[str]
    title: str

    @property
    def last_true_lead(self) -> int:
        return self.leads[len(self.views["truth"]) - 1] if "truth" in self.views else 0

    def at(self, lead: int, view: View = "forecast") -> Float[np.ndarray, " field *space"]:
        frames, index = self.views[view], self.leads.index(lead)
        return frames[index] if index < len(frames) else np.full_like(frames[0], np.nan)

    def extent(self, field: int, view: View = "forecast") -> tuple[float, float]:
        """The forecast and the truth share theirs."""
        alike = [v[:, field] for k, v in self.views.items() if (k == "error") == (view == "error")]
        values = np.concatenate(alike)
        return np.fmin.reduce(values, None), np.fmax.reduce(values, None)

    def colours(self, field: int, view: View) -> dict[str, Any]:
        low, high = self.extent(field, view)
        if view == "error" or (low < 0 < high and max(-low, high) < 5 * min(-low, high)):
            reach = max(-low, high) or 1
            return {
                "cmap": "PuOr_r" if view == "error" else "RdBu_r",
                "vmin": -reach,
                "vmax": reach,
            }
        return {"cmap": "viridis", "vmin": low, "vmax": high}


def plot(context: Context, forecast: Packed, method: str, path: Path) -> None:
    scene = _scene(context, forecast, method)
    with matplotlib.rc_context(STYLE):
        if path.suffix == ".gif":
            first, *rest = _movie(scene)
            first.save(
                path, save_all=True, append_images=rest, duration=150, loop=0, comment=FORECAST_MARK
            )
        else:
            save(_space_time(scene) if len(scene.points) == 1 else _panels(scene), path)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=130, metadata={"comment": FORECAST_MARK})


def _scene(context: Context, forecast: Packed, method: str) -> Scene:
    def labelled(name: str, source: str) -> str:
        units = context.trajectory[source].attrs.get("units")
        return f"{name} ({units})" if units else name

    axes, parts = list(context.grid.axes), context.layout.parts
    title = f"{context.grid.dataset}: forecast by {method}"
    thinned: list[Any] = [slice(None, None, math.ceil(n / MAX_PIXELS)) for n in context.grid.shape]
    if len(axes) == 3:
        # The shortest axis is the one least missed.
        cut = min((2, 1, 0), key=lambda axis: context.grid.shape[axis])
        thinned[cut] = context.grid.shape[cut] // 2
        title += f", at {axes[cut].name} = {axes[cut].points[thinned[cut]]:.4g}"
    if len(parts) > MAX_FIELDS:
        title += f" (the first {MAX_FIELDS} of {len(parts)} fields)"
    shown = [(a, a.points[s]) for a, s in zip(axes, thinned, strict=True) if isinstance(s, slice)]
    is_turned = len(shown) == 2 and stem(shown[1][0].name) in ("x", "lon")
    shown = shown[::-1] if is_turned else shown

    # A long record would leave the forecast no room.
    past = context.frames[-max(DEFAULT_FRAMES, len(forecast)) :]

    def after_context(later: Packed) -> Packed:
        frames = np.concatenate([each[:, :MAX_FIELDS, *thinned] for each in (past, later)])
        return frames.swapaxes(2, 3) if is_turned else frames

    views: dict[View, Packed] = {"forecast": after_context(forecast)}
    if len(truth := truth_after(context, len(forecast))):
        views["truth"] = after_context(truth)
        views["error"] = views["forecast"][: len(views["truth"])] - views["truth"]
    return Scene(
        views,
        leads=range(1 - len(past), len(forecast) + 1),
        points=[points for _, points in shown],
        axis_labels=[labelled(axis.name, axis.name) for axis, _ in shown],
        field_labels=[labelled(part.name, part.field) for part in parts[:MAX_FIELDS]],
        title=title,
    )


def _space_time(scene: Scene) -> Figure:
    columns, x = len(scene.views) + 1, scene.points[0]
    figure, rows = _figure(scene, len(scene.field_labels), columns, 5 if columns == 2 else 3.8, 3)
    for field, (*pictures, profiles) in enumerate(rows):
        for picture, (view, frames) in zip(pictures, scene.views.items(), strict=True):
            leads, colours = scene.leads[: len(frames)], scene.colours(field, view)
            mesh = picture.pcolormesh(x, leads, frames[:, field], **colours)
            figure.colorbar(mesh, ax=picture, label=scene.field_labels[field])
            picture.set_title(view if field == 0 else "")
            picture.axhline(0.5, color="black", linestyle="--", linewidth=1)
            picture.set(xlabel=scene.axis_labels[0], ylim=pictures[0].get_ylim(), facecolor="0.8")
        pictures[0].set_ylabel("frames ahead (context below the line)")
        for lead in _spread_out(scene, 3):
            style = {"color": "grey", "linestyle": "--"} if lead == 0 else {}
            (line,) = profiles.plot(x, scene.at(lead)[field], label=_caption(lead), **style)
            if 0 < lead <= scene.last_true_lead:
                profiles.plot(x, scene.at(lead, "truth")[field], ":", color=line.get_color())
        profiles.set(xlabel=scene.axis_labels[0])
    if "truth" in scene.views:
        rows[0, -1].plot([], label="truth", **TRUTH)
    rows[0, -1].legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return figure


def _panels(scene: Scene) -> Figure:
    leads = _spread_out(scene, 4)
    shown = list(product(range(len(scene.field_labels)), scene.views))
    height = 2.7 if len(scene.views) == 1 else 2.1
    figure, rows = _figure(scene, len(shown), len(leads), 3, height, shared=True)
    for (field, view), row in zip(shown, rows, strict=True):
        for lead, panel in zip(leads, row, strict=True):
            mesh = _map(panel, scene, field, view, lead)
            panel.set_title(f"{view} at t+{lead}" if lead else _caption(lead))
            panel.label_outer()
            panel.set_visible(view == "forecast" or 0 < lead <= scene.last_true_lead)
        figure.colorbar(mesh, ax=row, label=scene.field_labels[field])
    return figure


def _movie(scene: Scene) -> list[Image.Image]:
    figure, artists = (
        _maps_to_animate(scene) if len(scene.points) == 2 else _lines_to_animate(scene)
    )
    canvas, images = FigureCanvasAgg(figure), []
    for lead in _spread_out(scene, MAX_MOVIE_FRAMES):
        for (field, view), artist in artists.items():
            values = scene.at(lead, view)[field]
            (artist.set_array if values.ndim == 2 else artist.set_ydata)(values.T)
        figure.suptitle(f"{scene.title}\n{_caption(lead)}")
        canvas.draw()
        # Laid out once, the picture neither jitters nor takes twice as long.
        figure.set_layout_engine("none")
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return images


def _maps_to_animate(scene: Scene) -> tuple[Figure, dict[tuple[int, View], Any]]:
    shown = list(product(range(len(scene.field_labels)), scene.views))
    rows = len(scene.field_labels) if len(scene.views) > 1 else 1
    figure, panels = _figure(scene, rows, len(shown) // rows, width=4.2, height=3.4)
    artists = {}
    for (field, view), panel in zip(shown, panels.flat, strict=True):
        artists[field, view] = _map(panel, scene, field, view, lead=0)
        panel.set_title(view)
        figure.colorbar(artists[field, view], ax=panel, label=scene.field_labels[field])
    return figure, artists


def _lines_to_animate(scene: Scene) -> tuple[Figure, dict[tuple[int, View], Any]]:
    """The truth is dotted over the forecast, and the error has a row of its own."""
    has_truth, x = "truth" in scene.views, scene.points[0]
    figure, rows = _figure(scene, 1 + has_truth, len(scene.field_labels), 4.2, 3.4 - has_truth)
    artists = {}
    for field, view in product(range(len(scene.field_labels)), scene.views):
        panel, values = rows[int(view == "error"), field], scene.views[view][:, field]
        panel.fill_between(x, values.min(axis=0), values.max(axis=0), color="0.93")
        style = TRUTH if view == "truth" else {}
        (artists[field, view],) = panel.plot(x, scene.at(0, view)[field], label=view, **style)
        label = "error" if view == "error" else scene.field_labels[field]
        panel.set(xlabel=scene.axis_labels[0], ylabel=label)
    if has_truth:
        rows[0, 0].legend(frameon=False, loc="upper right")
    return figure, artists


def _figure(
    scene: Scene, rows: int, columns: int, width: float, height: float, shared: bool = False
) -> tuple[Figure, np.ndarray]:
    figure = Figure((columns * width + 0.6, rows * height + 0.4), layout="constrained")
    figure.suptitle(scene.title)
    return figure, figure.subplots(rows, columns, squeeze=False, sharex=shared, sharey=shared)


def _map(panel: Axes, scene: Scene, field: int, view: View, lead: int) -> QuadMesh:
    panel.set(xlabel=scene.axis_labels[0], ylabel=scene.axis_labels[1], facecolor="0.8")
    values = scene.at(lead, view)[field].T
    return panel.pcolormesh(*scene.points, values, **scene.colours(field, view))


def _spread_out(scene: Scene, count: int) -> list[int]:
    """Up to `count` leads, from the context's last frame to the forecast's, and the truth's."""
    leads = np.linspace(0, scene.leads[-1], count).round().astype(int)
    if scene.last_true_lead not in leads:
        leads[1 + np.abs(leads[1:-1] - scene.last_true_lead).argmin()] = scene.last_true_lead
    return sorted(set(leads.tolist()))


def _caption(lead: int) -> str:
    return f"t+{lead}" if lead else "last context frame"
