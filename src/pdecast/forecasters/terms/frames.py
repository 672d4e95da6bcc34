"""The context as the fit sees it: fields of size one, with no gaps and a known noise level."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from math import comb

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.trajectories.grid import Axis, Grid

type Series = Float[np.ndarray, "time field *space"]

ROUNDING = 1e-13
LONGEST_CLEAN_AXIS, LONGEST_NOISY_AXIS = 1100, 600
"""Thinning blurs where a wall lies, which matters only if the frames are precise."""


@dataclass(frozen=True, eq=False)
class Units:
    """Physical values are `shift + scale * values`, and time is counted in frames."""

    grid: Grid
    kept: Int[np.ndarray, " field"]
    """Which of the grid's fields these are. One that is the same everywhere is left out."""
    shift: Float[np.ndarray, " field"]
    scale: Float[np.ndarray, " field"]
    moving: Int[np.ndarray, " moving"]
    """The fields that need an equation. The others can only be coefficients."""
    _: KW_ONLY
    given_from: float = 0.0
    given_step: float = 1.0
    """The time of the first frame of the grid's given fields, and that between their frames."""

    @cached_property
    def given_times(self) -> Float[np.ndarray, " time"]:
        frames = min(map(len, self.grid.given.values()), default=0)
        return self.given_from + self.given_step * np.arange(frames)

    @property
    def names(self) -> list[str]:
        return [self.grid.fields[field] for field in self.kept]

    @cached_property
    def valid(self) -> Bool[np.ndarray, "field *space"]:
        shape = (len(self.grid.fields), *self.grid.shape)
        return (np.ones(shape, bool) if self.grid.mask is None else ~self.grid.mask)[self.kept]

    @cached_property
    def masked(self) -> bool:
        return not self.valid.all()

    def size(self, series: Series) -> Float[np.ndarray, " field"]:
        """Root mean squares over time and valid cells."""
        return np.sqrt(np.mean(series**2, axis=(0, *range(2, series.ndim)), where=self.valid))

    def per_field(self, numbers: Float[np.ndarray, " field"]) -> Float[np.ndarray, "field *ones"]:
        return numbers.reshape(-1, *[1] * len(self.grid.axes))

    def scaled(self, frames: Series) -> Series:
        """The kept fields of physical frames. Masked cells copy their nearest valid ones."""
        values = (frames[:, self.kept] - self.per_field(self.shift)) / self.per_field(self.scale)
        return copy_cells(values, nearest_valid(self.valid)) if self.masked else values

    def physical(self, states: Series) -> Series:
        """The kept fields in their own units, without any hidden velocities."""
        values = self.per_field(self.scale) * states[:, : len(self.kept)]
        return np.where(self.valid, self.per_field(self.shift) + values, np.nan)


