"""What an experiment's `vary` means for each of its models."""

from dataclasses import dataclass, fields
from functools import reduce
from itertools import product
from typing import Any

from pdecast.errors import PdecastError
from pdecast.evaluation.rollouts import EvaluationSettings
from pdecast.forecasters.methods import METHODS
from pdecast.study.schema import Experiment, Study
from pdecast.training.settings import TrainingSettings
from pdecast.validation import check_known, merge, plain, validate

TRAINING_KEYS = {each.name for each in fields(TrainingSettings)}
STARTS = ("pretrained", "scratch")

type Varied = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    label: str
    """`key=value` pairs joined by semicolons."""
    training_label: str
    """The part of the label that tells its run from the experiment's others."""
    evaluation: EvaluationSettings
    model: Any = None
    """The settings to train with, if the method is trained."""
    training: TrainingSettings | None = None
    rate_is_given: bool = False
    after_training: dict[str, Any] | None = None
    """The settings that act only in forecasts, as all do if nothing is trained."""
    pretrained_in: str | None = None
    trained_in: str | None = None


def variants_of(study: Study, name: str, method: str) -> list[Variant]:
    """A key that means nothing to this method is left out, so it may have only one variant."""
    experiment = study.experiments[name]
    choices = [
        dict(zip(keys, values, strict=True))
        for grid in experiment.vary
        if (keys := [key for key in grid if _applies(key, study, experiment, method)])
        for values in product(*(grid[key] for key in keys))
    ]
    variants = [_variant(study, name, method, each) for each in choices or [{}]]
    by_label = {variant.label: variant for variant in variants}
    for variant in variants:
        if variant != by_label[variant.label]:
            raise PdecastError(f"experiments.{name}.vary: two variants read {variant.label}")
    return list(by_label.values())


def check_variants(study: Study, name: str) -> None:
    experiment, where = study.experiments[name], f"experiments.{name}"
    varied = [pair for grid in experiment.vary for pair in grid.items()]
    examined = [each for key, values in varied if key == "trained_in" for each in values]
    examined += filter(None, [experiment.trained_in])
    training = [other for other, each in study.experiments.items() if _trains(each)]
    check_known(f"{where}.trained_in", examined, training)
    pretraining = [other for other in training if not study.experiments[other].pretrained_in]
    check_known(f"{where}.pretrained_in", filter(None, [experiment.pretrained_in]), pretraining)
    if examined and (
        experiment.training or experiment.training_by_model or experiment.pretrained_in
    ):
        raise PdecastError(f"{where}: with trained_in it trains nothing, so it takes no training")
    source = study.experiments.get(experiment.pretrained_in or "")
    if source and not source.jointly and len(source.datasets) > 1:
        raise PdecastError(f"{where}.pretrained_in: that experiment has a model per data set")
    for key in ("training_by_model", "seeds_by_model"):
        check_known(
            f"{where}.{key}", getattr(experiment, key), {**METHODS, **study.aliases, **study.models}
        )
    for key, values in varied:
        if key == "start":
            check_known(f"{where}.vary.start", values, STARTS)
        if not any(_applies(key, study, experiment, method) for method in experiment.models):
            raise PdecastError(f"{where}.vary: {key!r} is nothing that its models can vary here")


def _trains(experiment: Experiment) -> bool:
    return not (experiment.trained_in or any("trained_in" in grid for grid in experiment.vary))


def _applies(key: str, study: Study, experiment: Experiment, method: str) -> bool:
    if key == "shift":
        return True
    if (model := study.models.get(method)) is None:
        return False
    if not _is_trained(study, method):
        return key in plain(model)
    if key == "trained_in" or key in model.after_training:
        return True
    if key == "start":
        return _is_pretrained(study, experiment, method)
    return _trains(experiment) and (key in TRAINING_KEYS or key.split(".")[0] in plain(model))


def _is_trained(study: Study, method: str) -> bool:
    """Of a method that has settings. A user's own has them only if it is trained."""
    known = METHODS.get(study.aliases.get(method, method))
    return known is None or known.trained


def _is_pretrained(study: Study, experiment: Experiment, method: str) -> bool:
    source = study.experiments.get(experiment.pretrained_in or "")
    return source is not None and method in source.models


def _variant(study: Study, name: str, method: str, choices: Varied) -> Variant:
    experiment, where = study.experiments[name], f"experiments.{name}"
    evaluation = plain(study.evaluation) | experiment.evaluation | _only(choices, {"shift"})
    scoring = validate(EvaluationSettings, evaluation, f"{where}.evaluation")
    if (model := study.models.get(method)) is None:
        return Variant(_label(choices), "", scoring)

    later = set(model.after_training)
    shaping = {k: v for k, v in choices.items() if k not in {"shift", "trained_in", *later}}
    training = experiment.training | experiment.training_by_model.get(method, {})
    training |= _only(choices, TRAINING_KEYS)

    def model_with(keys: set[str]) -> Any:
        nested = (
            reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)
            for key, value in _only(choices, keys).items()
        )
        return validate(type(model), reduce(merge, nested, plain(model)), f"{where}.vary")

    if not _is_trained(study, method):
        return Variant(_label(choices), "", scoring, after_training=plain(model_with(set(shaping))))
    if scoring.split == "any":
        raise PdecastError(
            f"{where}.evaluation.split: any would test {method} on its training data"
        )
    from_scratch = choices.get("start") == "scratch" or not _is_pretrained(
        study, experiment, method
    )
    return Variant(
        _label(choices),
        _label(shaping),
        scoring,
        model=model_with(shaping.keys() - {"start", *TRAINING_KEYS}),
        training=validate(TrainingSettings, plain(study.training) | training, f"{where}.training"),
        rate_is_given="learning_rate" in training,
        after_training=_only(plain(model_with(later)), later),
        pretrained_in=None if from_scratch else experiment.pretrained_in,
        trained_in=choices.get("trained_in", experiment.trained_in),
    )


def _only(choices: Varied, keys: set[str]) -> Varied:
    return {key: value for key, value in choices.items() if key in keys}


def _label(choices: Varied) -> str:
    return ";".join(f"{key}={_text(value)}" for key, value in choices.items())


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "/".join(map(_text, value.values()))
    if isinstance(value, list):
        return "x".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value).replace(";", ",")
