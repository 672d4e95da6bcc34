"""What an equation provides, and how its runs become trajectories."""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.settings import Settings
from pdecast.trajectories.contract import make_trajectories
from pdecast.trajectories.grid import Axis, Boundary, Grid, Sampling
from pdecast.trajectories.streams import Stream, streams_of

logger = logging.getLogger(__name__)

type Frame = Float[np.ndarray, "field *space"]

# All our equations are scaled so that their fields stay within a few orders of one.
BLOWN_UP = 1e6


class DivergedError(PdecastError):
    """A solver left the range of physical solutions."""


@dataclass(frozen=True)
class Run:
    frames: Iterator[Frame]
    """The initial state, then one frame per interval, without end."""
    parameters: dict[str, float] = field(default_factory=dict)


class Equation(Settings, ABC):
    """A family of runs. A subclass is a dataclass whose fields are the config's `physics`.

    Import the solver inside the function that uses it: the Snakefile loads these classes to
    check the config, and pdecast installs without the solvers.
    """

    fields: ClassVar[tuple[str, ...]]
    domain: ClassVar[tuple[tuple[float, float], ...]]
    sampling: ClassVar[Sampling]
    boundary: ClassVar[Boundary] = "periodic"

    @abstractmethod
    def run(self, index: int, seed: int, grid: Grid) -> Run:
        """The family's member `index`, which depends on nothing but these arguments."""

    @property
    def distinct_starts(self) -> float:
        return math.inf

    @property
    def distinct_runs(self) -> float:
        return math.inf

    def grid(self, shape: tuple[int, ...], interval: float) -> Grid:
        offset = 0.5 if self.sampling == "cell_means" else 0.0
        axes = tuple(
            Axis(name, low + (high - low) * (np.arange(cells) + offset) / cells, self.boundary)
            for name, (low, high), cells in zip("xyz", self.domain, shape, strict=False)
        )
        return Grid(axes, interval, self.fields)


def simulate(
    family: Equation, indices: range, seed: int, grid: Grid, frames: int
) -> Iterator[Stream]:
    for index in indices:
        logger.info("solving trajectory %d", index)
        try:
            yield from streams_of(record(family.run(index, seed, grid), frames, grid))
        except DivergedError as error:
            raise PdecastError(f"{type(family).__name__}, trajectory {index}: {error}") from error


def record(run: Run, frames: int, grid: Grid) -> xr.Dataset:
    """Solve `run` for so many frames, as one float32 trajectory."""
    values = np.empty((1, frames, len(grid.fields), *grid.shape), np.float32)
    for number, frame in zip(range(frames), run.frames, strict=False):
        if not np.abs(frame).max() < BLOWN_UP:
            raise DivergedError(f"the solution blew up at frame {number}")
        values[0, number] = frame
    return make_trajectories(
        values, grid, {name: [value] for name, value in run.parameters.items()}
    )
