"""Every job of a study, with the keyed folders that its expensive results go to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.pipeline.config import Config
from pdecast.pipeline.jobs import Job
from pdecast.pipeline.loading import find_study, load_study, select, training_of
from pdecast.pipeline.validation import plain, validate
from pdecast.registry import module_of
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.storage.fingerprint import digest, fingerprint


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
        self.study = select(load_study(path, shipped_studies), self.config)
        self.name, self.results = path.stem, Path("results", path.stem)
        self.runs = list(self._runs())

        self.shards = {name: self._shards(name) for name in self.study.datasets}
        self.stores = {name: self._store(name) for name in self.study.datasets}
        self.trainings = {
            run.name: self._training(run) for run in self.runs if run.seed is not None
        }
        self.evaluations = {run.name: self._evaluation(run) for run in self.runs}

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
        return self._job("describe", {"name": self.name, **plain(self.study)}, [])

    @property
    def report(self) -> Job:
        """Follows its code and its template, and that of the results it may mark as older."""
        modules = ["pdecast.report.page"]
        template = files("pdecast.report").joinpath("page.html.jinja").read_text("utf-8")
        job = self._job("report", {}, modules)
        kept = [*chain(*self.shards.values()), *self.stores.values(), *self.trainings.values()]
        their_code = fingerprint({module for each in kept for module in each.modules})
        return replace(job, revision=fingerprint(modules), watched=digest([template, their_code]))

    def _runs(self) -> Iterator[Run]:
        for name, experiment in self.study.experiments.items():
            sets = experiment.datasets
            groups = {"": sets} if experiment.jointly else {f"-{each}": (each,) for each in sets}
            for method in dict.fromkeys((*BASELINES, *experiment.models)):
                if METHODS[method].settings is None:
                    yield Run(method, name, method, sets)
                    continue
                for suffix, datasets in groups.items():
                    for seed in dict.fromkeys(self.study.seeds):
                        yield Run(
                            f"{name}-{method}{suffix}-seed{seed}", name, method, datasets, seed
                        )

    def _shards(self, name: str) -> list[Job]:
        recipe = self.study.datasets[name]
        settings = {"equation": name, "physics": plain(recipe.physics), "seed": recipe.seed} | {
            "shape": list(recipe.solver_grid),
            "interval": recipe.interval,
            "frames": recipe.frames,
        }
        modules = [module_of(EQUATIONS[name]), "pdecast.trajectories.store"]
        template, jobs = self._job("simulate", settings, modules), []
        for first in range(0, recipe.trajectories, recipe.per_shard):
            span = [first, min(first + recipe.per_shard, recipe.trajectories)]
            job = replace(template, settings=settings | {"span": span})
            jobs.append(_kept(job, self.config.data_dir / "shards" / f"{name}-{first}"))
        return jobs

    def _store(self, name: str) -> Job:
        recipe = self.study.datasets[name]
        job = self._job(
            "subsample",
            {"name": name, "shape": list(recipe.grid), "sampling": recipe.physics.sampling},
            ["pdecast.trajectories.subsample", "pdecast.trajectories.store"],
            sources=[shard.folder for shard in self.shards[name]],
        )
        links = {self.results / "data" / f"{name}.zarr": "trajectories.zarr"}
        return _kept(job, self.config.data_dir / name, links)

    def _training(self, run: Run) -> Job:
        settings = {
            "method": run.method,
            "model": plain(self.study.models[run.method]),
            "training": plain(training_of(self.study, run.experiment)),
            "context": self.study.context,
            "seed": run.seed,
        }
        job = self._job(
            "train",
            settings,
            ["pdecast.training.runs", module_of(METHODS[run.method].forecaster)],
            sources=self._sources(run),
            device=self.config.device,
        )
        shown = ("weights.safetensors", "curve.csv")
        links = {self.results / "runs" / run.name / name: name for name in shown}
        return _kept(job, self.config.runs_dir / run.method, links)

    def _evaluation(self, run: Run) -> Job:
        settings = {"method": run.method, "evaluation": plain(self.study.evaluation)}
        modules = ["pdecast.experiments.evaluation", module_of(METHODS[run.method].forecaster)]
        return self._job(
            "evaluate",
            settings | {"context": self.study.context},
            modules,
            sources=self._sources(run),
            weights=self.trainings[run.name].folder if run.name in self.trainings else None,
            device=self.config.device,
        )

    def _sources(self, run: Run) -> list[str | None]:
        return [self.stores[name].folder for name in self.datasets_of(run.name)]

    def _job(
        self, action: str, settings: dict[str, Any], modules: Sequence[str], **places: Any
    ) -> Job:
        version = self.study.recipe_version
        return Job(
            action=f"pdecast.pipeline.actions:{action}",
            settings=settings,
            places=places,
            modules=list(modules),
            revision=fingerprint(modules) if version == "code" else version,
        )


def _kept(job: Job, stem: Path, links: dict[Path, str] | None = None) -> Job:
    """Give the job a folder keyed by its settings, its code and the keys of its data."""
    sources = [Path(folder).name for folder in job.places.get("sources", [])]
    return replace(
        job,
        folder=f"{stem}-{digest([job.settings, job.revision, sources])}",
        links={str(link): name for link, name in (links or {}).items()},
    )
