"""Reading a study file, with what it extends, and refusing it if anything in it cannot work."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pdecast.errors import PdecastError
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.forecasters.methods import BASELINES, METHODS, Method
from pdecast.sources.apebench import SCENARIOS
from pdecast.sources.download.catalogue import LAYOUTS
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.sources.simulate.spline.problems import DATASET
from pdecast.study.config import Config, read_yaml
from pdecast.study.datasets import with_files_at_hand
from pdecast.study.own_code import with_own_models
from pdecast.study.recipes import Downloaded, Generated, Own, Recipe, Simulated
from pdecast.study.run_matrix import RunMatrix
from pdecast.study.schema import Experiment, Study
from pdecast.study.sweeps import load_llm
from pdecast.study.variants import check_variants
from pdecast.validation import check_known, check_name, merge, plain, validate, with_preset

BUILT_IN = (*EQUATIONS, *SCENARIOS)


def find_study(name: str, shipped: Path, beside: Path = Path(), key: str = "study") -> Path:
    """A shipped study by its name, or else a file, relative to `beside`."""
    known = {path.stem: path for path in sorted(shipped.glob("*.yaml"))}
    path = known.get(name, beside / Path(name).expanduser())
    if not path.is_file():
        raise PdecastError(f"{key}: {name!r} is neither a file nor one of {', '.join(known)}")
    return path


def load_study(path: Path, shipped: Path, config: Config, methods: Mapping[str, Method]) -> Study:
    try:
        check_name(path.stem, "the file's name")
        if path.stem == "reference":
            raise PdecastError("results/reference is reserved; rename the file")
        content = _read_extended(path, shipped)
        study: Study = validate(Study, content)
        speed = study.speed
        study = replace(
            study,
            datasets={
                name: with_files_at_hand(name, _recipe(name, each), config.pdebench)
                for name, each in study.datasets.items()
            },
            tuning=None if "learning_rate" in content.get("training", {}) else study.tuning,
            llm=load_llm(study.llm),
            speed=None if speed is None else with_preset(SpeedSettings, speed, "speed"),
        )
        study = with_own_models(_with_own_data(study, config.own_datasets), config.own_models)
        methods = with_aliases(methods, study)
        if study.datasets.keys() == config.own_datasets.keys():
            study = _with_enough_runs(study, methods)
        study = replace(study, models=_models(study, config, methods))
        _check_together(study, methods)
    except PdecastError as error:
        raise PdecastError(f"{path}: {error}") from None
    return study


def with_aliases(methods: Mapping[str, Method], study: Study) -> dict[str, Method]:
    built_in = [name for name, method in METHODS.items() if method.settings]
    for alias, name in study.aliases.items():
        check_name(alias, "aliases")
        check_known(f"aliases.{alias}", [name], built_in)
        if alias in methods:
            raise PdecastError(f"aliases.{alias}: a method has that name")
    return {**methods, **{alias: methods[name] for alias, name in study.aliases.items()}}


def _read_extended(path: Path, shipped: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path.resolve() in children:
        raise PdecastError(f"extends: {path} ends up extending itself")
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise PdecastError("a study holds `key: value` pairs, such as `extends: laptop`")
    if "extends" not in content:
        return content
    parent = find_study(str(content.pop("extends")), shipped, path.parent, "extends")
    inherited = _read_extended(parent, shipped, (*children, path.resolve()))
    _drop_shadowing(inherited, content.get("training"))
    if "seeds" in content:
        for experiment in inherited.get("experiments", {}).values():
            experiment.pop("seeds_by_model", None)
    _drop_outdated_rates(inherited, content)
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
        match experiment:
            case {"training_by_model": dict(by_model)}:
                for model, own in by_model.items():
                    by_model[model] = {key: own[key] for key in own.keys() - training.keys()}


def _drop_outdated_rates(inherited: dict[str, Any], content: dict[str, Any]) -> None:
    """A rate that was found holds for that search and those settings of the model only."""
    match inherited, content:
        case {"tuning": {"found": dict(found)}}, {"tuning": dict(own)} if own.keys() - {"found"}:
            found.clear()
        case {"tuning": {"found": dict(found)}}, {"models": dict(models)}:
            for name in models:
                found.pop(name, None)


def _recipe(name: str, given: Any) -> Recipe:
    check_known("datasets", [name], BUILT_IN)
    where = f"datasets.{name}"
    given = validate(dict[str, Any], given, where)
    if name in SCENARIOS:
        return validate(Generated, given, where)
    source = given.get("source", "simulate")
    check_known(
        f"{where}.source", [source], ["simulate", "download"] if name in LAYOUTS else ["simulate"]
    )
    if source == "simulate":
        physics = resolve_name(EQUATIONS[name])
        return validate(Simulated[physics], {"physics": {}} | given, where)  # type: ignore[valid-type]
    recipe = validate(Downloaded, given, where)
    if recipe.stand_in and name != "burgers":
        raise PdecastError(f"{where}.stand_in: there are stand-ins for burgers only")
    return recipe


def _with_own_data(study: Study, own: Mapping[str, Own]) -> Study:
    """A data set that no experiment lists is learned on its own, by the first one's models."""
    for name in own:
        check_name(name, "own_datasets")
        if name in BUILT_IN:
            raise PdecastError(f"own_datasets.{name}: a built-in data set has that name")
    experiments = dict(study.experiments)
    listed = {name for each in experiments.values() for name in each.datasets}
    if unlisted := tuple(name for name in own if name not in listed):
        if "own" in experiments:
            raise PdecastError(f"experiments.own.datasets: add {unlisted[0]}, or rename it")
        first = next((each.models for each in experiments.values()), ())
        models = tuple(name for name in first if name not in study.aliases) or ("auto",)
        experiments["own"] = Experiment(models=models, datasets=unlisted, jointly=False)
    return replace(study, datasets={**study.datasets, **own}, experiments=experiments)


