"""What each job needs, from the study's sizes. A method's arguments are its rule's wildcards.

The rates are generous, and only have to be of the right order: a retry asks for more, and long
jobs carry on where they stopped.
"""

import math
from functools import cache
from pathlib import Path

from pdecast.pipeline.cluster import Needs
from pdecast.pipeline.lineup import Run
from pdecast.pipeline.plan import Plan
from pdecast.pipeline.recipes import Simulated
from pdecast.trajectories.contract import space_dims
from pdecast.trajectories.store import open_store

PYTHON_MB, TORCH_MB = 1500, 4000
# At most four fields, in float64.
MB_PER_CELL = 32e-6
# What is assumed of a download or a user's file whose recipe does not say.
USUAL_CELLS, USUAL_FRAMES, USUAL_TRAJECTORIES = 128**2, 200, 10_000
# Per frame and cell^1.5, since a finer grid also takes shorter steps.
SOLVER_MINUTES, DEDALUS_MINUTES = 1e-9, 2e-8
# Per cell of a training sample.
GPU_MINUTES, CPU_MINUTES = 1e-7, 1e-6


class Sizing:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.study = plan, plan.study
        self.minutes_per_cell = CPU_MINUTES if plan.config.device == "cpu" else GPU_MINUTES

    def simulation(self, dataset: str, part: str) -> Needs:
        recipe = self.study.datasets[dataset]
        cells, runs = math.prod(recipe.solver_grid), min(recipe.per_shard, recipe.trajectories)
        rate = DEDALUS_MINUTES if dataset == "shear_flow" else SOLVER_MINUTES
        memory = 4 * recipe.frames * cells * MB_PER_CELL
        return Needs(PYTHON_MB + memory, runs * recipe.frames * cells**1.5 * rate)

    def download(self, dataset: str, part: str) -> Needs:
        small = self.study.datasets[dataset].stand_in
        return Needs(PYTHON_MB, 0) if small else Needs(2 * PYTHON_MB, 120)

    def assembly(self, dataset: str) -> Needs:
        recipe = self.study.datasets[dataset]
        cells = math.prod(recipe.solver_grid) if isinstance(recipe, Simulated) else USUAL_CELLS
        megabytes = self._frames(dataset) * cells * MB_PER_CELL
        return Needs(PYTHON_MB + min(megabytes, PYTHON_MB), megabytes / 2000)

    def training(self, run: str) -> Needs:
        return self._training(self.plan.selection.runs[run], repeats=1)

    def search(self, search: str) -> Needs:
        rates = self.study.tuning.rates if self.study.tuning else ()
        return self._training(self.plan.selection.searches[search], repeats=len(rates))

    def evaluation(self, run: str) -> Needs:
        entries = [each for each in self.plan.selection.entries if each.run_name == run]
        work = memory = 0.0
        for entry in entries:
            scoring, cells = entry.evaluation, self._cells(entry.dataset)
            rollouts = self._trajectories(entry.dataset) / 10 * scoring.windows
            # A diffusion model's frame takes many passes, though none of them backwards.
            passes = max(1, entry.run.model.get("noise_steps", 0) / 10) if entry.run else 1
            work += rollouts * max(scoring.horizons) * cells * passes
            held = 12 * scoring.batch_size * (self.study.context + max(scoring.horizons))
            memory = max(memory, held * cells * MB_PER_CELL)
        if run in self.plan.trainings:
            return Needs(TORCH_MB + memory, work * self.minutes_per_cell, ranks=1)
        return Needs(PYTHON_MB + memory, work * CPU_MINUTES / 10)

    def embedding(self, run: str, dataset: str) -> Needs:
        work = 10 * self.study.embedding.contexts * self._cells(dataset)
        return Needs(TORCH_MB + PYTHON_MB, 5 + work * self.minutes_per_cell, ranks=1)

    def prompting(self, shard: str) -> Needs:
        """The weights pass through the host's memory, and take most of it."""
        sweep = self.study.llm.sweeps[self.plan.llm.shards[shard].sweep]
        weights = self.plan.llm.megabytes_of(self.plan.llm.shards[shard].model)
        prompts = sweep.starts * max(1, len(sweep.values)) * len(sweep.prompt)
        return Needs(TORCH_MB + 2 * weights, 2 * prompts, ranks=1)

    def baseline(self, shard: str) -> Needs:
        sweep = self.study.llm.sweeps[self.plan.llm.shards[shard].sweep]
        memory = TORCH_MB if self.plan.llm.runs_of(shard) else PYTHON_MB
        return Needs(memory, sweep.starts * max(1, len(sweep.values)) / 10)

    def benchmarks(self) -> Needs:
        return Needs(4 * TORCH_MB, 50, ranks=1)

    def bookkeeping(self, **_: str) -> Needs:
        return Needs(PYTHON_MB + 20 * len(self.plan.evaluations), 0)

    def _training(self, run: Run, repeats: int) -> Needs:
        training, cells = run.training, max(map(self._cells, run.datasets))
        samples = repeats * training["steps"] * training["batch_size"] * training["accumulate"]
        ahead = 10 * training["batch_size"] * (self.study.context + 1) * cells
        # A small data set is held in memory, and a checkpoint passes through it.
        held = sum(min(1000, self._frames(d) * self._cells(d) * MB_PER_CELL) for d in run.datasets)
        memory = TORCH_MB * (1 + min(1, cells / USUAL_CELLS)) + ahead * MB_PER_CELL + held
        return Needs(memory, samples * cells * self.minutes_per_cell, training["batch_size"])

    def _cells(self, dataset: str) -> int:
        """The size of a user's files is known once they are assembled, and that is soon enough."""
        grid = self.study.datasets[dataset].grid
        if not grid and (store := self.plan.results / "data" / f"{dataset}.zarr").exists():
            grid = _shape_of(store.resolve())
        return math.prod(grid or [USUAL_CELLS])

    def _trajectories(self, dataset: str) -> int:
        return getattr(self.study.datasets[dataset], "trajectories", None) or USUAL_TRAJECTORIES

    def _frames(self, dataset: str) -> int:
        """Over all its trajectories."""
        return self._trajectories(dataset) * (self.study.datasets[dataset].frames or USUAL_FRAMES)


@cache
def _shape_of(store: Path) -> tuple[int, ...]:
    data = open_store(store)
    return tuple(data.sizes[dim] for dim in space_dims(data))
