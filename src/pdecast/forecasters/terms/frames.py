"""The context as the fit sees it: fields of size one, with no gaps and a known noise level."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import comb, prod

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.scores import blocks
from pdecast.trajectories.grid import Axis, Grid

type Series = Float[np.ndarray, "time field *space"]

type Frame = Float[np.ndarray, "field *space"]

ROUNDING = 1e-13
CACHE_VALUES = 40_000
"""So many fit the processor's cache, with the few arrays that are made from them."""
LARGE = 8192
"""From so many values in a frame on, the search takes short cuts. With fewer they save little."""
NOISE_SAMPLES = 200_000
"""So many values of a field give its noise to a few parts in a thousand."""
MOST_NOISY_VALUES = 2**22
"""Earlier frames are added up to this many values, which average out enough of the noise."""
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

    def size(self, series: Iterable[Frame]) -> Float[np.ndarray, " field"]:
        """Root mean squares over time and valid cells."""
        frames = (np.where(self.valid, each, 0) for each in series) if self.masked else series
        flat = (each.reshape(len(each), -1) for each in frames)
        return np.sqrt(np.mean([np.vecdot(each, each) for each in flat], axis=0) / self._cells)

    @cached_property
    def _cells(self) -> Int[np.ndarray, " field"]:
        return np.array([np.count_nonzero(field) for field in self.valid])

    def per_field(self, numbers: Float[np.ndarray, " field"]) -> Float[np.ndarray, "field *ones"]:
        return numbers.reshape(-1, *[1] * len(self.grid.axes))

    def scaled(self, frames: Series) -> Series:
        """The kept fields of physical frames. Masked cells copy their nearest valid ones."""
        values = np.empty((len(frames), len(self.kept), *frames.shape[2:]))
        donors = nearest_valid(self.valid) if self.masked else None
        for frame, into in zip(frames, values, strict=True):
            np.subtract(frame[self.kept], self.per_field(self.shift), out=into)
            into /= self.per_field(self.scale)
            if donors is not None:
                into[:] = into.take(donors)
        return values

    def physical(self, states: Series) -> Series:
        """The kept fields in their own units, without any hidden velocities."""
        values = self.per_field(self.scale) * states[:, : len(self.kept)]
        values += self.per_field(self.shift)
        if self.masked:
            np.copyto(values, np.nan, where=~self.valid)
        return values


