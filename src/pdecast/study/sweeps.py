"""The `llm:` section of a study file, and the part of it that a selection asks for."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from pdecast.errors import PdecastError
from pdecast.experiments.llm.sweeps import PRESETS, Design
from pdecast.experiments.llm.tasks import Protocol
from pdecast.forecasters.llm.settings import Decoder, Decoding, ModelSettings
from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.imports import look_up
from pdecast.settings import Count, Natural, Settings, Some
from pdecast.sources.simulate.spline.problems import problem_named
from pdecast.study.config import Config
from pdecast.validation import check_known, validate

# Selects the whole of this study, as an experiment or as a model.
WHOLE = "llm"
# The shard of a sweep that holds the floor, the classical schemes and the trivial methods.
CLASSICAL = "classical"
# Names become files, wildcards, legends and spreadsheet cells.
NAME = re.compile(r"[A-Za-z0-9][\w.-]*")

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


@dataclass(frozen=True, kw_only=True)
class NamedModel(ModelSettings):
    name: str = ""
    """What results and selections call it. By default the last part of `model`."""


@dataclass(frozen=True, kw_only=True)
class Shared(Settings):
    """What can be set for all sweeps at once, and changed for any."""

    protocol: Annotated[Some[Protocol], OneOrMore] = ("causal",)
    decoder: Annotated[tuple[Decoder, ...], OneOrMore] = ()
    """By default the median, but under the authors' protocol their sampling."""
    prompt: Annotated[Some[Literal["numbers", "words"]], OneOrMore] = ("numbers",)
    distributions: bool = True
    seed: Natural = 0
    methods: tuple[str, ...] = ()
    """Forecasters to run beside the classical schemes, persistence and linear."""


@dataclass(frozen=True, kw_only=True)
class Sweep(Design, Shared):
    equations: Some[str] = ("allen_cahn",)
    models: tuple[str, ...] | None = None
    """Names among the study's language models. By default all."""
    repeats: Count = 1

    @property
    def design(self) -> Design:
        return Design(**{each.name: getattr(self, each.name) for each in fields(Design)})

    def decodings(self, protocol: Protocol) -> tuple[Decoding, ...]:
        usual: Decoder = "sample" if protocol == "authors" else "median"
        return tuple(
            Decoding(
                decoder=decoder,
                repeats=self.repeats if decoder == "sample" else 1,
                distributions=self.distributions,
                seed=self.seed,
            )
            for decoder in sorted(set(self.decoder)) or [usual]
        )


@dataclass(frozen=True)
class SweepShard:
    """One job: a language model, a method or the classical schemes, on one equation."""

    sweep: str
    equation: str
    protocol: Protocol
    model: str


@dataclass(frozen=True, kw_only=True)
class LlmStudy(Shared):
    models: tuple[
        Annotated[NamedModel, BeforeValidator(lambda v: {"model": v} if isinstance(v, str) else v)],
        ...,
    ] = (NamedModel(),)
    batch: Count = 16
    """How many texts advance together, though a start's repeats always do."""
    sweeps: dict[str, Any] = field(default_factory=dict)
    """A `Sweep` by name, once loaded."""

    @property
    def names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def equations(self) -> list[str]:
        return list(dict.fromkeys(e for sweep in self.sweeps.values() for e in sweep.equations))


def load_llm(given: Any) -> LlmStudy:
    study: LlmStudy = validate(LlmStudy, given or {}, "llm")
    _check_methods(study.methods, "llm")
    study = replace(study, models=tuple(map(_named, study.models)))
    for name, count in Counter([*study.names, *METHODS, CLASSICAL]).items():
        if count > 1:
            raise PdecastError(f"llm.models: the name {name!r} is taken; give the model a `name`")
    # Null removes an inherited sweep.
    declared = {name: each for name, each in study.sweeps.items() if each is not None}
    return replace(study, sweeps={n: _sweep(n, each, study) for n, each in declared.items()})


def select_llm(study: LlmStudy, config: Config) -> LlmStudy:
    """A sweep runs only if each selection that is given names it, or something in it."""

    def among(names: Sequence[str], wanted: Sequence[str] | None) -> tuple[str, ...]:
        return tuple(name for name in names if wanted is None or name in wanted or WHOLE in wanted)

    sweeps = {}
    for name in among(list(study.sweeps), config.experiments):
        sweep = study.sweeps[name]
        models = among(sweep.models, config.models)
        equations = among(sweep.equations, config.datasets)
        if equations and (models or among([WHOLE], config.models)):
            sweeps[name] = replace(sweep, models=models, equations=equations)
    return replace(study, sweeps=sweeps)


def shards_of(study: LlmStudy, trained: Collection[str]) -> dict[str, SweepShard]:
    """By the rules' wildcard. A method that needs training takes part only if it is `trained`."""
    shards = {}
    for name, sweep in study.sweeps.items():
        methods = [m for m in sweep.methods if m in trained or not METHODS[m].trained]
        for each in product(sweep.equations, sweep.protocol, [*sweep.models, *methods, CLASSICAL]):
            shards[f"{name}/{'-'.join(each)}"] = SweepShard(name, *each)
    return shards


def _named(model: NamedModel) -> NamedModel:
    name = model.name or re.sub(r"[^\w.-]", "_", PurePath(model.model).name).lstrip("_.-")
    _check_name(name, "llm.models.name")
    return replace(model, name=name)


def _sweep(name: str, given: Any, study: LlmStudy) -> Sweep:
    _check_name(name, "llm.sweeps")
    where = f"llm.sweeps.{name}"
    given = validate(dict[str, Any], given, where)
    if "preset" in given:
        preset = look_up(PRESETS, str(given.pop("preset")), f"{where}.preset")
    else:
        preset = PRESETS.get(name, {})
    shared = {each.name: getattr(study, each.name) for each in fields(Shared)}
    sweep: Sweep = validate(Sweep, preset | shared | given, where)
    _check_methods(sweep.methods, where)
    for equation in sweep.equations:
        try:
            problem_named(equation)
        except PdecastError as error:
            raise PdecastError(f"{where}.equations: {error}") from None
    models = tuple(study.names) if sweep.models is None else sweep.models
    check_known(f"{where}.models", models, study.names)
    return replace(sweep, models=models)


def _check_methods(methods: Sequence[str], where: str) -> None:
    others = [name for name in METHODS if name not in (*BASELINES, WHOLE)]
    check_known(f"{where}.methods", methods, others)


def _check_name(name: str, key: str) -> None:
    if not NAME.fullmatch(name):
        raise PdecastError(f"{key}: write {name!r} with letters, digits and . _ - only")
