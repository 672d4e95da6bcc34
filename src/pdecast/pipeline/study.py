"""A study: its data sets, models and experiments, as a study file declares them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge

from pdecast.experiments.evaluation import EvaluationSettings
from pdecast.settings import Natural, Settings, Some
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import SplitRule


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
    split: SplitRule = "by_start"
    datasets: dict[str, Any]
    """A `Recipe` by name, once loaded."""
    models: dict[str, Any] = field(default_factory=dict)
    """A trainable method's settings by its name, once loaded."""
    training: TrainingSettings = field(default_factory=TrainingSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    experiments: dict[str, Experiment]
    llm: Any = None
    """The language-model study: an `LlmStudy`, once loaded."""

    def split_of(self, dataset: str) -> SplitRule:
        return self.datasets[dataset].split or self.split
