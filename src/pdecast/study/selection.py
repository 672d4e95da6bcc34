"""The part of a study that a config asks for, as the tables that the rules look wildcards up in."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError
from pdecast.experiments.rivals import RIVALS
from pdecast.forecasters.methods import BASELINES, METHODS, Method
from pdecast.sources.simulate.spline.problems import DATASET
from pdecast.storage.fingerprint import digest
from pdecast.study.config import Config
from pdecast.study.datasets import DatasetSpec, dataset_spec
from pdecast.study.loading import find_study, load_study, with_aliases
from pdecast.study.own_code import own_method, own_metric
from pdecast.study.run_matrix import Entry, RunMatrix, RunSpec
from pdecast.study.schema import Study
from pdecast.study.sweeps import WHOLE, select_llm
from pdecast.trajectories.splits import held_out
from pdecast.validation import check_known, plain, validate

SPEED = "speed"


@dataclass(frozen=True)
class TrialShard:
    """The k-th of n shares of an entry's rollouts."""

    entry: Entry
    share: tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Selection:
    name: str
    config: Config
    study: Study
    """With the data sets that its runs need, named or not."""
    methods: dict[str, Method]
    metrics: dict[str, str]
    """The user's own."""
    datasets: dict[str, DatasetSpec]
    entries: list[Entry]
    runs: dict[str, RunSpec]
    searches: dict[str, RunSpec]
    left_out: list[str]
    """Experiments that lose entries, because those learn from data sets that were not selected."""

    @cached_property
    def evaluated(self) -> dict[str, list[Entry]]:
        """By the name of their run."""
        by_run: dict[str, list[Entry]] = {}
        for entry in self.entries:
            if self.study.experiments[entry.experiment].forecasts:
                by_run.setdefault(entry.run_name, []).append(entry)
        return by_run

    @cached_property
    def embedded(self) -> dict[tuple[str, str], Entry]:
        shown = (
            e for e in self.entries if "embedding" in self.study.experiments[e.experiment].show
        )
        return {(entry.run_name, entry.dataset): entry for entry in shown if entry.run}

    @cached_property
    def shards(self) -> dict[str, dict[str, TrialShard]]:
        """By run. Entries that are tested in the same way share theirs."""
        return {
            run: {name: each for entry in entries for name, each in self.shards_of(entry).items()}
            for run, entries in self.evaluated.items()
        }

    def shards_of(self, entry: Entry) -> dict[str, TrialShard]:
        rule, extent = self.study.split_of(entry.dataset), self.datasets[entry.dataset].extent
        count = math.ceil(held_out(rule, extent.trajectories) / entry.evaluation.per_shard)
        # The size of a shard changes no error, so it is kept out of names and keys.
        entry = replace(entry, evaluation=replace(entry.evaluation, per_shard=1))
        way = f"{entry.dataset}-{digest([entry.after_training, plain(entry.evaluation)])}"
        return {f"{way}-{n + 1}of{count}": TrialShard(entry, (n, count)) for n in range(count)}

    def changes_for(self, entry: Entry) -> dict[str, Any]:
        """To its method's settings or, for a user's untrained model, its arguments."""
        own = None if entry.run else self.config.own_models.get(entry.model)
        return (own.settings if own else entry.after_training) or {}

    @cached_property
    def finetuning(self) -> list[str]:
        """The runs that start from another's weights, and those that compete with them."""
        tuned = (e for e in self.entries if self.study.experiments[e.experiment].pretrained_in)
        return list(dict.fromkeys(entry.run_name for entry in tuned if entry.run))

    @cached_property
    def llm_rivals(self) -> dict[str, RunSpec]:
        """Of a method's runs on the language-model study's problems, the first competes there."""
        return {run.method: run for run in reversed(self.runs.values()) if DATASET in run.datasets}

    @cached_property
    def labels(self) -> list[dict[str, Any]]:
        shown = {name: list(each.show) for name, each in self.study.experiments.items()}
        return [entry.labels | {"show": shown[entry.experiment]} for entry in self.entries]

    def description(self) -> dict[str, Any]:
        """For study.json: the settings with every default filled in, and who takes part."""
        study, config = plain(self.study), self.config
        if self.study.tuning:
            del study["training"]["learning_rate"]
        asked = {
            k: ",".join(getattr(config, k) or ()) for k in ("experiments", "datasets", "models")
        }
        models = self.study.models
        return study | {
            "name": self.name,
            "asked_for": {"study": config.study} | {k: v for k, v in asked.items() if v},
            "report_models": config.report_models and list(config.report_models),
            "as_published": [n for n in models if getattr(models[n], "is_as_published", False)],
            "own_metrics": list(self.metrics),
            "entries": self.labels,
            "searches": list(self.searches),
            "finetuned": self.finetuning,
        }

    def notices(self) -> Iterator[str]:
        """What the user should know before any job starts."""
        for name in self.left_out:
            yield (
                f"Part of {name} is left out, since it learns from data sets that are not "
                f"selected; experiments={name} brings them in."
            )
        unasked = self.study.datasets.keys() - {each.dataset for each in self.entries}
        if unasked and self.config.datasets:
            yield f"Tuning or pretraining also needs {', '.join(sorted(unasked))}."