@dataclass(frozen=True, eq=False)
class NormalisedFrames(Units):
    """The last frame is at time zero."""

    values: Series
    settings: TermsSettings
    _: KW_ONLY
    earlier: Series | None = None
    """The frames before these, in the same units. They are kept only to average out noise."""

    @property
    def whole(self) -> "NormalisedFrames":
        """With the earlier frames."""
        if self.earlier is None:
            return self
        return replace(self, values=np.concatenate([self.earlier, self.values]), earlier=None)

    @property
    def is_long(self) -> bool:
        return len(self.values) > self.settings.most_frames

    @property
    def scaling(self) -> Units:
        """All that an equation keeps of its frames."""
        parts = (self.grid, self.kept, self.shift, self.scale, self.moving)
        return Units(*parts, given_from=self.given_from)

    @cached_property
    def change(self) -> Float[np.ndarray, " field"]:
        """The typical difference between one frame and the next."""
        return self.size(np.diff(self.values, axis=0))

    @cached_property
    def noise(self) -> Float[np.ndarray, " field"]:
        """The deviation of white noise, which alone survives differencing along every axis."""
        rough, gain = self.values if self.is_long else self.values[-12:], 1.0
        inner = np.where(self.valid, rough, np.nan)
        for axis in (0, *range(2, rough.ndim)):
            order = min(16 // (rough.ndim - 2) if axis else 6, rough.shape[axis] // 2)
            inner = np.diff(inner, order, axis=axis)
            gain *= comb(2 * order, order)
        samples = [np.abs(field[np.isfinite(field)]) for field in inner.swapaxes(0, 1)]
        medians = np.array([np.median(sample) if sample.size else 0.0 for sample in samples])
        return np.maximum(medians / (0.6745 * np.sqrt(gain)), ROUNDING / 100)

    @cached_property
    def roughness(self) -> Float[np.ndarray, " field"]:
        """Of the last change: near zero if the grid resolves it, and about a half at a shock."""
        change, space = np.diff(self.values[-2:], axis=0)[0], tuple(range(1, self.values.ndim - 1))
        first, fourth = (
            sum(np.sum(np.diff(change, order, axis=axis) ** 2, axis=space) for axis in space)
            for order in (1, 4)
        )
        return np.sqrt(fourth / (64 * first + 1e-300))

    @cached_property
    def noisy(self) -> bool:
        return bool((self.noise > self.settings.noise_threshold * self.change)[self.moving].any())

    @property
    def noise_share(self) -> float:
        """As a share of the change between frames."""
        return float(np.mean((self.noise / self.change)[self.moving])) if self.noisy else 0.0

    def beyond_noise(
        self, errors: Float[np.ndarray, " moving"], change: Float[np.ndarray, " moving"]
    ) -> float:
        """A step's errors as a share of its change, without the part of either that is noise."""
        noise = self.noise[self.moving] ** 2 if self.noisy else 0.0
        signal = np.maximum(change**2 - 2 * noise, 0.1 * noise)
        return float(np.mean(np.sqrt(np.maximum(errors**2 - 1.5 * noise, 0) / (signal + 1e-100))))


def normalise(frames: Series, grid: Grid, settings: TermsSettings) -> NormalisedFrames:
    if len(frames) < 2:
        raise PdecastError(f"fitting terms takes at least 2 frames, not {len(frames)}")
    if short := [name for name, each in grid.given.items() if len(each) < len(frames)]:
        raise PdecastError(f"the given field {short[0]} has fewer frames than the context")
    unused = max(0, len(frames) - settings.most_frames)
    given = {name: each[unused:] for name, each in grid.given.items()}
    data = _scaled(frames[unused:].astype(np.float64), replace(grid, given=given), settings)
    if not (unused and data.moving.size and data.noisy):
        return data
    earlier = data.scaled(frames[:unused])
    if not np.isfinite(earlier).all():
        return data
    grid = without_gaps(replace(data.grid, given=grid.given))
    return replace(data, grid=grid, earlier=earlier, given_from=1.0 - len(frames))


def _scaled(frames: Series, grid: Grid, settings: TermsSettings) -> NormalisedFrames:
    grid = without_gaps(grid)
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

    grid = replace(grid, mask=None if valid.all() else ~valid)
    scaling = Units(grid, kept, shift, scale, moving=kept)
    values = scaling.scaled(frames)
    moving = np.flatnonzero(scaling.size(np.diff(values, axis=0)) > ROUNDING)
    first = 1.0 - len(frames)
    return NormalisedFrames(grid, kept, shift, scale, moving, values, settings, given_from=first)


def without_gaps(grid: Grid) -> Grid:
    """With cells that a static or given field lacks copying their nearest, or zero if all do."""

    def filled(series: Float[np.ndarray, "time *space"]) -> Float[np.ndarray, "time *space"]:
        series, valid = series.astype(np.float64, copy=False), np.isfinite(series)
        if valid.all():
            return series
        return series.ravel()[nearest_valid(valid)] if valid.any() else np.zeros(valid.shape)

    static = {name: filled(each[None])[0] for name, each in grid.static.items()}
    return replace(grid, static=static, given={k: filled(each) for k, each in grid.given.items()})


def thinned(data: NormalisedFrames, frames: Series) -> NormalisedFrames:
    """On fewer points of a very long bounded axis, whose dense modes cost its length squared.

    The axis keeps its ends and its stretching. A spline cannot cross a mask.
    """
    grid, longest = data.grid, LONGEST_NOISY_AXIS if data.noisy else LONGEST_CLEAN_AXIS
    axes = []
    for axis, count in zip(grid.axes, grid.shape, strict=True):
        if not axis.periodic and count > longest and grid.mask is None:
            places = np.linspace(0, count - 1, 2 * longest // 3)
            axis = replace(axis, points=np.interp(places, np.arange(count), axis.points))
        axes.append(axis)
    if tuple(axes) == grid.axes:
        return data
    frames = resample(frames[-len(data.whole.values) :], grid.axes, axes)
    static, given = (
        {name: resample(each, grid.axes, axes) for name, each in stored.items()}
        for stored in (grid.static, grid.given)
    )
    grid = replace(grid, axes=tuple(axes), static=static, given=given)
    return normalise(frames, grid, data.settings)


def resample(values: np.ndarray, source: Sequence[Axis], target: Sequence[Axis]) -> np.ndarray:
    """Interpolate along the last dimensions by quintic splines."""
    for index, (old, new) in enumerate(zip(source, target, strict=True), -len(source)):
        if not np.array_equal(old.points, new.points):
            from scipy.interpolate import make_interp_spline  # Slow to import, and seldom needed.

            degree = min(5, len(old.points) - 1)
            values = make_interp_spline(old.points, values, degree, axis=index)(new.points)
    return values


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