def _with_enough_runs(study: Study, methods: Mapping[str, Method]) -> Study:
    """A tenth of a user's few runs gives no interval, and untrained methods need none held out.

    Beside trained ones they keep the test split, and are scored once more in an added experiment.
    """
    experiments, trained = dict(study.experiments), {n for n in methods if methods[n].trained}
    for name, each in study.experiments.items():
        if "split" in each.evaluation or study.evaluation.split != "test":
            continue
        evaluation = each.evaluation | {"split": "any"}
        untrained = tuple(model for model in each.models if model not in trained)
        if untrained == each.models:
            experiments[name] = replace(each, evaluation=evaluation)
        elif "errors" in each.show and not (each.vary or each.trained_in):
            added = Experiment(
                models=untrained or BASELINES, datasets=each.datasets, evaluation=evaluation,
                show=("errors",),
            )  # fmt: skip
            experiments.setdefault(f"{name}_untrained", added)
    return replace(study, experiments=experiments)


def _models(study: Study, config: Config, methods: Mapping[str, Method]) -> dict[str, Any]:
    """The settings of every method that the study names. Those in config.yaml come last."""
    kinds = {name: each.settings for name, each in methods.items() if each.settings}
    check_known("models", study.models, kinds)
    trained = [name for name in kinds if methods[name].trained]
    check_known("tuning.found", (study.tuning and study.tuning.found) or (), trained)
    used = {model for each in study.experiments.values() for model in each.models}
    models = {}
    for name in (name for name in kinds if name in used or name in study.models):
        given, where = study.models.get(name, {}), f"models.{name}"
        if own := config.own_models.get(name):
            given = merge(validate(dict[str, Any], given, where), own.settings or {})
            where = f"own_models.{name}.settings"
        models[name] = with_preset(resolve_name(kinds[name]), given, where)
    return models


def _check_together(study: Study, methods: Mapping[str, Method]) -> None:
    for name, settings in study.models.items():
        for key, entries in _entries_by_dataset(plain(settings), f"models.{name}"):
            check_known(key, entries, study.datasets)
    for name, experiment in study.experiments.items():
        check_name(name, "experiments")
        check_known(f"experiments.{name}.datasets", experiment.datasets, study.datasets)
        check_known(f"experiments.{name}.models", experiment.models, methods)
        check_variants(study, name)
    if study.tuning:
        check_known("tuning.dataset", [study.tuning.dataset], [*BUILT_IN, *study.datasets])
    _check_splits(study, RunMatrix(study))
    learned = {
        m for each in study.experiments.values() if DATASET in each.datasets for m in each.models
    }
    for name, sweep in study.llm.sweeps.items():
        for method in {name for name in sweep.methods if methods[name].trained} - learned:
            raise PdecastError(
                f"llm.sweeps.{name}.methods: no experiment trains {method} on {DATASET}"
            )


def _check_splits(study: Study, matrix: RunMatrix) -> None:
    for entry in matrix.entries(study.experiments):
        learned = entry.run.datasets if entry.run else ()
        validated = [entry.dataset] if entry.evaluation.split in ("train", "validation") else []
        for name in (*learned, *validated):
            if study.split_of(name) == "all_test":
                raise PdecastError(
                    f"experiments.{entry.experiment}: {entry.model} needs training or validation "
                    f"data, and the split of {name} is all_test"
                )


def _entries_by_dataset(settings: Any, where: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The settings named `*_by_dataset`, where a mistyped data set would be silently ignored."""
    if where.endswith("_by_dataset"):
        yield where, settings
    elif isinstance(settings, dict):
        for key, value in settings.items():
            yield from _entries_by_dataset(value, f"{where}.{key}")