@dataclass(frozen=True, eq=False)
class NormalisedFrames(Units):
    """The last frame is at time zero."""

    values: Series
    settings: TermsSettings
    _: KW_ONLY
    earlier: Series | None = None
    """The frames before these, in the same units. They are kept only to average out noise."""
    original: "NormalisedFrames | None" = None
    """The frames that these are a thumbnail of. They decide what is noise and what is large."""
    precision: type[np.floating] = np.float64
    """That which the frames were stored in. A forecast has no use for more."""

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
    def is_large(self) -> bool:
        return (self.original or self).values[0].size >= LARGE

    @property
    def scaling(self) -> Units:
        """All that an equation keeps of its frames."""
        parts = (self.grid, self.kept, self.shift, self.scale, self.moving)
        return Units(*parts, given_from=self.given_from)

    @cached_property
    def change(self) -> Float[np.ndarray, " field"]:
        """The typical difference between one frame and the next."""
        return self.size(differences(self.values))

    @cached_property
    def noise(self) -> Float[np.ndarray, " field"]:
        """The deviation of white noise, which alone survives differencing along every axis."""
        if self.original:
            return self.original.noise
        frames = self.values if self.is_long else self.values[-12:]
        count, _, *shape = frames.shape
        orders = [min(6, count // 2), *(min(16 // len(shape), each // 2) for each in shape)]
        samples = prod(each - order for each, order in zip((count, *shape), orders, strict=True))
        stride = max(1, int((samples / NOISE_SAMPLES) ** (1 / len(shape))))
        medians = []
        for field, valid in zip(frames.swapaxes(0, 1), self.valid, strict=True):
            rough = np.stack(
                [
                    _difference(
                        each if valid.all() else np.where(valid, each, np.nan), orders[1:], stride
                    )
                    for each in field
                ]
            )
            rough = np.diff(rough, orders[0], axis=0)
            sample = np.abs(rough[np.isfinite(rough)])
            medians.append(np.median(sample) if sample.size else 0.0)
        gain = prod(float(comb(2 * order, order)) for order in orders)
        return np.maximum(np.array(medians) / (0.6745 * np.sqrt(gain)), ROUNDING / 100)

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


def differences(series: Iterable[Frame]) -> Iterator[Frame]:
    """From each frame to the next, one at a time, since large frames leave no room for all."""
    return (after - before for before, after in pairwise(series))


def pieces(series: np.ndarray, values: int = CACHE_VALUES) -> list[slice]:
    """Shorter `blocks`, for work that makes many arrays of each."""
    return blocks(series, values=values)


def _difference(values: np.ndarray, orders: Sequence[int], stride: int) -> np.ndarray:
    """Of the given order along each axis, at every `stride`-th point."""
    for order in orders:
        weights = np.array([(-1.0) ** lag * comb(order, lag) for lag in range(order + 1)])
        values = sliding_window_view(values, order + 1, axis=0)[::stride] @ weights
        values = np.ascontiguousarray(np.moveaxis(values, 0, -1))
    return values


def normalise(frames: Series, grid: Grid, settings: TermsSettings) -> NormalisedFrames:
    if len(frames) < 2:
        raise PdecastError(f"fitting terms takes at least 2 frames, not {len(frames)}")
    if short := [name for name, each in grid.given.items() if len(each) < len(frames)]:
        raise PdecastError(f"the given field {short[0]} has fewer frames than the context")
    unused = max(0, len(frames) - settings.most_frames)
    given = {name: each[unused:] for name, each in grid.given.items()}
    data = _scaled(frames[unused:], replace(grid, given=given), settings)
    first = max(0, len(frames) - MOST_NOISY_VALUES // frames[0].size)
    if not (first < unused and data.moving.size and data.noisy):
        return data
    earlier = data.scaled(frames[first:unused])
    if not np.isfinite(earlier).all():
        return data
    grid = without_gaps(replace(data.grid, given=grid.given))
    return replace(data, grid=grid, earlier=earlier, given_from=1.0 - len(frames))


def _scaled(frames: Series, grid: Grid, settings: TermsSettings) -> NormalisedFrames:
    grid = without_gaps(grid)
    valid = np.isfinite(frames).all(axis=0)
    moments = [_moments(frames[:, field], where) for field, where in enumerate(valid)]
    kept = np.flatnonzero([spread > 0 for _, spread in moments])

    # Equations are sparse about zero, so a mean comes off only if it would drown the spread.
    means, spreads = np.array(moments)[kept].T
    shift = np.where(np.abs(means) > 30 * spreads, means, 0.0)
    scale = np.hypot(means - shift, spreads)
    for pair in complex_pairs([grid.fields[field] for field in kept]):
        shift[list(pair)] = 0.0
        scale[list(pair)] = np.hypot(means, spreads)[list(pair)].max()

    grid = replace(grid, mask=None if valid.all() else ~valid)
    scaling = Units(grid, kept, shift, scale, moving=kept)
    values = scaling.scaled(frames)
    moving = np.flatnonzero(scaling.size(differences(values)) > ROUNDING) if kept.size else kept
    parts = (grid, kept, shift, scale, moving, values, settings)
    with np.errstate(over="ignore"):
        is_single = np.array_equal(frames[-1], frames[-1].astype(np.float32), equal_nan=True)
    precision = np.float32 if is_single else np.float64
    return NormalisedFrames(*parts, given_from=1.0 - len(frames), precision=precision)


def _moments(
    field: Float[np.ndarray, "time *space"], valid: Bool[np.ndarray, "*space"]
) -> tuple[float, float]:
    """The mean and the deviation. That is exactly zero if all valid values are the same."""
    if not valid.any():
        return 0.0, 0.0
    where = ... if valid.all() else valid
    origin, means, variances = np.float64(field[0][where].flat[0]), [], []
    for frame in field:
        cells = (frame[where] - origin).ravel()
        means.append(cells.mean())
        cells -= means[-1]
        variances.append(cells @ cells / cells.size)
    return float(origin + np.mean(means)), float(np.sqrt(np.mean(variances) + np.var(means)))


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
