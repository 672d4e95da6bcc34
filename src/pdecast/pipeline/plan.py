"""Every job of a study, with the keyed folders that its expensive results go to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.pipeline.config import Config
from pdecast.pipeline.data_plan import DataPlan
from pdecast.pipeline.jobs import Job
from pdecast.pipeline.llm_plan import LlmPlan
from pdecast.pipeline.loading import find_study, load_study, select, training_of
from pdecast.pipeline.validation import plain, validate
from pdecast.registry import module_of
from pdecast.sources.simulate.spline.problems import DATASET
from pdecast.storage.fingerprint import digest, fingerprint

SPLITTING = "pdecast.trajectories.splits"


@dataclass(frozen=True)
class Run:
    """A method in an experiment. One that needs no training is shared by all experiments."""

    name: str
    experiment: str
    method: str
    datasets: tuple[str, ...]
    seed: int | None = None


class Plan:
    def __init__(self, config: dict[str, Any], shipped_studies: Path) -> None:
        self.config: Config = validate(Config, config)
        path = find_study(self.config.study, shipped_studies)
        self.whole = load_study(path, shipped_studies, self.config.own_datasets)
        self.study = select(self.whole, self.config)
        self.name, self.results = path.stem, Path("results", path.stem)
        self.runs = list(self._runs())

        self.data = DataPlan(self.study, self.config, self.results)
        self.trainings = {
            run.name: self._training(run) for run in self.runs if run.seed is not None
        }
        self.evaluations = {run.name: self._evaluation(run) for run in self.runs}
        # Of a method's runs on the language-model study's problems, the first competes there.
        competing = {
            run.method: (run.name, self.trainings[run.name])
            for run in reversed(self.runs)
            if DATASET in run.datasets and run.name in self.trainings
        }
        self.llm = LlmPlan(self.study, self.config, self.results, competing)

    def datasets_of(self, run_name: str) -> list[str]:
        runs = [run for run in self.runs if run.name == run_name]
        return sorted({dataset for run in runs for dataset in run.datasets})

    @property
    def table(self) -> Job:
        rows = [
            {"experiment": run.experiment, "dataset": dataset, "model": run.method}
            | {"variant": "", "run": run.name, "seed": run.seed}
            for run in self.runs
            for dataset in run.datasets
        ]
        return self._job("tabulate", {"rows": rows}, ["pdecast.experiments.metrics"])

    @property
    def description(self) -> Job:
        names = list(self.study.datasets)
        return self._job(
            "describe",
            {"study": {"name": self.name, **plain(self.study)}, **self._splitting(names)},
            ["pdecast.experiments.census"],
            sources=self._sources(names),
            first_parts=[
                next((job.folder for job in self.data.parts(n).values()), None) for n in names
            ],
        )

    @property
    def report(self) -> Job:
        """Follows its code and its template, and that of the results it may mark as older."""
        template = [
            files("pdecast.report").joinpath(f"{name}.html.jinja").read_text("utf-8")
            for name in ("page", "llm")
        ]
        job = self._job("report", {}, ["pdecast.report.page"])
        parts = [job for name in self.data.stores for job in self.data.parts(name).values()]
        kept = [*parts, *self.data.stores.values(), *self.trainings.values()]
        kept += [*self.llm.prompts.values(), *self.llm.baselines.values()]
        their_code = fingerprint({module for each in kept for module in each.modules})
        return replace(job, watched=digest([template, their_code]))

    def _runs(self) -> Iterator[Run]:
        for name, experiment in self.study.experiments.items():
            sets = experiment.datasets
            # A joint model of only some of the data sets must not take the whole one's place.
            narrowed = set(sets) != set(self.whole.experiments[name].datasets)
            joint = {f"-{'+'.join(sets)}" if narrowed else "": sets}
            groups = joint if experiment.jointly else {f"-{each}": (each,) for each in sets}
            for method in dict.fromkeys((*BASELINES, *experiment.models)):
                if METHODS[method].settings is None:
                    yield Run(method, name, method, sets)
                    continue
                for suffix, datasets in groups.items():
                    for seed in dict.fromkeys(self.study.seeds):
                        yield Run(
                            f"{name}-{method}{suffix}-seed{seed}", name, method, datasets, seed
                        )

    def _training(self, run: Run) -> Job:
        settings = {
            "method": run.method,
            "model": plain(self.study.models[run.method]),
            "training": plain(training_of(self.study, run.experiment)),
            **self._splitting(self.datasets_of(run.name)),
            "seed": run.seed,
        }
        job = self._job(
            "train",
            settings,
            ["pdecast.training.runs", SPLITTING, module_of(METHODS[run.method].forecaster)],
            sources=self._sources(self.datasets_of(run.name)),
            device=self.config.device,
        )
        shown = ("weights.safetensors", "curve.csv")
        links = {self.results / "runs" / run.name / name: name for name in shown}
        return job.kept(self.config.runs_dir / run.method, links)

    def _evaluation(self, run: Run) -> Job:
        settings = {"method": run.method, "evaluation": plain(self.study.evaluation)}
        modules = ["pdecast.experiments.evaluation", module_of(METHODS[run.method].forecaster)]
        return self._job(
            "evaluate",
            settings | self._splitting(self.datasets_of(run.name)),
            modules,
            sources=self._sources(self.datasets_of(run.name)),
            weights=self.trainings[run.name].folder if run.name in self.trainings else None,
            device=self.config.device,
        )

    def _sources(self, names: Iterable[str]) -> list[str | None]:
        return [self.data.stores[name].folder for name in names]

    def _splitting(self, names: Iterable[str]) -> dict[str, Any]:
        return {"splits": list(map(self.study.split_of, names)), "context": self.study.context}

    def _job(self, action: str, settings: dict[str, Any], modules: list[str], **places: Any) -> Job:
        # Only what is kept has a manifest to be marked as older by. The rest follows its code.
        version = self.study.recipe_version if action == "train" else "code"
        return Job.create(
            f"pdecast.pipeline.actions:{action}", settings, modules, version, **places
        )
