"""Boundary conditions, and how they are estimated from the frames."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from jaxtyping import Complex, Float

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation import stencils
from pdecast.forecasters.terms.discretisation.stencils import Points, point_weights
from pdecast.forecasters.terms.frames import NormalisedFrames, resample
from pdecast.trajectories.grid import Grid

type Inward = Float[np.ndarray, "time *along depth"]
"""A field's frames, with the last axis running from one end into the domain."""
type AtWall = Float[np.ndarray, "time *along"]
type Boundaries = dict[tuple[int, int, int], BoundaryCondition]
"""The condition for each field, bounded axis and side: 0 is low and 1 is high."""

LONGEST_PENCIL = 32


@dataclass(frozen=True, eq=False)
class Prony:
    """Prony extrapolation, Σ a exp(λ (t − end)): exact for sines, ramps and decays."""

    rates: Complex[np.ndarray, " part"]
    amplitudes: Complex[np.ndarray, "part *along"]
    end: int
    """The time of the last frame seen. Growing parts stop growing there."""

    @classmethod
    def fit(cls, series: AtWall, noise: float, end: int = 0) -> "Prony":
        """The matrix pencil method, with as many parts as stand out from the noise."""
        flat = series.reshape(len(series), -1)
        length = min(len(series) // 2 + 1, LONGEST_PENCIL)
        windows = np.lib.stride_tricks.sliding_window_view(flat, length, axis=0).reshape(-1, length)
        _, strengths, shapes = np.linalg.svd(windows, full_matrices=False)
        floor = max(1.2 * noise * np.sqrt(windows.shape).sum(), 1e-9 * strengths[0])
        shapes = shapes[: np.clip(np.sum(strengths > floor), 1, max(1, length - 1))].T
        roots = np.linalg.eigvals(np.linalg.lstsq(shapes[:-1], shapes[1:])[0]).astype(complex)
        rates = np.log(np.where(np.abs(roots) > 0.1, roots, 0.1))

        rates = np.maximum(rates.real, -300 / len(series)) + 1j * rates.imag  # Or they overflow.

        parts = np.exp(np.outer(np.arange(1 - len(series), 1), rates))
        sizes = np.linalg.norm(parts, axis=0)
        amplitudes = np.linalg.lstsq(parts / sizes, flat)[0] / sizes[:, None]
        return cls(rates, amplitudes.reshape(-1, *series.shape[1:]), end)

    def at(self, times: Float[np.ndarray, " batch"], order: int) -> AtWall:
        """The value, or its `order`-th derivative."""
        since = times[:, None] - self.end
        rates = self.rates - (since > 0) * np.maximum(self.rates.real - 1e-3, 0)
        return np.tensordot(rates**order * np.exp(rates * since), self.amplitudes, axes=1).real

    def derivative(self) -> "Prony":
        return replace(self, amplitudes=(self.amplitudes.T * self.rates).T)


@dataclass(frozen=True)
class BoundaryCondition:
    """One end of one field's axis, with the wall `gap` outside the end point.

    - dirichlet: u = value at the wall.
    - neumann: ∂u/∂n = value + robin * u there, inward. It is a Robin condition if robin > 0.
    - driven: the end point goes on as its `history` suggests.
    - outflow: nothing is imposed but a lack of curvature.
    """

    kind: Literal["dirichlet", "neumann", "driven", "outflow"]
    gap: float = 0.0
    value: Float[np.ndarray, "*along"] | float = 0.0
    robin: float = 0.0
    history: Prony | None = None

    @property
    def pinned(self) -> bool:
        """Whether the end point is given rather than computed."""
        return self.kind == "driven" or (self.kind == "dirichlet" and self.gap == 0)

    def for_stencils(self) -> "BoundaryCondition":
        """As much of it as the derivative matrices depend on."""
        return BoundaryCondition("outflow" if self.pinned else self.kind, self.gap, 0.0, self.robin)

    def at(self, times: Float[np.ndarray, " batch"], order: int) -> Any:
        """A pinned end point's value, or its `order`-th time derivative."""
        if self.history:
            return self.history.at(times, order)
        return 0.0 if order else self.value

    def of_velocity(self) -> "BoundaryCondition":
        """The condition that the field's time derivative obeys."""
        return replace(self, value=0.0, history=self.history and self.history.derivative())

    def regridded(self, old: Grid, new: Grid, axis: int, side: int) -> "BoundaryCondition":
        """The same condition at the same wall, for another grid."""
        before, after = old.axes[axis], new.axes[axis]
        offset = after.points[-side] - before.points[-side]
        gap = float(self.gap + (-offset if side else offset))
        cell = stencils.depths_of(after)[side][1]
        if abs(gap) < (before.spacing + cell if self.kind == "outflow" else 1e-2 * cell):
            gap = 0.0
        if not 0 <= gap <= (0 if self.kind == "driven" else cell):
            raise PdecastError(f"the axis {after.name} does not end at the equation's boundary")
        along = [grid.axes[:axis] + grid.axes[axis + 1 :] for grid in (old, new)]
        value, history = self.value, self.history
        if isinstance(value, np.ndarray):
            value = resample(value, *along)
        if history:
            history = replace(history, amplitudes=resample(history.amplitudes, *along))
        return replace(self, gap=gap, value=value, history=history)


def estimate_boundaries(data: NormalisedFrames) -> dict[str, Boundaries]:
    """Each of `guess_conditions`'s guesses, made for every end of every field."""
    guesses: dict[str, Boundaries] = defaultdict(dict)
    for axis in stencils.bounded_axes(data.grid):
        depths = stencils.depths_of(data.grid.axes[axis])
        for field, noise in enumerate(data.noise):
            frames = np.moveaxis(data.values[:, field], 1 + axis, -1)
            for side, inward in enumerate((frames, frames[..., ::-1])):
                for name, condition in guess_conditions(inward, depths[side], noise).items():
                    guesses[name][field, axis, side] = condition
    return {"likeliest": {}, **guesses}


def guess_conditions(frames: Inward, depths: Points, noise: float) -> dict[str, BoundaryCondition]:
    """The "likeliest" condition going by the frames alone, and others worth trying in its place."""
    recent, gap, held = frames[-12:], half_cell(depths), len(frames) // 4
    mismatch, likeliest = min(_hypotheses(recent, depths, noise), key=lambda pair: pair[0])
    driven = BoundaryCondition("driven", history=Prony.fit(frames[..., 0], noise))
    early = Prony.fit(frames[: len(frames) - held, ..., 0], noise, end=-held)
    at_face = recent[..., :2] @ point_weights(depths[:2], -gap, 0)
    return {
        "likeliest": likeliest if mismatch < 0.1 else driven,
        "neumann at faces": BoundaryCondition("neumann", gap),
        "neumann at ends": BoundaryCondition("neumann"),
        "dirichlet at ends": BoundaryCondition("dirichlet", value=_steady(recent[..., 0])),
        "dirichlet at faces": BoundaryCondition("dirichlet", gap, _steady(at_face)),
        "outflow": BoundaryCondition("outflow"),
        "driven": driven,
        "foreseen": BoundaryCondition("driven", history=early),
    }


def half_cell(depths: Points) -> float:
    """How far outside the end point the wall of a cell-centred or Gauss grid lies."""
    count = min(len(depths), 7)
    gap = -float(point_weights(np.arange(count, dtype=float), -0.5, 0) @ depths[:count])
    return gap if gap > 1e-2 * depths[1] else 0.0


def _hypotheses(
    frames: Inward, depths: Points, noise: float
) -> Iterator[tuple[float, BoundaryCondition]]:
    """Each condition, with how much its quantity varies at the wall against further in."""
    if np.ptp(frames[..., 0], axis=0).max() < 1e-12 < np.ptp(frames[..., 1], axis=0).max():
        yield 0.0, BoundaryCondition("dirichlet", value=frames[-1, ..., 0].copy())

    if np.ptp(frames[..., :4], axis=0).max() < 1e-9:
        yield 0.05, BoundaryCondition("neumann")  # Nothing has reached this wall yet.

    smooth = noise > 1e-4
    count = min(len(depths), max(7, len(depths) // 8) if smooth else 7)
    near, nodes, degree = frames[..., :count], depths[:count], 3 if smooth else count - 1

    def probe(at: float, order: int) -> tuple[AtWall, float]:
        weights = point_weights(nodes, at, order, degree)
        return near @ weights, noise * float(np.linalg.norm(weights))

    def variation(series: AtWall, blur: float) -> float:
        return float(np.sqrt(max(series.var(axis=0).mean() - blur**2, 1e-2 * blur**2, 1e-40)))

    inner = [probe(nodes[count // 2], order) for order in (0, 1)]
    for gap in {0.0, half_cell(depths)}:
        value, slope = probe(-gap, 0), probe(-gap, 1)
        dirichlet = BoundaryCondition("dirichlet", gap, _steady(value[0]))
        neumann = BoundaryCondition("neumann", gap, _steady(slope[0]))
        yield variation(*value) / variation(*inner[0]), dirichlet
        yield variation(*slope) / variation(*inner[1]), neumann

        robin, rest = _proportion(slope[0], value[0])
        inner_rest = _proportion(inner[1][0], inner[0][0])[1]
        if robin > 0 and not smooth and len(frames) > 3:
            # Any two smooth series are roughly proportional, so this one must fit much better.
            mismatch = 3 * variation(rest, slope[1]) / variation(inner_rest, inner[1][1])
            yield mismatch, BoundaryCondition("neumann", gap, _steady(rest), robin)


def _proportion(slope: AtWall, value: AtWall) -> tuple[float, AtWall]:
    """The factor by which the slope follows the value in time, and what is left of it."""
    swing = value - value.mean(axis=0)
    factor = float(np.sum(swing * slope) / (np.sum(swing**2) + 1e-300))
    return factor, slope - factor * value


def _steady(series: AtWall) -> Float[np.ndarray, "*along"] | float:
    """The simplest value that the scatter allows: zero, a number, or a profile along the wall."""
    scatter = series.var(axis=0).mean()
    for value in (0.0, float(series.mean())):
        if np.mean((series - value) ** 2) <= 30 * scatter:
            return value
    return series.mean(axis=0)
