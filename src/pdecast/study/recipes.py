"""Where a config says that a data set comes from: a solver, a benchmark, or the user's files."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge

from pdecast.errors import PdecastError
from pdecast.settings import Count, Natural, Positive, Settings, Some, unkeyed_default
from pdecast.sources.apebench import TEST_SEED
from pdecast.sources.simulate.base import Equation
from pdecast.trajectories.grid import Sampling
from pdecast.trajectories.splits import MIN_STARTS, SplitRule
from pdecast.trajectories.subsample import check_subsampling

Cells = Some[Annotated[int, Ge(4)]]


@dataclass(frozen=True, kw_only=True)
class AtHand(Settings):
    trajectories: Count
    """The first so many of each file."""
    most_files: Count | None = None
    exclude: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Simulated[Physics: Equation](Settings):
    source: Literal["simulate"] = "simulate"
    trajectories: Annotated[int, Ge(MIN_STARTS)]
    per_shard: Count
    """Trajectories per simulation job."""
    frames: Count
    interval: Positive
    solver_grid: Cells
    grid: Cells
    seed: Natural = 0
    physics: Physics
    split: SplitRule | None = None
    """In place of the study's rule."""
    at_hand: AtHand | None = None
    """With this, any of PDEBench's files in the config's `pdebench.folder` are used instead."""

    @property
    def sampling(self) -> Sampling:
        return self.physics.sampling

    def __post_init__(self) -> None:
        axes, sampling = len(self.physics.domain), self.physics.sampling
        if not len(self.solver_grid) == len(self.grid) == axes:
            raise ValueError(f"solver_grid and grid need {axes} numbers each")
        if sampling == "spectral" and any(cells % 2 for cells in self.solver_grid):
            raise ValueError("solver_grid must be even for a Fourier basis")
        try:
            check_subsampling(self.solver_grid, self.grid, sampling)
        except PdecastError as error:
            raise ValueError(f"grid does not fit solver_grid: {error}") from None
        if self.physics.distinct_starts < MIN_STARTS:
            raise ValueError(f"physics must allow {MIN_STARTS} starts, one for each split")
        if self.trajectories > self.physics.distinct_runs:
            raise ValueError(f"physics allows only {self.physics.distinct_runs} trajectories")


@dataclass(frozen=True, kw_only=True)
class Downloaded(Settings):
    sampling: ClassVar[Sampling] = "cell_means"

    source: Literal["download"] = "download"
    grid: Cells
    files: Some[str] = ("*",)
    """Names from the catalogue, or patterns with * and ?."""
    exclude: tuple[str, ...] = ()
    trajectories: Count | None = None
    """Only the first so many of each file."""
    frames: Count | None = None
    stand_in: bool = False
    """Fetch small made-up files from loopback instead."""
    split: SplitRule | None = None


@dataclass(frozen=True, kw_only=True)
class Generated(Settings):
    """By APEBench's package. The data set's name says which scenario."""

    source: Literal["apebench"] = "apebench"
    trajectories: Count = 30
    frames: Count = 116
    seed: Natural = TEST_SEED
    split: SplitRule | None = None


@dataclass(frozen=True, kw_only=True)
class Own(Settings):
    source: Literal["files"] = "files"
    files: str | Some[str]
    """Paths, or patterns with * and **."""
    join: Literal["trajectories", "time"] | None = None
    """Whether the files are separate runs or stretches of one. Needed where they look like one."""
    skip: Natural = 0
    every: Count = 1
    frames: Count | None = None
    """Of each trajectory: drop `skip` frames, take every n-th, and keep the first so many."""
    grid: Cells | None = None
    split: SplitRule = "auto"
    # As the options of `pdecast inspect`.
    fields: str | tuple[str, ...] | None = None
    time_axis: int | str | None = None
    axes: str | tuple[str, ...] | None = None
    shape: str | tuple[Count, ...] | None = unkeyed_default(None)
    dt: Positive | None = None
    dx: Positive | tuple[Positive, ...] | None = None
    periodic: bool | str | tuple[str, ...] | None = None


type Recipe = Simulated[Equation] | Downloaded | Generated | Own
