"""Every job of a study, with the keyed folders that its expensive results go to."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.config import Config
from pdecast.pipeline.data_plan import DataPlan
from pdecast.pipeline.extents import extent_of
from pdecast.pipeline.jobs import Job, code_of, kept_folders
from pdecast.pipeline.llm_plan import LlmPlan
from pdecast.pipeline.loading import find_study, load_study, with_aliases
from pdecast.pipeline.own_models import own_method
from pdecast.pipeline.preflight_plan import PreflightPlan
from pdecast.pipeline.roster import write_roster
from pdecast.pipeline.run_plan import RunPlan
from pdecast.pipeline.selection import select
from pdecast.pipeline.validation import plain, validate
from pdecast.sources.simulate.spline.problems import DATASET
from pdecast.storage.fingerprint import digest, fingerprint

ACTIONS = "pdecast.pipeline.summary_actions"
SELECTIONS = ("experiments", "datasets", "models")


class Plan:
    def __init__(self, config: dict[str, Any], shipped_studies: Path) -> None:
        code_of.cache_clear()
        self.config: Config = validate(Config, config)
        own = {name: own_method(name, each) for name, each in self.config.own_models.items()}
        path = find_study(self.config.study, shipped_studies)
        whole = load_study(path, shipped_studies, self.config, METHODS | own)
        self.selection = select(whole, self.config)
        self.study = self.selection.study
        self.name, self.results = path.stem, Path("results", path.stem)

        self.data = DataPlan(self.study, self.config, self.results)
        self.extents = {name: extent_of(name, self.data) for name in self.study.datasets}
        methods = with_aliases(METHODS | own, whole)
        runs = RunPlan(self.selection, self.config, self.data, self.extents, methods, self.results)
        self.preflight = PreflightPlan(
            self.selection, self.config, self.data, self.extents, methods
        )
        self.methods, self.shards, self.workloads = methods, runs.shards, runs.workloads
        self.searches, self.trainings = runs.searches, runs.trainings
        self.evaluations, self.embeddings = runs.evaluations, runs.embeddings
        # Of a method's runs on the language-model study's problems, the first competes there.
        competing = {
            run.method: (name, self.trainings[name])
            for name, run in reversed(self.selection.runs.items())
            if DATASET in run.datasets
        }
        self.llm = LlmPlan(
            self.study, self.config, self.results, competing, self.benchmarked_models
        )

    @property
    def benchmarked_models(self) -> list[str]:
        speed = self.study.speed
        return [speed.llm_model] if speed and "llm_rollout" in speed.benchmarks else []

    def finetuning(self) -> list[str]:
        """The runs that start from another's weights, and those that compete with them."""
        entries, experiments = self.selection.entries, self.study.experiments
        runs = {
            e.run_name: None for e in entries if e.run and experiments[e.experiment].pretrained_in
        }
        return list(runs)

    def notices(self) -> list[str]:
        """What the user should know before any job starts."""
        left_out = [
            f"Part of {name} is left out, since it learns from data sets that are not selected; "
            f"experiments={name} brings them in."
            for name in self.selection.left_out
        ]
        unasked = self.study.datasets.keys() - {each.dataset for each in self.selection.entries}
        if unasked and self.config.datasets:
            left_out.append(f"Tuning or pretraining also needs {', '.join(sorted(unasked))}.")
        return [*left_out, *filter(None, [self.data.estimate()])]

    def write_roster(self) -> None:
        jobs = {f"tuning-{name}": job for name, job in self.searches.items()} | self.trainings
        write_roster(self.results, {name: Path(str(job.folder)) for name, job in jobs.items()})

    @cached_property
    def tables(self) -> dict[str, Job]:
        """The jobs that end the stages which this study has, by the file that each writes."""
        # An evaluation lies in its run's folder, so its own key does not cover the weights.
        scored = [*self.trainings.values(), *self.evaluations.values(), *self.embeddings.values()]
        scored += self.shards.values()
        made_from = {
            "data.json": (self._census, [*self.data.stores.values()]),
            "metrics.csv": (self._metrics, scored),
            "llm.csv": (self.llm.table, [*self.llm.prompts.values(), *self.llm.baselines.values()]),
            "speed.csv": (self._speed, []),
        }
        return {
            name: replace(job, mark=digest([job.settings, _keys(sources)]))
            for name, (job, sources) in made_from.items()
        }

    @property
    def _metrics(self) -> Job:
        settings = {"runs": list(self.evaluations), "entries": self._entries()}
        modules = ["pdecast.experiments.tabulation"]
        return Job.create(f"{ACTIONS}:tabulate", settings, modules, "code")

    @property
    def _speed(self) -> Job:
        settings, modules = {"speed": plain(self.study.speed)}, ["pdecast.experiments.speed.table"]
        return Job.create(f"{ACTIONS}:measure_speed", settings, modules, "code")

    @property
    def _census(self) -> Job:
        names = list(self.study.datasets)
        return Job.create(
            f"{ACTIONS}:take_census",
            {"context": self.study.context, "splits": list(map(self.study.split_of, names))},
            ["pdecast.experiments.census"],
            "code",
            sources=[self.data.stores[name].folder for name in names],
            first_parts=[
                next((job.folder for job in self.data.parts(n).values()), None) for n in names
            ],
        )

    @property
    def description(self) -> Job:
        """The settings, and enough of the plan for a report to tell what is still to come."""
        study = plain(self.study)
        if self.study.tuning:
            del study["training"]["learning_rate"]
        asked = {key: ",".join(getattr(self.config, key) or ()) for key in SELECTIONS}
        asked = {"study": self.config.study} | asked
        study |= {
            "name": self.name,
            "asked_for": {key: value for key, value in asked.items() if value},
            "report_models": self.config.report_models and list(self.config.report_models),
            "as_published": [
                name
                for name, each in self.study.models.items()
                if getattr(each, "is_as_published", False)
            ],
            "entries": self._entries(),
            "searches": list(self.searches),
            "runs": dict(zip(self.trainings, _keys(self.trainings.values()), strict=True)),
            "finetuned": self.finetuning(),
            "marks": {name: job.mark for name, job in self.tables.items()},
        }
        return Job.create(f"{ACTIONS}:describe", {"study": study}, [], "code")

    @property
    def report(self) -> Job:
        """Follows its code and its templates, and that of the results it may mark as older."""
        folder = files("pdecast.report") / "templates"
        templates = sorted(each.read_text("utf-8") for each in folder.iterdir())
        job = Job.create(f"{ACTIONS}:report", {}, ["pdecast.report.page"], "code")
        parts = [job for name in self.data.stores for job in self.data.parts(name).values()]
        kept = [*parts, *self.data.stores.values(), *self.trainings.values()]
        kept += [*self.llm.prompts.values(), *self.llm.baselines.values()]
        their_code = fingerprint({module for each in kept for module in each.modules})
        return replace(job, watched=digest([templates, their_code]))

    def _entries(self) -> list[dict[str, Any]]:
        return [
            entry.labels | {"show": list(self.study.experiments[entry.experiment].show)}
            for entry in self.selection.entries
        ]


def _keys(jobs: Iterable[Job]) -> list[str]:
    return [folder.name for job in jobs for folder in kept_folders(job.spec)]
