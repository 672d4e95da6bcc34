"""The run matrix: who takes part in each experiment, and the training runs that this takes.

Runs with the same settings are one run, named after the first experiment that asks for it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pdecast.errors import PdecastError
from pdecast.evaluation.rollouts import EvaluationSettings
from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.storage.fingerprint import digest
from pdecast.study.schema import Experiment, Study
from pdecast.study.variants import Variant, variants_of
from pdecast.training.settings import TrainingSettings
from pdecast.validation import plain, validate


@dataclass(frozen=True, eq=False)
class RunSpec:
    name: str
    method: str
    datasets: tuple[str, ...]
    seed: int
    model: dict[str, Any]
    training: dict[str, Any]
    """Without a learning rate if that comes from a search, or if this is the search."""
    search: "RunSpec | None" = None
    pretrained: "RunSpec | None" = None

    def with_its_sources(self) -> Iterator["RunSpec"]:
        """The runs that this one needs first, and itself. Searches are not among them."""
        if self.pretrained:
            yield from self.pretrained.with_its_sources()
        yield self


@dataclass(frozen=True)
class Entry:
    """One variant of one method, with one seed, on one data set of an experiment."""

    experiment: str
    dataset: str
    model: str
    variant: str
    evaluation: EvaluationSettings
    after_training: dict[str, Any] | None = None
    run: RunSpec | None = None

    @property
    def run_name(self) -> str:
        """A method that needs no training has one run, under its own name."""
        return self.run.name if self.run else self.model

    @property
    def labels(self) -> dict[str, Any]:
        labels = {key: getattr(self, key) for key in ("experiment", "dataset", "model", "variant")}
        seed = self.run and self.run.seed
        return labels | {"run": self.run_name, "seed": seed, "split": self.evaluation.split}


class RunMatrix:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._runs: dict[str, RunSpec] = {}
        self._searches: dict[str, RunSpec] = {}
        # The whole study comes first, so that a run's name does not depend on what is selected.
        for name, experiment in study.experiments.items():
            entries = self.entries({name: experiment})
            if experiment.trained_in and not any(entry.run for entry in entries):
                raise PdecastError(
                    f"experiments.{name}: {experiment.trained_in} trains none of its models "
                    "on its data sets"
                )

    def entries(self, experiments: Mapping[str, Experiment]) -> list[Entry]:
        """`experiments` are the study's, or a selection with fewer models or data sets."""
        entries: list[Entry] = []
        for name, experiment in experiments.items():
            baselines = BASELINES if "errors" in experiment.show else ()
            for method in dict.fromkeys((*baselines, *experiment.models)):
                for variant in variants_of(self.study, name, method):
                    entries += self._entries(name, experiment, method, variant)
        return entries

    def _entries(
        self, name: str, experiment: Experiment, method: str, variant: Variant
    ) -> Iterator[Entry]:
        for dataset in dict.fromkeys(experiment.datasets):
            entry = Entry(
                name, dataset, method, variant.label, variant.evaluation, variant.after_training
            )
            if variant.model is None:
                if experiment.forecasts:
                    yield entry
                continue
            for seed in dict.fromkeys(experiment.seeds_by_model.get(method, self.study.seeds)):
                if variant.trained_in:
                    run = self._first_run(variant.trained_in, method, dataset, seed)
                else:
                    run = self._run(name, experiment, method, variant, dataset, seed)
                if run:
                    yield replace(entry, run=run)

    def _first_run(self, name: str, method: str, dataset: str | None, seed: int) -> RunSpec | None:
        """The run of an experiment's first variant, if it trains this method on this data set."""
        experiment = self.study.experiments[name]
        known = METHODS.get(self.study.aliases.get(method, method))
        transfers = known is not None and known.serves_any_data
        if dataset is None or (transfers and dataset not in experiment.datasets):
            dataset = experiment.datasets[0]
        if method not in experiment.models or dataset not in experiment.datasets:
            return None
        variant = variants_of(self.study, name, method)[0]
        return self._run(name, experiment, method, variant, dataset, seed)

    def _run(
        self,
        name: str,
        experiment: Experiment,
        method: str,
        variant: Variant,
        dataset: str,
        seed: int,
    ) -> RunSpec:
        sets = tuple(sorted(set(experiment.datasets))) if experiment.jointly else (dataset,)
        # A joint model of only some of the data sets must not take the whole one's place.
        whole = experiment.jointly and set(sets) == set(self.study.experiments[name].datasets)
        label = re.sub(r"[^\w.]+", "_", variant.training_label)
        parts = [name, method, "" if whole else "+".join(sets), label, f"seed{seed}"]
        training, search = self._with_rate(method, variant)
        source = variant.pretrained_in and self._first_run(
            variant.pretrained_in, method, None, seed
        )
        run = RunSpec(
            "-".join(filter(None, parts)), method, sets, seed,
            plain(variant.model), training, search, source or None,
        )  # fmt: skip
        needs = [each and each.name for each in (run.search, run.pretrained)]
        key = digest([method, sets, seed, run.model, training, needs])
        if key not in self._runs and run.name in {each.name for each in self._runs.values()}:
            raise PdecastError(f"experiments.{name}: two runs would be called {run.name}")
        return self._runs.setdefault(key, run)

    def _with_rate(self, method: str, variant: Variant) -> tuple[dict[str, Any], RunSpec | None]:
        training, tuning = plain(variant.training), self.study.tuning
        if tuning is None or variant.rate_is_given:
            return training, None
        optimizer = training["optimizer"]
        if optimizer == "adan" and method in (tuning.found or {}):
            return training | {"learning_rate": (tuning.found or {})[method]}, None
        if len(tuning.rates) == 1:
            return training | {"learning_rate": tuning.rates[0]}, None
        name = f"{method}-{optimizer}"
        if name not in self._searches:
            changes = tuning.training | {"optimizer": optimizer, "snapshots": ()}
            short = validate(
                TrainingSettings, plain(self.study.training) | changes, "tuning.training"
            )
            experiments = self.study.experiments.values()
            met = [dataset for e in experiments if method in e.models for dataset in e.datasets]
            dataset = tuning.dataset if tuning.dataset in met else met[0]
            model = plain(self.study.models[method])
            self._searches[name] = RunSpec(
                name, method, (dataset,), 0, model, _rateless(plain(short))
            )
        return _rateless(training), self._searches[name]


def _rateless(training: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in training.items() if key != "learning_rate"}
