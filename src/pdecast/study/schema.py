"""A study: its data sets, models and experiments, as a study file declares them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge
from pydantic import BeforeValidator

from pdecast.evaluation.embedding import EmbeddingSettings
from pdecast.evaluation.rollouts import EvaluationSettings
from pdecast.settings import Natural, Positive, Settings, Some
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import SplitRule
from pdecast.validation import MayBeBlank

Exhibit = Literal["errors", "curves", "rollouts", "stencils", "embedding", "published"]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value or []


def _for_each_stage(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys(("data", "training", "llm"), value)


@dataclass(frozen=True, kw_only=True)
class Versions(Settings):
    data: Natural | Literal["code"] = "code"
    training: Natural | Literal["code"] = "code"
    llm: Natural | Literal["code"] = "code"


@dataclass(frozen=True, kw_only=True)
class Experiment(Settings):
    models: Some[str]
    datasets: Some[str]
    jointly: bool = True
    """Whether one model learns all the data sets, or each data set gets its own."""
    training: dict[str, Any] = field(default_factory=dict)
    """Changes to the study's training settings."""
    training_by_model: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Further changes for some models, such as the steps that give each the same time."""
    seeds_by_model: dict[str, Some[Natural]] = field(default_factory=dict)
    """In place of the study's seeds."""
    evaluation: dict[str, Any] = field(default_factory=dict)
    pretrained_in: str | None = None
    """An experiment whose models this one fine-tunes."""
    trained_in: str | None = None
    """An experiment whose models this one examines, instead of training any."""
    vary: Annotated[tuple[dict[str, Some[Any]], ...], BeforeValidator(_as_list)] = ()
    """Grids of settings. Each gives every combination of its values."""
    show: Some[Exhibit] = ("errors", "curves", "rollouts")

    @property
    def forecasts(self) -> bool:
        return bool({"errors", "rollouts", "stencils", "published"} & set(self.show))


@dataclass(frozen=True, kw_only=True)
class Tuning(Settings):
    """How each model gets its learning rate, where none is given."""

    rates: Some[Positive]
    dataset: str = "euler"
    """A model that never meets this data set is tuned on its first."""
    training: dict[str, Any] = field(default_factory=dict)
    """Changes to the study's training settings that make the runs short."""
    found: dict[str, Positive] | None = None
    """Rates that this search has already found, with Adan, by model."""


@dataclass(frozen=True, kw_only=True)
class Study(Settings):
    context: Annotated[int, Ge(2)] = 16
    seeds: Some[Natural] = (0,)
    recipe_version: Annotated[Versions, BeforeValidator(_for_each_stage)] = Versions()
    """What marks a result as out of date: any change to its code, or a change to its number."""
    split: SplitRule = "by_start"
    datasets: Annotated[dict[str, Any], MayBeBlank] = field(default_factory=dict)
    """A `Recipe` by name, once loaded."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Further names for methods, so that one can compete with other settings too."""
    models: dict[str, Any] = field(default_factory=dict)
    """A method's settings by its name, once loaded."""
    training: TrainingSettings = field(default_factory=TrainingSettings)
    tuning: Tuning | None = None
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    embedding: EmbeddingSettings = field(default_factory=EmbeddingSettings)
    experiments: dict[str, Experiment] = field(default_factory=dict)
    llm: Any = None
    """The language-model study: an `LlmStudy`, once loaded."""
    speed: Any = None
    """The benchmarks' `SpeedSettings`, once loaded, if the study has any."""

    def split_of(self, dataset: str) -> SplitRule:
        return self.datasets[dataset].split or self.split
