"""A study: its data sets, models and experiments, as a study file declares them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge

from pdecast.errors import PdecastError
from pdecast.experiments.evaluation import EvaluationSettings
from pdecast.settings import Count, Natural, Positive, Settings, Some
from pdecast.sources.simulate.base import Equation
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import MIN_STARTS
from pdecast.trajectories.subsample import check_subsampling

Cells = Some[Annotated[int, Ge(4)]]


@dataclass(frozen=True, kw_only=True)
class Recipe[Physics: Equation](Settings):
    """How to simulate a data set."""

    trajectories: Annotated[int, Ge(MIN_STARTS)]
    per_shard: Count
    """Trajectories per simulation job."""
    frames: Count
    interval: Positive
    solver_grid: Cells
    grid: Cells
    seed: Natural = 0
    physics: Physics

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
            raise ValueError(
                f"physics must allow {MIN_STARTS} different starts, one for each split"
            )
        if self.trajectories > self.physics.distinct_runs:
            raise ValueError(f"physics allows only {self.physics.distinct_runs} trajectories")


@dataclass(frozen=True, kw_only=True)
class Experiment(Settings):
    models: Some[str]
    datasets: Some[str]
    jointly: bool = True
    """Whether one model learns all the data sets, or each data set gets its own."""
    training: dict[str, Any] = field(default_factory=dict)
    """Changes to the study's training settings."""


@dataclass(frozen=True, kw_only=True)
class Study(Settings):
    context: Annotated[int, Ge(2)] = 16
    seeds: Some[Natural] = (0,)
    recipe_version: Natural | Literal["code"] = "code"
    """What marks a result as out of date: any change to its code, or a change to this number."""
    datasets: dict[str, Any]
    """A `Recipe` by equation name, once loaded."""
    models: dict[str, Any] = field(default_factory=dict)
    """A trainable method's settings by its name, once loaded."""
    training: TrainingSettings = field(default_factory=TrainingSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    experiments: dict[str, Experiment]
