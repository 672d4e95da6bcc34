"""Pictures of a forecast: space against time in 1D, maps in 2D, and the middle slice in 3D."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from PIL import Image

from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.layout import Packed
from pdecast.sources.readers.names import stem
from pdecast.trajectories.contract import FORECAST_MARK

MAX_FIELDS = 6
MAX_PIXELS = 512
MAX_MOVIE_FRAMES = 48
# Names from files are plain text, whatever dollar signs they hold.
STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.titlesize": 9}


@dataclass(frozen=True, eq=False)
class Scene:
    """What is drawn: the context and then the forecast, on at most two axes, the first across."""

    frames: Packed
    leads: range
    points: list[Float[np.ndarray, " cell"]]
    axis_labels: list[str]
    field_labels: list[str]
    title: str

    def at(self, lead: int) -> Float[np.ndarray, " field *space"]:
        return self.frames[self.leads.index(lead)]

    def colours(self, field: int) -> dict[str, Any]:
        low, high = (
            np.fmin.reduce(self.frames[:, field], None),
            np.fmax.reduce(self.frames[:, field], None),
        )
        if low < 0 < high and max(-low, high) < 5 * min(-low, high):
            return {"cmap": "RdBu_r", "vmin": -max(-low, high), "vmax": max(-low, high)}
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
            figure = _space_time(scene) if len(scene.points) == 1 else _panels(scene)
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
    frames = np.concatenate([each[:, :MAX_FIELDS, *thinned] for each in (context.frames, forecast)])
    shown = [(a, a.points[s]) for a, s in zip(axes, thinned, strict=True) if isinstance(s, slice)]
    if len(shown) == 2 and stem(shown[1][0].name) in ("x", "lon"):
        shown, frames = shown[::-1], frames.swapaxes(2, 3)
    return Scene(
        frames,
        leads=range(1 - len(context.frames), len(forecast) + 1),
        points=[points for _, points in shown],
        axis_labels=[labelled(axis.name, axis.name) for axis, _ in shown],
        field_labels=[labelled(part.name, part.field) for part in parts[:MAX_FIELDS]],
        title=title,
    )


def _space_time(scene: Scene) -> Figure:
    figure, rows = _figure(scene, len(scene.field_labels), 2, width=5, height=3)
    for field, (picture, profiles) in enumerate(rows):
        values, label = scene.frames[:, field], scene.field_labels[field]
        mesh = picture.pcolormesh(scene.points[0], scene.leads, values, **scene.colours(field))
        figure.colorbar(mesh, ax=picture, label=label)
        picture.axhline(0.5, color="black", linestyle="--", linewidth=1)
        picture.set(xlabel=scene.axis_labels[0], ylabel="frames ahead (context below the line)")
        for lead in _spread_out(scene, 3):
            style = {"color": "grey", "linestyle": "--"} if lead == 0 else {}
            profiles.plot(scene.points[0], scene.at(lead)[field], label=_caption(lead), **style)
        profiles.set(xlabel=scene.axis_labels[0])
        profiles.legend(frameon=False)
    return figure


def _panels(scene: Scene) -> Figure:
    leads = _spread_out(scene, 4)
    figure, rows = _figure(scene, len(scene.field_labels), len(leads), 3, 2.7, shared=True)
    for field, row in enumerate(rows):
        for lead, panel in zip(leads, row, strict=True):
            mesh = _map(panel, scene, field, lead)
            panel.set_title(_caption(lead) if field == 0 else "")
            panel.label_outer()
        figure.colorbar(mesh, ax=row, label=scene.field_labels[field])
    return figure


def _movie(scene: Scene) -> list[Image.Image]:
    figure, (panels,) = _figure(scene, 1, len(scene.field_labels), width=4.2, height=3.4)
    artists: list[Any] = []
    for field, panel in enumerate(panels):
        if len(scene.points) == 2:
            artists.append(_map(panel, scene, field, lead=0))
            figure.colorbar(artists[-1], ax=panel, label=scene.field_labels[field])
        else:
            values = scene.frames[:, field]
            panel.fill_between(
                scene.points[0], values.min(axis=0), values.max(axis=0), color="0.93"
            )
            artists += panel.plot(scene.points[0], scene.at(0)[field])
            panel.set(xlabel=scene.axis_labels[0], ylabel=scene.field_labels[field])
    canvas, images = FigureCanvasAgg(figure), []
    for lead in _spread_out(scene, MAX_MOVIE_FRAMES):
        for artist, values in zip(artists, scene.at(lead), strict=True):
            (artist.set_array if values.ndim == 2 else artist.set_ydata)(values.T)
        figure.suptitle(f"{scene.title}\n{_caption(lead)}")
        canvas.draw()
        # Laid out once, the picture neither jitters nor takes twice as long.
        figure.set_layout_engine("none")
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return images


def _figure(
    scene: Scene, rows: int, columns: int, width: float, height: float, shared: bool = False
) -> tuple[Figure, np.ndarray]:
    figure = Figure((columns * width + 0.6, rows * height + 0.4), layout="constrained")
    figure.suptitle(scene.title)
    return figure, figure.subplots(rows, columns, squeeze=False, sharex=shared, sharey=shared)


def _map(panel: Axes, scene: Scene, field: int, lead: int) -> QuadMesh:
    panel.set(xlabel=scene.axis_labels[0], ylabel=scene.axis_labels[1], facecolor="0.8")
    return panel.pcolormesh(*scene.points, scene.at(lead)[field].T, **scene.colours(field))


def _spread_out(scene: Scene, count: int) -> list[int]:
    """Up to `count` leads, from the last frame of the context to the last of the forecast."""
    return sorted(set(np.linspace(0, scene.leads[-1], count).round().astype(int).tolist()))


def _caption(lead: int) -> str:
    return f"t+{lead}" if lead else "last context frame"
