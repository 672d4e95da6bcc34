"""Reading a study file, with what it extends, and refusing it if anything in it cannot work."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ruamel.yaml import YAML, YAMLError

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.config import Config
from pdecast.pipeline.llm_study import WHOLE, load_llm, select_llm
from pdecast.pipeline.recipes import Downloaded, Own, Recipe, Simulated
from pdecast.pipeline.study import Experiment, Study
from pdecast.pipeline.validation import merge, plain, validate
from pdecast.registry import look_up
from pdecast.sources.download.catalogue import LAYOUTS
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.sources.simulate.spline.problems import DATASET
from pdecast.training.settings import TrainingSettings

# Names become folders and Snakemake wildcards. A leading underscore is kept for our own folders.
NAME = re.compile(r"(?!_)\w[\w .+-]*")
TRAINABLE = {name: method.settings for name, method in METHODS.items() if method.settings}


def find_study(name: str, shipped: Path, beside: Path = Path(), key: str = "study") -> Path:
    """A shipped study by its name, or else a file, relative to `beside`."""
    known = {path.stem: path for path in sorted(shipped.glob("*.yaml"))}
    path = known.get(name, beside / Path(name).expanduser())
    if not path.is_file():
        raise PdecastError(f"{key}: {name!r} is neither a file nor one of {', '.join(known)}")
    return path


def load_study(path: Path, shipped: Path, own: Mapping[str, Own]) -> Study:
    try:
        _check_name(path.stem, "the file's name")
        if path.stem == "reference":
            raise PdecastError("results/reference is reserved; rename the file")
        study: Study = validate(Study, _read_extended(path, shipped))
        used = {model for each in study.experiments.values() for model in each.models}
        models: dict[str, Any] = {name: {} for name in TRAINABLE if name in used} | study.models
        study = replace(
            study,
            datasets={name: _recipe(name, each) for name, each in study.datasets.items()},
            models={name: _model(name, each) for name, each in models.items()},
            llm=load_llm(study.llm),
        )
        study = _with_own_data(study, own)
        _check_together(study)
    except PdecastError as error:
        raise PdecastError(f"{path}: {error}") from None
    return study


def training_of(study: Study, experiment: str) -> TrainingSettings:
    changed = plain(study.training) | study.experiments[experiment].training
    return validate(TrainingSettings, changed, f"experiments.{experiment}.training")


def select(study: Study, config: Config) -> Study:
    """The part of the study that `experiments=`, `datasets=` and `models=` ask for."""
    declared = study.experiments
    llm, whole = study.llm, [WHOLE] * bool(study.llm.sweeps)
    _check_known("experiments", config.experiments or (), [*declared, *whole, *llm.sweeps])
    _check_known("datasets", config.datasets or (), [*study.datasets, *llm.equations])
    models = {model: None for each in declared.values() for model in each.models}
    _check_known("models", config.models or (), [*models, *whole, *llm.names])

    def among(names: Collection[str], wanted: Sequence[str] | None) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(names) if wanted is None or name in wanted)

    narrowed = {
        name: replace(
            declared[name],
            models=among(declared[name].models, config.models),
            datasets=among(declared[name].datasets, config.datasets),
        )
        for name in among(declared, config.experiments)
    }
    experiments = {name: each for name, each in narrowed.items() if each.models and each.datasets}
    llm = select_llm(llm, config)
    if not (experiments or llm.sweeps):
        raise PdecastError("experiments: none is left with both a model and a data set")
    used = {dataset for each in experiments.values() for dataset in each.datasets}
    datasets = {name: recipe for name, recipe in study.datasets.items() if name in used}
    return replace(study, experiments=experiments, datasets=datasets, llm=llm)


def _read_extended(path: Path, shipped: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in children:
        raise PdecastError(f"extends: {path} ends up extending itself")
    try:
        content = YAML(typ="safe", pure=True).load(path)
    except YAMLError as error:
        raise PdecastError(f"not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise PdecastError("a study holds `key: value` pairs, such as `extends: laptop`")
    if "extends" not in content:
        return content
    parent = find_study(str(content.pop("extends")), shipped, path.parent, "extends")
    inherited = _read_extended(parent, shipped, (*children, path.resolve()))
    _drop_shadowing(inherited, content.get("training"))
    merged = merge(inherited, content)
    # Null removes an inherited data set or experiment. Anywhere else it is a value left blank.
    for section in ("datasets", "experiments"):
        if isinstance(entries := merged.get(section), dict):
            merged[section] = {name: each for name, each in entries.items() if each is not None}
    return merged


def _drop_shadowing(inherited: dict[str, Any], training: Any) -> None:
    """What a study sets under `training` also holds for the experiments that it inherits."""
    if not (isinstance(training, dict) and isinstance(inherited.get("experiments"), dict)):
        return
    for experiment in inherited["experiments"].values():
        match experiment:
            case {"training": dict(own)}:
                experiment["training"] = {key: own[key] for key in own.keys() - training.keys()}


def _recipe(name: str, given: Any) -> Recipe:
    _check_known("datasets", [name], EQUATIONS)
    where = f"datasets.{name}"
    given = validate(dict[str, Any], given, where)
    source = given.get("source", "simulate")
    _check_known(f"{where}.source", [source], ["simulate", *["download"] * (name in LAYOUTS)])
    if source == "simulate":
        physics = resolve_name(EQUATIONS[name])
        return validate(Simulated[physics], {"physics": {}} | given, where)  # type: ignore[valid-type]
    recipe = validate(Downloaded, given, where)
    if recipe.stand_in and name != "burgers":
        raise PdecastError(f"{where}.stand_in: there are stand-ins for burgers only")
    return recipe


def _with_own_data(study: Study, own: Mapping[str, Own]) -> Study:
    """A data set that no experiment lists is learned by each of the study's models on its own."""
    for name in own:
        _check_name(name, "own_datasets")
        if name in EQUATIONS:
            raise PdecastError(f"own_datasets.{name}: a built-in data set has that name")
    experiments = dict(study.experiments)
    listed = {name for each in experiments.values() for name in each.datasets}
    if unlisted := tuple(name for name in own if name not in listed):
        if "own" in experiments:
            raise PdecastError(f"experiments.own.datasets: add {unlisted[0]}, or rename it")
        models = {model: None for each in experiments.values() for model in each.models}
        experiments["own"] = Experiment(models=tuple(models), datasets=unlisted, jointly=False)
    return replace(study, datasets={**study.datasets, **own}, experiments=experiments)


