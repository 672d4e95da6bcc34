"""The interval and the spacings that a model was trained at, and how other frames differ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from pdecast.trajectories.grid import Grid

# Stored times and coordinates are rounded, and months are uneven.
TOLERANCE = 0.02
SECONDS = {
    name: seconds
    for seconds, names in {
        1e-9: "ns nanosecond",
        1e-6: "us microsecond",
        1e-3: "ms millisecond",
        1: "s sec second",
        60: "min minute",
        3600: "h hr hour",
        86400: "d day",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Resolution:
    interval: float
    time_unit: str
    spacings: Sequence[float]
    shape: Sequence[int]

    @classmethod
    def of(cls, grid: Grid) -> Self:
        spacings = [axis.spacing if len(axis.points) > 1 else 0.0 for axis in grid.axes]
        return cls(float(grid.interval), grid.time_unit, spacings, list(grid.shape))

    def mismatch(self, given: Self, *, same_shape: bool) -> str | None:
        """How `given` differs from what the model was trained at, and what the user can do."""
        ratio = self.interval / given.interval
        if (own := seconds_in(self.time_unit)) and (other := seconds_in(given.time_unit)):
            ratio *= own / other
        if not _same(ratio, 1):
            cure = "If the file's times are missing or in other units, give --dt"
            if _same(ratio, round(ratio)):
                cure = f"Use frames {round(ratio)} times as far apart, with --every"
            return (
                f"the checkpoint was trained on frames {self._interval} apart, and these are "
                f"{given._interval} apart. {cure}"
            )
        if not all(map(_same, self.spacings, given.spacings)):
            return (
                f"the checkpoint was trained at a spacing of {_listed(self.spacings)}, and this "
                f"grid has {_listed(given.spacings)}. If the file's coordinates are missing or in "
                "other units, give --dx"
            )
        if same_shape and self.shape != given.shape:
            return (
                f"the checkpoint was trained on {_listed(self.shape)} cells, and this grid has "
                f"{_listed(given.shape)}. Give it a box of that size"
            )
        return None

    @property
    def _interval(self) -> str:
        return f"{self.interval:.6g} {self.time_unit}".rstrip()


def seconds_in(unit: str) -> float | None:
    name = unit.lower()
    return SECONDS.get(name) or SECONDS.get(name.removesuffix("s"))


def _same(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=TOLERANCE)


def _listed(numbers: Sequence[float]) -> str:
    return " × ".join(f"{each:.6g}" for each in numbers)
