"""What each job needs, from the study's sizes. Most methods take their rule's wildcards.

Training and rollouts go by the rates that `preflight` has measured. The assumed rates only have to
be of the right order: a retry asks for more, and long jobs carry on where they stopped.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from pdecast.forecasters.methods import BASELINES
from pdecast.study.preflight import case_name, preflight_cases
from pdecast.study.recipes import Own, Simulated
from pdecast.study.run_matrix import RunSpec
from pdecast.study.selection import Selection, TrialShard
from pdecast.study.slurm import Needs
from pdecast.study.sweeps import Sweep
from pdecast.trajectories.splits import STARTS_FOR_INTERVALS, held_out
from pdecast.trajectories.store import open_store
from pdecast.trajectories.summary import Extent

PYTHON_MB, TORCH_MB = 1500, 4000
# At most four fields, in float64.
MB_PER_CELL = 32e-6
PAPER_CELLS = 128**2
# Per frame and cell^1.5, since a finer grid also takes shorter steps.
SOLVER_MINUTES, DEDALUS_MINUTES = 1e-9, 2e-8
# Per frame and cell.
APEBENCH_MINUTES = 1e-8
# Per cell of a training sample, or of a frame in a rollout.
GPU_MINUTES, CPU_MINUTES = 1e-7, 1e-6
# To read and score a rollout: for each, and per cell of each frame.
SCORING_MINUTES, SCORING_MINUTES_PER_CELL = 2e-4, 1e-8
# For a method that fits itself to each context: for each rollout, and per value of a frame.
FITTING_MINUTES, FITTING_MINUTES_PER_VALUE = 0.05, 4e-6
# Real data has to be read, and another node of the same kind may be slower.
MARGIN = 1.3


class Sizing:
    """`checked` gives the manifest of the preflight on this hardware, once that has run."""

    def __init__(
        self, selection: Selection, results: Path, checked: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.selection, self.study, self.config = selection, selection.study, selection.config
        self.results, self.checked = results, checked
        self.minutes_per_cell = CPU_MINUTES if self.config.device == "cpu" else GPU_MINUTES

    def simulation(self, dataset: str, part: str) -> Needs:
        recipe = self.study.datasets[dataset]
        cells, runs = math.prod(recipe.solver_grid), min(recipe.per_shard, recipe.trajectories)
        rate = DEDALUS_MINUTES if dataset == "shear_flow" else SOLVER_MINUTES
        memory = 4 * recipe.frames * cells * MB_PER_CELL
        return Needs(PYTHON_MB + memory, runs * recipe.frames * cells**1.5 * rate)

    def download(self, dataset: str, part: str) -> Needs:
        small = self.study.datasets[dataset].stand_in
        return Needs(PYTHON_MB, 0) if small else Needs(2 * PYTHON_MB, 120)

    def generation(self, dataset: str) -> Needs:
        """All the trajectories are in memory at once, and some follow a warm-up of 500 frames."""
        extent = self._extent(dataset)
        cells = extent.trajectories * extent.cells
        minutes = 1 + (500 + extent.frames) * cells * APEBENCH_MINUTES
        return Needs(PYTHON_MB + 2 * extent.frames * cells * MB_PER_CELL, minutes)

    def assembly(self, dataset: str) -> Needs:
        recipe, extent = self.study.datasets[dataset], self._extent(dataset)
        cells = math.prod(recipe.solver_grid) if isinstance(recipe, Simulated) else extent.cells
        megabytes = extent.trajectories * extent.frames * cells * MB_PER_CELL
        minutes = megabytes / 2000 + extent.trajectories * SCORING_MINUTES
        return Needs(PYTHON_MB + min(megabytes, PYTHON_MB), minutes)

    def preflight(self) -> Needs:
        """As many ranks as any training takes. Each may have to compile every case."""
        cases = preflight_cases(self.selection).values()
        needs = [self.training(case.run) for case in cases]
        # IC-NPDE compiles its operator for each backend that it tries.
        minutes = sum(10 if case.method.forecaster.endswith(":Icnpde") else 2 for case in cases)
        ranks = max((each.ranks for each in needs), default=1)
        memory = max((each.memory_mb for each in needs), default=TORCH_MB)
        return Needs(memory, minutes * min(ranks, max(1, self.config.slurm.gpu.count)), ranks)

    def training(self, run: str) -> Needs:
        return self._training(self.selection.runs[run], repeats=1)

    def search(self, search: str) -> Needs:
        rates = self.study.tuning.rates if self.study.tuning else ()
        return self._training(self.selection.searches[search], repeats=len(rates))

    def evaluation(self, run: str) -> Needs:
        return self._scoring(e for e in self.selection.shards[run].values() if e.share[1] == 1)

    def evaluation_shard(self, run: str, shard: str) -> Needs:
        return self._scoring([self.selection.shards[run][shard]])

    def embedding(self, run: str, dataset: str) -> Needs:
        work = 10 * self.study.embedding.contexts * self._extent(dataset).cells
        return Needs(TORCH_MB + PYTHON_MB, 5 + work * self.minutes_per_cell, ranks=1)

    def prompting(self, sweep: Sweep, megabytes: float) -> Needs:
        """The weights pass through the host's memory, and take most of it."""
        prompts = sweep.starts * max(1, len(sweep.values)) * len(sweep.prompt)
        return Needs(TORCH_MB + 2 * megabytes, 2 * prompts, ranks=1)

    def baseline(self, sweep: Sweep, trained: bool) -> Needs:
        memory = TORCH_MB if trained else PYTHON_MB
        return Needs(memory, sweep.starts * max(1, len(sweep.values)) / 10)

    def benchmarks(self) -> Needs:
        return Needs(4 * TORCH_MB, 50, ranks=1)

    def hours(self) -> dict[str, float]:
        """Of the stages that the preflight measures, without the margin."""
        shards = (each for of_run in self.selection.shards.values() for each in of_run.values())
        stages = {
            "searches for learning rates": map(self.search, self.selection.searches),
            "training": map(self.training, self.selection.runs),
            "evaluation": map(self._shard, shards),
        }
        return {
            stage: sum(each.minutes for each in needs if each.ranks) / MARGIN / 60
            for stage, needs in stages.items()
        }

    def _training(self, run: RunSpec, repeats: int) -> Needs:
        training, extents = run.training, list(map(self._extent, run.datasets))
        cells, per_step = (
            max(e.cells for e in extents),
            training["batch_size"] * training["accumulate"],
        )
        # Batches take the data sets in turn, and each validation reads them all.
        samples = training["steps"] * per_step / len(extents)
        frames = training["steps"] / training["validate_every"] * training["validation_windows"]
        minutes = sum(
            samples * self._minutes(run, dataset, "device_seconds_per_sample")
            + frames * self._minutes(run, dataset, "seconds_per_frame")
            for dataset in run.datasets
        )
        ahead = 10 * training["batch_size"] * (self.study.context + 1) * cells
        # A small data set is held in memory, and a checkpoint passes through it.
        held = sum(min(1000, e.trajectories * e.frames * e.cells * MB_PER_CELL) for e in extents)
        memory = TORCH_MB * (1 + min(1, cells / PAPER_CELLS)) + ahead * MB_PER_CELL + held
        splits = self.selection.methods[run.method].splits_batches
        return Needs(memory, repeats * minutes, per_step if splits else training["accumulate"])

    def _scoring(self, shards: Iterable[TrialShard]) -> Needs:
        needs = list(map(self._shard, shards))
        return Needs(
            max((each.memory_mb for each in needs), default=PYTHON_MB),
            sum(each.minutes for each in needs),
            max((each.ranks for each in needs), default=0),
        )

    def _shard(self, shard: TrialShard) -> Needs:
        entry, extent = shard.entry, self._extent(shard.entry.dataset)
        scoring, context = entry.evaluation, self.study.context
        frames = max(1, min(max(scoring.horizons), extent.frames - context))
        count = held_out(self.study.split_of(entry.dataset), extent.trajectories)
        count = max(count, STARTS_FOR_INTERVALS if scoring.split == "any" else 0)
        rollouts = math.ceil(count / shard.share[1]) * scoring.windows
        minutes = SCORING_MINUTES + (context + frames) * extent.cells * SCORING_MINUTES_PER_CELL
        if entry.run:
            minutes += frames * self._minutes(entry.run, entry.dataset, "seconds_per_frame")
        fits = self.selection.methods[entry.model].partner or not entry.run
        if fits and entry.model not in BASELINES:
            minutes += FITTING_MINUTES + extent.fields * extent.cells * FITTING_MINUTES_PER_VALUE
        memory = 12 * scoring.batch_size * (context + frames) * extent.cells * MB_PER_CELL
        if entry.run:
            return Needs(TORCH_MB + memory, rollouts * minutes, ranks=1)
        return Needs(PYTHON_MB + memory, rollouts * minutes)

    def _minutes(self, run: RunSpec, dataset: str, rate: str) -> float:
        """For a training sample or a rollout's frame. A measured rate is scaled by the cells."""
        cells = self._extent(dataset).cells
        if case := self.checked().get("cases", {}).get(case_name(self.selection, run, dataset)):
            return MARGIN * case[rate] / 60 * cells / case["cells"]
        # A diffusion model's frame takes many passes, though none of them backwards.
        passes = run.model.get("noise_steps", 0) / 10 if rate == "seconds_per_frame" else 1
        return max(1, passes) * cells * self.minutes_per_cell

    def _extent(self, dataset: str) -> Extent:
        """The size of a user's files is known once they are assembled, and that is soon enough."""
        store = self.results / "data" / f"{dataset}.zarr"
        if isinstance(self.study.datasets[dataset], Own) and store.exists():
            return _extent_of_store(store.resolve())
        return self.selection.datasets[dataset].extent


@cache
def _extent_of_store(store: Path) -> Extent:
    return Extent.of(open_store(store))