def _model(name: str, given: Any) -> Any:
    _check_known("models", [name], TRAINABLE)
    kind = resolve_name(TRAINABLE[name])
    given = validate(dict[str, Any], given, f"models.{name}")
    if "preset" in given:
        given = merge(
            look_up(kind.presets, str(given.pop("preset")), f"models.{name}.preset"), given
        )
    return validate(kind, given, f"models.{name}")


def _check_together(study: Study) -> None:
    for name, settings in study.models.items():
        for key, entries in _entries_by_dataset(plain(settings), f"models.{name}"):
            _check_known(key, entries, study.datasets)
    for name, experiment in study.experiments.items():
        _check_name(name, "experiments")
        _check_known(f"experiments.{name}.datasets", experiment.datasets, study.datasets)
        _check_known(f"experiments.{name}.models", experiment.models, METHODS)
        training_of(study, name)
    learned = {
        m for each in study.experiments.values() if DATASET in each.datasets for m in each.models
    }
    for name, sweep in study.llm.sweeps.items():
        for method in (set(sweep.methods) & set(TRAINABLE)) - learned:
            raise PdecastError(
                f"llm.sweeps.{name}.methods: no experiment trains {method} on {DATASET}"
            )


def _entries_by_dataset(settings: Any, where: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The settings named `*_by_dataset`, where a mistyped data set would be silently ignored."""
    if where.endswith("_by_dataset"):
        yield where, settings
    elif isinstance(settings, dict):
        for key, value in settings.items():
            yield from _entries_by_dataset(value, f"{where}.{key}")


def _check_known(key: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise PdecastError(f"{key}: {name!r} is not one of {', '.join(known)}")


def _check_name(name: str, key: str) -> None:
    if not NAME.fullmatch(name):
        raise PdecastError(f"{key}: write {name!r} with letters, digits, spaces and . + - only")
