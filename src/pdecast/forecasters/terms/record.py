"""The context as the fit sees it: fields of size one, with no gaps and a known noise level."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from pdecast.errors import PdecastError
from pdecast.trajectories.grid import Grid

type Series = Float[np.ndarray, "time field *space"]

FEWEST_FRAMES = 2
MOST_FRAMES = 24
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Record:
    """Physical values are `shift + scale * values`. Time is counted in frames from the first."""

    values: Series
    grid: Grid
    kept: Int[np.ndarray, " field"]
    """Which of the grid's fields these are. One that is the same everywhere is left out."""
    shift: Float[np.ndarray, " field"]
    scale: Float[np.ndarray, " field"]
    valid: Bool[np.ndarray, "field *space"]

    @property
    def names(self) -> list[str]:
        return [self.grid.fields[field] for field in self.kept]

    @cached_property
    def masked(self) -> bool:
        return not self.valid.all()

    @cached_property
    def change(self) -> Float[np.ndarray, " field"]:
        """The typical difference between one frame and the next."""
        return self.size(np.diff(self.values, axis=0))

    @cached_property
    def moving(self) -> list[int]:
        """The fields that need an equation. The others can only be coefficients."""
        return np.flatnonzero(self.change > ROUNDING).tolist()

    @cached_property
    def noise(self) -> Float[np.ndarray, " field"]:
        """The deviation of white noise, which alone survives differencing along every axis."""
        rough, gain = self.values[-12:], 1.0
        inner = np.where(self.valid, rough, np.nan)
        for axis in (0, *range(2, rough.ndim)):
            order = min(16 // (rough.ndim - 2) if axis else 6, rough.shape[axis] // 2)
            inner = np.diff(inner, order, axis=axis)
            gain *= comb(2 * order, order)
        samples = [np.abs(field[np.isfinite(field)]) for field in inner.swapaxes(0, 1)]
        medians = np.array([np.median(sample) if sample.size else 0.0 for sample in samples])
        return np.maximum(medians / (0.6745 * np.sqrt(gain)), ROUNDING / 100)

    @cached_property
    def noisy(self) -> bool:
        return bool((self.noise > 1e-3 * self.change)[self.moving].any())

    def size(self, series: Series) -> Float[np.ndarray, " field"]:
        """Root mean squares over time and valid cells."""
        others = (0, *range(2, series.ndim))
        return np.sqrt(np.mean(series**2, axis=others, where=self.valid))

    def per_field(self, numbers: Float[np.ndarray, " field"]) -> Float[np.ndarray, "field *ones"]:
        return numbers.reshape(-1, *[1] * len(self.grid.axes))

    def physical(self, series: Series) -> Series:
        values = self.per_field(self.shift) + self.per_field(self.scale) * series
        return np.where(self.valid, values, np.nan)


def record_of(frames: Series, grid: Grid) -> Record:
    if len(frames) < FEWEST_FRAMES:
        raise PdecastError(
            f"fitting terms takes at least {FEWEST_FRAMES} frames, not {len(frames)}"
        )
    frames = frames[-MOST_FRAMES:].astype(np.float64)
    valid = np.isfinite(frames).all(axis=0)
    cells = [frames[:, field, where] for field, where in enumerate(valid)]
    kept = np.flatnonzero([field.size > 0 and np.ptp(field) > 0 for field in cells])

    # Equations are sparse about zero, so a mean comes off only if it would drown the spread.
    means = np.array([cells[field].mean() for field in kept])
    spreads = np.array([cells[field].std() for field in kept])
    shift = np.where(np.abs(means) > 30 * spreads, means, 0.0)
    scale = np.hypot(means - shift, spreads)
    for pair in complex_pairs([grid.fields[field] for field in kept]):
        shift[list(pair)] = 0.0
        scale[list(pair)] = np.hypot(means, spreads)[list(pair)].max()

    column = (-1, *[1] * len(grid.axes))
    values = (frames[:, kept] - shift.reshape(column)) / scale.reshape(column)
    if not valid[kept].all():
        values = copy_cells(values, nearest_valid(valid[kept]))
    return Record(values, grid, kept, shift, scale, valid[kept])


def complex_pairs(names: list[str]) -> list[tuple[int, int]]:
    """The indices of the real and imaginary parts of each complex field."""
    stems = [name.removesuffix("_real") for name in names if name.endswith("_real")]
    return [
        (names.index(f"{stem}_real"), names.index(f"{stem}_imag"))
        for stem in stems
        if f"{stem}_imag" in names
    ]


def nearest_valid(
    valid: Bool[np.ndarray, "field *space"], along: int | None = None
) -> Int[np.ndarray, "field *space"]:
    """The flat index of each cell's nearest valid one in its field, if possible `along` an axis."""
    far = max(valid.shape)
    spacing = [far**3, *(1 if along in (None, axis) else far for axis in range(valid.ndim - 1))]
    nearest = ndimage.distance_transform_edt(
        ~valid, sampling=spacing, return_distances=False, return_indices=True
    )
    return np.ravel_multi_index(tuple(nearest), valid.shape)


def copy_cells(series: Series, donors: Int[np.ndarray, "field *space"]) -> Series:
    return np.take(series.reshape(len(series), -1), donors, axis=1)
