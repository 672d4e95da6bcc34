"""Forecasters and metrics in the user's own modules, as config.yaml names them."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError
from pdecast.evaluation.intervals import LABELS
from pdecast.evaluation.metrics import BANDS
from pdecast.evaluation.rollouts import ROW_LABELS, SAFEGUARDS
from pdecast.evaluation.tables import READOUTS
from pdecast.forecasters.methods import METHODS, Method
from pdecast.settings import Settings, Some
from pdecast.study.schema import Study
from pdecast.validation import check_known, check_name, validate

USUAL_EXPERIMENTS = ("joint", "single", "finetune", "own")
# The columns of a run's errors.csv, and the metrics of the embedding.
TAKEN = {*LABELS, *ROW_LABELS, *SAFEGUARDS, *READOUTS, "nrmse", "vrmse", "drift", "diverged"}
TAKEN |= {
    "show",
    "swap_penalty",
    *(f"nrmse_{part}" for part in (*BANDS, "swapped", "summed", "gmean")),
}


@dataclass(frozen=True, kw_only=True)
class OwnModel(Settings):
    forecaster: str
    """`module:Class` or `file.py:Class`, from the project's folder."""
    settings: dict[str, Any] | None = field(default_factory=dict)
    experiments: Some[str] | None = None
    """By default those that list it, or else the usual ones."""


@dataclass(frozen=True)
class NoSettings(Settings):
    pass


def allow_project_imports() -> None:
    """Last on the path, so that a user's `code.py` cannot take a library's place."""
    if (project := str(Path.cwd())) not in sys.path:
        sys.path.append(project)
        invalidate_caches()


def own_method(name: str, own: OwnModel) -> Method:
    """A `Trainable` is trained, with the settings that its annotation `settings` names."""
    from pdecast.forecasters.trainable import Trainable

    where = f"own_models.{name}"
    check_name(name, "own_models")
    if name in METHODS:
        raise PdecastError(f"{where}: a built-in method has that name")
    found = _imported(own.forecaster, f"{where}.forecaster")
    if not (isinstance(found, type) and hasattr(found, "forecast")):
        raise PdecastError(f"{where}.forecaster: {own.forecaster} is no class with `forecast`")
    if not issubclass(found, Trainable):
        try:
            inspect.signature(found).bind(**own.settings or {})
        except TypeError as error:
            raise PdecastError(f"{where}.settings: {error}") from None
        return Method(name, _reference(found))
    if inspect.isabstract(found):
        raise PdecastError(f"{where}.forecaster: it lacks {', '.join(found.__abstractmethods__)}")
    users = (
        each for each in found.__mro__ if issubclass(each, Trainable) and each is not Trainable
    )
    named = (inspect.get_annotations(each, eval_str=True).get("settings") for each in users)
    settings = next(filter(None, named), NoSettings)
    if not (isinstance(settings, type) and issubclass(settings, Settings)):
        raise PdecastError(f"{where}: its settings must derive from pdecast.settings.Settings")
    return Method(
        name, _reference(found), _reference(settings), trained=True, partner=found.partner
    )


def own_metric(name: str, reference: str) -> str:
    """As "module:function"."""
    if name in TAKEN or not name.isidentifier():
        raise PdecastError(f"own_metrics: {name!r} is taken, or is not one word")
    if not inspect.isfunction(found := _imported(reference, f"own_metrics.{name}")):
        raise PdecastError(f"own_metrics.{name}: {reference} is no function")
    return _reference(found)


def with_own_models(study: Study, own: Mapping[str, OwnModel]) -> Study:
    experiments = dict(study.experiments)
    for name, model in own.items():
        listing = [key for key, each in experiments.items() if name in each.models]
        usual = [key for key in USUAL_EXPERIMENTS if key in experiments]
        joined = model.experiments or listing or usual
        check_known(f"own_models.{name}.experiments", joined, experiments)
        if experiments and not joined:
            raise PdecastError(
                f"own_models.{name}.experiments: name some of {', '.join(experiments)}"
            )
        for key in joined:
            models = tuple(dict.fromkeys([*experiments[key].models, name]))
            experiments[key] = replace(experiments[key], models=models)
    return replace(study, experiments=experiments)


def _imported(reference: str, where: str) -> Any:
    path, colon, name = validate(str, reference, where).rpartition(":")
    module = path.removeprefix("./").removesuffix(".py").replace("/", ".")
    if not (colon and all(map(str.isidentifier, [*module.split("."), name]))):
        raise PdecastError(f"{where}: write it as my_file.py:name, from the project's folder")
    allow_project_imports()
    try:
        imported = import_module(module)
    except Exception as error:  # The user's code may raise anything.
        raise PdecastError(f"{where}: importing {module} failed: {error!r}") from error
    if not hasattr(imported, name):
        raise PdecastError(f"{where}: {imported.__file__} has nothing called {name}")
    return getattr(imported, name)


def _reference(kind: Any) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