def select(given: dict[str, Any], shipped_studies: Path) -> Selection:
    """From Snakemake's `config`. Anything in it or in the study that cannot work is refused."""
    config: Config = validate(Config, given)
    own = {name: own_method(name, each) for name, each in config.own_models.items()}
    methods = METHODS | RIVALS | own
    path = find_study(config.study, shipped_studies)
    study = load_study(path, shipped_studies, config, methods)
    _check_names(study, config)
    narrowed = {
        name: replace(
            study.experiments[name],
            models=_among(study.experiments[name].models, config.models),
            datasets=_among(study.experiments[name].datasets, config.datasets),
        )
        for name in _among(study.experiments, config.experiments)
    }
    experiments = {name: each for name, each in narrowed.items() if each.models and each.datasets}
    everyone = RunMatrix(study).entries(experiments)
    # Naming a data set must not fetch terabytes of others, unless the experiment is named too.
    allowed = None if config.experiments else config.datasets
    entries = [entry for entry in everyone if _needs_only(entry, allowed)]
    left_out = [each.experiment for each in everyone if not _needs_only(each, allowed)]
    contested = {e.experiment for e in entries if e.model in experiments[e.experiment].models}
    entries = [entry for entry in entries if entry.experiment in contested]

    runs = {run.name: run for e in entries if e.run for run in e.run.with_its_sources()}
    searches = {run.search.name: run.search for run in runs.values() if run.search}
    used = {dataset for run in (*runs.values(), *searches.values()) for dataset in run.datasets}
    used |= {entry.dataset for entry in entries}
    is_whole = not (config.datasets or config.models)
    benchmarks = SPEED in config.experiments if config.experiments else is_whole
    part = replace(
        study,
        experiments={name: each for name, each in experiments.items() if name in contested},
        datasets={name: recipe for name, recipe in study.datasets.items() if name in used},
        llm=select_llm(study.llm, config),
        speed=study.speed if benchmarks else None,
    )
    if not (entries or part.llm.sweeps or part.speed):
        raise PdecastError("experiments: none is left with both a model and a data set")
    return Selection(
        name=path.stem, config=config, study=part, methods=with_aliases(methods, study),
        metrics={name: own_metric(name, each) for name, each in config.own_metrics.items()},
        datasets={name: dataset_spec(name, part, config) for name in part.datasets},
        entries=entries, runs=runs, searches=searches, left_out=list(dict.fromkeys(left_out)),
    )  # fmt: skip


def _check_names(study: Study, config: Config) -> None:
    llm, whole = study.llm, [WHOLE] if study.llm.sweeps else []
    stages = [*whole, *llm.sweeps, *([SPEED] if study.speed else [])]
    check_known("experiments", config.experiments or (), [*study.experiments, *stages])
    check_known("datasets", config.datasets or (), [*study.datasets, *llm.equations])
    models = {model: None for each in study.experiments.values() for model in each.models}
    check_known("models", config.models or (), [*models, *whole, *llm.names])
    shown = [*BASELINES, *models, *(m for sweep in llm.sweeps.values() for m in sweep.methods)]
    known = dict.fromkeys([*shown, *whole, *llm.names])
    check_known("report_models", config.report_models or (), known)


def _among(names: Collection[str], wanted: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if wanted is None or name in wanted)


def _needs_only(entry: Entry, datasets: Sequence[str] | None) -> bool:
    runs = entry.run.with_its_sources() if entry.run else ()
    return datasets is None or all(set(run.datasets) <= set(datasets) for run in runs)
