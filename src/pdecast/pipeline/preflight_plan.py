"""The job that proves the set-up before training is queued."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from pdecast.forecasters.methods import Method
from pdecast.pipeline.config import Config
from pdecast.pipeline.data_plan import DataPlan
from pdecast.pipeline.extents import Extent
from pdecast.pipeline.jobs import Job
from pdecast.pipeline.lineup import Run
from pdecast.pipeline.recipes import Own
from pdecast.pipeline.selection import Selection
from pdecast.pipeline.validation import plain
from pdecast.registry import module_of
from pdecast.storage.fingerprint import digest

ACTIONS = "pdecast.pipeline.preflight_actions"

type Case = tuple[Run, str]


class PreflightPlan:
    """A case for each model and number of space axes: its run and data set with the most cells."""

    def __init__(
        self,
        selection: Selection,
        config: Config,
        data: DataPlan,
        extents: Mapping[str, Extent],
        methods: Mapping[str, Method],
    ) -> None:
        self.study, self.config, self.data = selection.study, config, data
        self.extents, self.methods = extents, methods
        pairs = [(run, dataset) for run in selection.runs.values() for dataset in run.datasets]
        by_size = sorted(pairs, key=self._values_per_batch)
        self.cases = dict(sorted({self.key_of(*each): each for each in by_size}.items()))
        self.own = sorted(
            {name for _, name in self.cases.values() if isinstance(self.study.datasets[name], Own)}
        )
        """The user's data sets, whose grids are known only once they are assembled."""

    def key_of(self, run: Run, dataset: str) -> str:
        # A user's files may turn out to have any grid.
        is_own = isinstance(self.study.datasets[dataset], Own)
        kind = dataset if is_own else f"{len(self.extents[dataset].shape)}d"
        return f"{run.method}-{kind}-{digest(run.model)}"

    def job(self, on_cluster: bool) -> Job:
        """Unlike the jobs that make results, it is keyed by the hardware that is asked for."""
        slurm = plain(self.config.slurm)
        asked = {key: slurm[key] for key in ("partition", "constraint", "gpu")}
        settings = {
            "cases": {key: self._described(*case) for key, case in self.cases.items()},
            "context": self.study.context,
            "hardware": [self.config.device, asked if on_cluster else None],
        }
        models = {module_of(self.methods[run.method].forecaster) for run, _ in self.cases.values()}
        job = Job.create(
            f"{ACTIONS}:check",
            settings,
            ["pdecast.training.preflight", *sorted(models)],
            "code",
            sources=[self.data.stores[name].folder for name in self.own],
        )
        return replace(job, parallel=True).kept(self.config.runs_dir / "preflight" / "check")

    def _values_per_batch(self, case: Case) -> int:
        run, extent = case[0], self.extents[case[1]]
        return run.training["batch_size"] * extent.fields * extent.cells

    def _described(self, run: Run, dataset: str) -> dict[str, Any]:
        return {
            "run": run.name,
            "classes": asdict(self.methods[run.method]),
            "model": run.model,
            "training": {
                key: run.training[key] for key in ("batch_size", "accumulate", "optimizer")
            },
            "rollouts": self.study.evaluation.batch_size,
            "dataset": dataset,
            "extent": plain(self.extents[dataset]),
        }
