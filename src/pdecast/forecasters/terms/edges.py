"""Learn what holds at the ends of an axis that is not periodic."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from pdecast.forecasters.terms.course import Course, course_of
from pdecast.forecasters.terms.stencils import Points, reading

type Inward = Float[np.ndarray, "time *along depth"]
"""A field's frames, with the last axis running from one end into the domain."""


class Form(NamedTuple):
    """As much of an edge as the derivative matrices depend on."""

    kind: str
    gap: float
    leak: float


@dataclass(frozen=True, eq=False)
class Edge:
    """One end of one field's axis, with a wall `gap` outside the end point.

    - value: u = level at the wall (Dirichlet).
    - slope: the inward slope there is level + leak * u (Neumann, or Robin).
    - driven: the end point goes on as its own history suggests.
    - outflow: nothing is imposed but a lack of curvature.
    """

    kind: Literal["value", "slope", "driven", "outflow"]
    gap: float = 0.0
    level: Float[np.ndarray, "*along"] | float = 0.0
    leak: float = 0.0
    course: Course | None = None

    @property
    def pinned(self) -> bool:
        """Whether the end point is given rather than computed."""
        return self.kind == "driven" or (self.kind == "value" and self.gap == 0)

    @property
    def form(self) -> Form:
        return Form("outflow" if self.pinned else self.kind, self.gap, self.leak)

    def at(self, times: Float[np.ndarray, " batch"], order: int) -> Any:
        """A pinned end point's value, or its `order`-th time derivative."""
        if self.course:
            return self.course.at(times, order)
        return 0.0 if order else self.level

    def of_velocity(self) -> "Edge":
        """The condition that the field's time derivative obeys."""
        return replace(self, level=0.0, course=self.course and self.course.derivative())


def edge_readings(frames: Inward, depths: Points, noise: float) -> dict[str, Edge]:
    """The "likeliest" condition going by the frames alone, and others worth trying in its place."""
    recent, gap = frames[-12:], half_cell(depths)
    mismatch, likeliest = min(_hypotheses(recent, depths, noise), key=lambda pair: pair[0])
    driven = Edge("driven", course=course_of(frames[..., 0], noise))
    early = frames[: len(frames) - len(frames) // 4, ..., 0]
    return {
        "likeliest": likeliest if mismatch < 0.1 else driven,
        "closed faces": Edge("slope", gap),
        "closed ends": Edge("slope"),
        "fixed ends": Edge("value", level=_steady(recent[..., 0])),
        "fixed faces": Edge("value", gap, _steady(recent[..., :2] @ reading(depths[:2], -gap, 0))),
        "outflow": Edge("outflow"),
        "driven": driven,
        "foreseen": Edge("driven", course=course_of(early, noise)),
    }


def half_cell(depths: Points) -> float:
    """How far outside the end point the wall of a cell-centred or Gauss grid lies."""
    count = min(len(depths), 7)
    gap = -float(reading(np.arange(count, dtype=float), -0.5, 0) @ depths[:count])
    return gap if gap > 1e-2 * depths[1] else 0.0


def _hypotheses(frames: Inward, depths: Points, noise: float) -> Iterator[tuple[float, Edge]]:
    """Each condition, with how much its quantity varies at the wall against further in."""
    if np.ptp(frames[..., 0], axis=0).max() < 1e-12 < np.ptp(frames[..., 1], axis=0).max():
        yield 0.0, Edge("value", level=frames[-1, ..., 0])

    if np.ptp(frames[..., :4], axis=0).max() < 1e-9:
        yield 0.05, Edge("slope")  # Nothing has reached this wall yet.

    smooth = noise > 1e-4
    count = min(len(depths), max(7, len(depths) // 8) if smooth else 7)
    near, nodes, degree = frames[..., :count], depths[:count], 3 if smooth else count - 1

    def probe(at: float, order: int) -> tuple[Float[np.ndarray, "time *along"], float]:
        weights = reading(nodes, at, order, degree)
        return near @ weights, noise * float(np.linalg.norm(weights))

    def variation(series: Float[np.ndarray, "time *along"], blur: float) -> float:
        return float(np.sqrt(max(series.var(axis=0).mean() - blur**2, 1e-2 * blur**2, 1e-40)))

    inner = [probe(nodes[count // 2], order) for order in (0, 1)]
    for gap in {0.0, half_cell(depths)}:
        value, slope = probe(-gap, 0), probe(-gap, 1)
        yield variation(*value) / variation(*inner[0]), Edge("value", gap, _steady(value[0]))
        yield variation(*slope) / variation(*inner[1]), Edge("slope", gap, _steady(slope[0]))

        leak, rest = _proportion(slope[0], value[0])
        inner_rest = _proportion(inner[1][0], inner[0][0])[1]
        if leak > 0 and not smooth and len(frames) > 3:
            # Any two smooth series are roughly proportional, so this one must fit much better.
            mismatch = 3 * variation(rest, slope[1]) / variation(inner_rest, inner[1][1])
            yield mismatch, Edge("slope", gap, _steady(rest), leak)


def _proportion(slope: np.ndarray, value: np.ndarray) -> tuple[float, np.ndarray]:
    """The factor by which the slope follows the value in time, and what is left of it."""
    swing = value - value.mean(axis=0)
    factor = float(np.sum(swing * slope) / (np.sum(swing**2) + 1e-300))
    return factor, slope - factor * value


def _steady(series: Float[np.ndarray, "time *along"]) -> Float[np.ndarray, "*along"] | float:
    """The simplest level that the scatter allows: zero, a number, or a profile along the wall."""
    scatter = series.var(axis=0).mean()
    for level in (0.0, float(series.mean())):
        if np.mean((series - level) ** 2) <= 30 * scatter:
            return level
    return series.mean(axis=0)
