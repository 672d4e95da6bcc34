"""Pictures of what a language model wrote for one start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pdecast.report.scale import Scale
from pdecast.report.style import COLUMN, WIDTH


@dataclass(frozen=True, eq=False)
class Picture:
    x: int
    start: int
    points: Float[np.ndarray, " point"]
    times: Float[np.ndarray, " time"]
    solution: Float[np.ndarray, "time value"]
    true_codes: Int[np.ndarray, "time value"]
    forecast: Float[np.ndarray, "repeat step value"]
    likeliest: Int[np.ndarray, "value rank"] | None = None
    probabilities: Float[np.ndarray, "value rank"] | None = None

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        arrays = {name: np.array(each) for name, each in stored.items() if isinstance(each, list)}
        return cls(stored["x"], stored["start"], **arrays)

    @property
    def shown(self) -> int:
        return len(self.times) - self.forecast.shape[1]

    @property
    def scale(self) -> Scale:
        return Scale.of_field(self.solution, [self.forecast[0]])

    @property
    def is_line(self) -> bool:
        return self.solution.shape[1] == len(self.points)


def token_distributions(pictures: Sequence[Picture]) -> Figure:
    """The likeliest codes at each position, a panel for each length of context."""
    figure = Figure(figsize=(WIDTH, 2.1))
    panels = figure.subplots(1, len(pictures), squeeze=False)[0]
    for axes, picture in zip(panels, pictures, strict=True):
        assert picture.likeliest is not None
        assert picture.probabilities is not None
        positions = np.indices(picture.likeliest.shape)[0] + 1
        offsets = picture.likeliest - picture.true_codes[picture.shown, :, None]
        # The likeliest is drawn last, on top.
        layers = (np.fliplr(each) for each in (positions, offsets))
        dots = axes.scatter(
            *layers, c=np.fliplr(picture.probabilities), s=8, cmap="viridis_r", vmin=0
        )
        axes.axhline(0, color="k", lw=0.6, zorder=0)
        axes.set(title=f"{picture.shown} frames shown", xlabel="position in the frame")
        axes.locator_params(axis="x", integer=True)
        figure.colorbar(dots, ax=axes, label="probability" if axes is panels[-1] else "")
    panels[0].set_ylabel("code − true code")
    return figure


def code_changes(picture: Picture) -> Figure:
    """How far each code moves between frames: copying the last frame would be wrong by this."""
    figure = Figure(figsize=(COLUMN, 2))
    changes = np.diff(picture.true_codes, axis=0)
    axes = figure.subplots()
    _space_time(axes, picture, changes, "change in the true codes", Scale.around_zero(changes))
    axes.set_ylabel("t")
    return figure


def space_time(picture: Picture) -> Figure:
    """The truth, one rollout after the same context, its error, and that of the mean rollout."""
    context, truth = np.split(picture.solution, [picture.shown])
    errors = {"error": picture.forecast[0] - truth}
    if len(picture.forecast) > 1:
        errors[f"error of the mean of {len(picture.forecast)}"] = picture.forecast.mean(0) - truth
    figure = Figure(figsize=(WIDTH, 2))
    panels = figure.subplots(1, 2 + len(errors))
    scale = picture.scale
    wholes = {"truth": truth, "forecast": picture.forecast[0]}
    for axes, (title, frames) in zip(panels[:2], wholes.items(), strict=True):
        _space_time(axes, picture, np.concatenate([context, frames]), title, scale)
        axes.axhline(picture.times[picture.shown - 1 : picture.shown + 1].mean(), color="w", lw=1)
    scale = Scale.around_zero(list(errors.values()))
    for axes, (title, error) in zip(panels[2:], errors.items(), strict=True):
        _space_time(axes, picture, error, title, scale)
    panels[0].set_ylabel("t")
    return figure


def bias(picture: Picture) -> Figure:
    """The mean rollout's absolute error against its own value, slope and rate of change."""
    mean = picture.forecast.mean(axis=0)
    before = picture.solution[None, picture.shown - 1]
    against = {
        "$u$": mean,
        "$u_x$": np.gradient(mean, picture.points, axis=1),
        "$u_t$": np.diff(mean, axis=0, prepend=before) / (picture.times[1] - picture.times[0]),
    }
    figure = Figure(figsize=(WIDTH, 1.9))
    panels = figure.subplots(1, len(against), sharey=True)
    error, steps = np.abs(mean - picture.solution[picture.shown :]), np.indices(mean.shape)[0] + 1
    for axes, (name, values) in zip(panels, against.items(), strict=True):
        dots = axes.scatter(values, error, c=steps, s=5)
        axes.set_xlabel(f"predicted {name}")
    panels[0].set_ylabel("absolute error")
    figure.colorbar(dots, ax=panels, label="frames ahead")
    return figure


def _space_time(axes: Axes, picture: Picture, frames: np.ndarray, title: str, scale: Scale) -> None:
    """`frames` end at the picture's last time. A 2D frame is laid out row by row."""
    across = picture.points if picture.is_line else np.arange(frames.shape[1]) + 1
    times = picture.times[-len(frames) :]
    axes.pcolormesh(across, times, frames, rasterized=True, **scale.mapping)
    axes.set(title=title, xlabel="x" if picture.is_line else "position in the frame")
    scale.add_bar(axes.figure, ax=axes)
