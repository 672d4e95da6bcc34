"""What a forecaster is told about its frames, besides their values."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

Boundary = Literal["periodic", "wall", "open"]
Sampling = Literal["cell_means", "spectral"]
"""What a grid value is: the mean over a finite volume, or a sample of a Fourier series."""


@dataclass(frozen=True, eq=False)
class Axis:
    """A space axis. Its points ascend, and a periodic one does not repeat its first point."""

    name: str
    points: Float[np.ndarray, " cell"]
    boundary: Boundary
    inferred: bool = False
    """Whether the boundary was told from the frames, and not stated."""

    @property
    def periodic(self) -> bool:
        return self.boundary == "periodic"

    @property
    def spacing(self) -> float:
        """The mean distance between neighbours."""
        return float(self.points[-1] - self.points[0]) / (len(self.points) - 1)


@dataclass(frozen=True, eq=False)
class Grid:
    """Where and when frames were sampled, and what they hold."""

    axes: tuple[Axis, ...]
    interval: float
    """The time between frames, which are evenly spaced."""
    fields: tuple[str, ...]
    dataset: str = ""
    """The data set's name. Models with layers per data set pick them by it."""
    mask: Bool[np.ndarray, "field *space"] | None = None
    """True where a field has no data, such as land. Frames hold NaN there and nowhere else."""
    time_unit: str = ""
    """That of `interval`, such as "hours", if the data names one."""
    static: dict[str, Float[np.ndarray, "*space"]] = field(default_factory=dict)
    """Fields that are stored without time, such as a depth. They are not among `fields`."""
    given: dict[str, Float[np.ndarray, "time *space"]] = field(default_factory=dict)
    """Inputs, from the context's first frame to the forecast's last. Nor are these."""
    days_in_year: float = 365.25
    """In the data's calendar."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.points) for axis in self.axes)

    @property
    def periodic(self) -> tuple[bool, ...]:
        return tuple(axis.periodic for axis in self.axes)
