"""The way from a file's arrays to the frames that forecasters take, and back.

Forecasters want real fields on ascending points, without a periodic axis's repeated end.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr
from jaxtyping import Float, Inexact, Int

from pdecast.api.preprocess.imaginary import is_real
from pdecast.api.preprocess.periodicity import find_seam, repeats_end
from pdecast.errors import PdecastError
from pdecast.sources.readers.coordinates import not_a_box
from pdecast.sources.readers.names import compass, stem
from pdecast.trajectories.contract import space_dims
from pdecast.trajectories.grid import Axis, Boundary

type Stored = Mapping[str, Inexact[np.ndarray, " time *space"]]
type Packed = Float[np.ndarray, "time field *space"]

GUESS = "a guess: its ends are flat or mere noise"


@dataclass(frozen=True)
class RealField:
    """A real field: a stored one, or a part of a complex one."""

    name: str
    field: str
    imaginary: bool = False

    def of(self, stored: Stored) -> Float[np.ndarray, " time *space"]:
        return (np.imag if self.imaginary else np.real)(stored[self.field])


@dataclass(frozen=True, eq=False)
class Alignment:
    """How an axis in the file maps to the forecasters' axis."""

    axis: Axis
    take: Int[np.ndarray, " cell"]
    """For each of the axis's points, its index in the file."""
    give: Int[np.ndarray, " stored"]
    """For each of the file's points, its index on the axis."""
    evidence: str = ""
    """Why the boundary is what it is."""

    @property
    def guessed(self) -> bool:
        return self.evidence == GUESS

    @property
    def repeats_end(self) -> bool:
        return len(self.take) < len(self.give)

    @property
    def even(self) -> bool:
        return _is_even(self.axis.points)


@dataclass(frozen=True)
class Layout:
    parts: tuple[RealField, ...]
    alignments: tuple[Alignment, ...]

    def pack(self, stored: Stored) -> Packed:
        return self.align(np.stack([part.of(stored) for part in self.parts], axis=1, dtype=float))

    def align(self, frames: Packed) -> Packed:
        """Put frames on the forecasters' points."""
        return _gathered(frames, [each.take for each in self.alignments])

    def unpack(self, frames: Packed) -> Packed:
        """Put frames back on the file's own points."""
        return _gathered(frames, [each.give for each in self.alignments])


def find_layout(dataset: xr.Dataset, stored: Stored) -> Layout:
    """Work out the layout from the context's frames, `stored`, and from no others."""
    parts = real_fields(stored)
    coordinates = [dataset[dim] for dim in space_dims(dataset)]
    ascending = Layout(parts, tuple(map(in_ascending_order, coordinates)))
    frames = ascending.pack(stored)
    pairs = enumerate(zip(ascending.alignments, coordinates, strict=True))
    return Layout(parts, tuple(_with_boundary(a, c, frames, index) for index, (a, c) in pairs))


def guesses_revised(layout: Layout, dataset: xr.Dataset, stored: Stored) -> Layout:
    """The same layout, with each boundary that was a guess judged from a longer record."""
    if not any(each.guessed for each in layout.alignments):
        return layout
    pairs = zip(layout.alignments, find_layout(dataset, stored).alignments, strict=True)
    revised = tuple(new if old.guessed and not new.guessed else old for old, new in pairs)
    return Layout(layout.parts, revised)


def real_fields(stored: Stored) -> tuple[RealField, ...]:
    parts = tuple(part for name, values in stored.items() for part in _parts(name, values))
    if len({part.name for part in parts}) < len(parts):
        raise PdecastError("a complex field's parts have the names of other fields; use --fields")
    return parts


def _parts(name: str, values: Inexact[np.ndarray, " time *space"]) -> list[RealField]:
    if is_real(values):
        return [RealField(name, name)]
    return [RealField(f"{name}_real", name), RealField(f"{name}_imag", name, imaginary=True)]


def _gathered(frames: Packed, indices: list[Int[np.ndarray, " cell"]]) -> Packed:
    for axis, index in enumerate(indices, start=2):
        if not np.array_equal(index, np.arange(frames.shape[axis])):
            frames = frames.take(index, axis)
    return frames


def in_ascending_order(coordinate: xr.DataArray) -> Alignment:
    name, points = str(coordinate.name), coordinate.values.astype(float)
    if not np.isfinite(points).all():
        raise PdecastError(f"the coordinates of {name} have gaps; --dx replaces them")
    if _is_longitude(coordinate) and np.ptp(points) <= 360:
        across_the_date_line = np.unwrap(points, period=360)
        points = across_the_date_line if _is_even(across_the_date_line) else points
    order = np.argsort(points)
    points = points[order]
    if (np.diff(points) == 0).any():
        raise not_a_box(f"{name} has the same coordinate twice")
    if _is_even(points):
        points = np.linspace(points[0], points[-1], len(points))
    return Alignment(Axis(name, points, "wall"), order, np.argsort(order))


def _is_even(points: Float[np.ndarray, " cell"]) -> bool:
    """Even, but for the rounding of coordinates that were stored in float32 or as short text."""
    even = np.linspace(points[0], points[-1], len(points))
    spacing = abs(even[1] - even[0])
    rounding = min(2 * np.finfo(np.float32).eps * np.abs(points).max(), spacing / 4)
    return bool(np.abs(points - even).max() <= max(rounding, spacing / 100))


def _is_longitude(coordinate: xr.DataArray) -> bool:
    return compass(coordinate.attrs) == "east" or stem(str(coordinate.name)) == "lon"


def _with_boundary(
    alignment: Alignment, coordinate: xr.DataArray, frames: Packed, index: int
) -> Alignment:
    boundary, repeats, evidence = _boundary(alignment, coordinate, frames, index)
    cells = len(alignment.take) - repeats
    is_known = "boundary" in coordinate.attrs or _is_longitude(coordinate)
    axis = Axis(alignment.axis.name, alignment.axis.points[:cells], boundary, inferred=not is_known)
    return Alignment(axis, alignment.take[:cells], alignment.give % cells, evidence)


def _boundary(
    alignment: Alignment, coordinate: xr.DataArray, frames: Packed, index: int
) -> tuple[Boundary, bool, str]:
    """The kind of edge, whether the end point is a repeat, and how we know."""
    axis = alignment.axis
    if stated := coordinate.attrs.get("boundary"):
        repeats = stated == "periodic" and repeats_end(frames, index)
        return stated if stated in ("periodic", "open") else "wall", repeats, "as stated"
    if not alignment.even:
        return "wall", False, "its points are uneven"
    if _is_longitude(coordinate):
        spare_cells = (360 - np.ptp(axis.points)) / axis.spacing
        if min(abs(spare_cells), abs(spare_cells - 1)) < 0.1:
            return "periodic", bool(spare_cells < 0.5), "it circles the globe"
    if compass(coordinate.attrs):
        return "open", False, "it does not circle the globe"
    seam = find_seam(frames, index)
    if not seam.periodic:
        return "wall", False, "its ends do not join up"
    return "periodic", seam.repeats_end, GUESS if seam.quiet else "its ends join up"
