"""The jobs of a study's runs: searches for learning rates, training, evaluation, embeddings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pdecast.forecasters.methods import Method
from pdecast.pipeline.config import Config
from pdecast.pipeline.data_plan import DataPlan
from pdecast.pipeline.extents import Extent
from pdecast.pipeline.jobs import Job, code_of
from pdecast.pipeline.lineup import Entry, Run
from pdecast.pipeline.selection import Selection
from pdecast.pipeline.validation import plain
from pdecast.registry import module_of
from pdecast.storage.fingerprint import digest
from pdecast.storage.kept import DERIVED

ACTIONS = "pdecast.pipeline.run_actions"
SPLITTING = "pdecast.trajectories.splits"


class Workload(NamedTuple):
    """What one of a trial's shards has to do: its share of the entry's rollouts."""

    entry: Entry
    shards: int


class RunPlan:
    def __init__(
        self,
        selection: Selection,
        config: Config,
        data: DataPlan,
        extents: Mapping[str, Extent],
        methods: Mapping[str, Method],
        results: Path,
    ) -> None:
        self.study, self.config, self.data = selection.study, config, data
        self.extents, self.methods, self.results = extents, methods, results

        self.searches = {name: self._search(run) for name, run in selection.searches.items()}
        self.trainings: dict[str, Job] = {}
        for name, run in selection.runs.items():
            self.trainings[name] = self._training(run)

        by_run: dict[str, list[Entry]] = {}
        self.embeddings: dict[tuple[str, str], Job] = {}
        for entry in selection.entries:
            experiment = self.study.experiments[entry.experiment]
            if experiment.forecasts:
                by_run.setdefault(entry.run_name, []).append(entry)
            if entry.run and "embedding" in experiment.show:
                self.embeddings[entry.run.name, entry.dataset] = self._embedding(entry)
        self.shards: dict[tuple[str, str], Job] = {}
        self.workloads: dict[str, Workload] = {}
        """By the folder of the trial or shard."""
        self.evaluations = {name: self._evaluation(name, each) for name, each in by_run.items()}

    def _search(self, run: Run) -> Job:
        rates = list(self.study.tuning.rates if self.study.tuning else ())
        job = self._learning("tune", run, "pdecast.training.tuning", rates=rates)
        return job.kept(self.config.runs_dir / "tuning" / run.method)

    def _training(self, run: Run) -> Job:
        job = self._learning("train", run, "pdecast.training.runs")
        origins = {
            "search": run.search and self.searches[run.search.name].folder,
            "pretrained": run.pretrained and self.trainings[run.pretrained.name].folder,
        }
        shown = ("weights.safetensors", "curve.csv")
        links = {self.results / "runs" / run.name / name: name for name in shown}
        job = replace(job, places=job.places | origins)
        return job.kept(self.config.runs_dir / run.method, links)

    def _learning(self, action: str, run: Run, module: str, **settings: Any) -> Job:
        settings |= {"model": run.model, "training": run.training, "seed": run.seed}
        version = self.study.recipe_version.training
        job = self._job(action, run.method, run.datasets, module, settings, version)
        return replace(job, parallel=True)

    def _evaluation(self, name: str, entries: Sequence[Entry]) -> Job:
        """The job that gathers a run's trials, one for each way in which it is tested.

        It makes the small ones itself. A large one is cut into `shards`, which are jobs.
        """
        parts, labelled = {}, []
        for entry in entries:
            count = math.ceil(self.extents[entry.dataset].held_out / entry.evaluation.per_shard)
            way = f"{entry.dataset}-{digest([entry.after_training, _scoring(entry)])}"
            jobs = [self._trial(entry, [number, count]) for number in range(count)]
            for number, job in enumerate(jobs):
                if count == 1:
                    parts[str(self.results / "runs" / name / "trials" / f"{way}.json")] = job
                else:
                    self.shards[name, f"{way}-{number + 1}of{count}"] = job
                self.workloads[str(job.folder)] = Workload(entry, count)
            labels = {
                key: entry.labels[key] for key in ("experiment", "dataset", "variant", "split")
            }
            labelled.append(labels | {"shards": [job.folder for job in jobs]})
        return replace(
            Job.create(f"{ACTIONS}:gather", {}, [], "code", trials=labelled), parts=parts
        )

    def _trial(self, entry: Entry, shard: list[int]) -> Job:
        own = self.config.own_models.get(entry.model)
        changes = entry.after_training if entry.run else own and own.settings
        settings = {"evaluation": _scoring(entry), "changes": changes or {}, "shard": shard}
        return self._derived("evaluate", entry, "pdecast.experiments.evaluation", settings)

    def _embedding(self, entry: Entry) -> Job:
        settings = {"embedding": plain(self.study.embedding), "held_out": entry.evaluation.split}
        link = self.results / "runs" / entry.run_name / f"embedding-{entry.dataset}.csv"
        job = self._derived("embed", entry, "pdecast.experiments.embedding", settings)
        return replace(job, links={str(link): "embedding.csv"})

    def _derived(self, action: str, entry: Entry, module: str, settings: dict[str, Any]) -> Job:
        """Kept inside the run's folder, so that it can never outlive the weights that it is of."""
        job = self._job(action, entry.model, [entry.dataset], module, settings, "code")
        weights = entry.run and self.trainings[entry.run.name].folder
        home = (
            Path(weights, DERIVED) if weights else self.config.runs_dir / "untrained" / entry.model
        )
        return replace(job, places=job.places | {"weights": weights}).kept(home / entry.dataset)

    def _job(
        self,
        action: str,
        method: str,
        datasets: Sequence[str],
        module: str,
        settings: dict[str, Any],
        version: int | Literal["code"],
    ) -> Job:
        known = self.methods[method]
        modules = [module, SPLITTING, module_of(known.forecaster)]
        splitting = {
            "splits": list(map(self.study.split_of, datasets)),
            "context": self.study.context,
        }
        if method in self.config.own_models:
            # So that an edit to a user's own model counts even under a recipe version.
            settings |= {"own_code": [known.forecaster, code_of(modules[-1])]}
        return Job.create(
            f"{ACTIONS}:{action}",
            {"method": method, **settings, **splitting},
            modules,
            version,
            classes=asdict(known),
            sources=[self.data.stores[name].folder for name in datasets],
        )


def _scoring(entry: Entry) -> dict[str, Any]:
    return {key: value for key, value in plain(entry.evaluation).items() if key != "per_shard"}
