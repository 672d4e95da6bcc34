"""How far a run has come: what its checkpoints carry on from, and `pdecast status` shows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from pdecast.storage.atomic import atomic, write_json
from pdecast.training.settings import TrainingSettings

CURVE = "curve.csv"
STATUS = "progress.json"
CHECKPOINT = "checkpoint.pt"
SUMMARY = "summary.json"
"""Written when a run has finished."""
OWN_RUN_LOCK = ".pdecast-training"
"""That of `pdecast train`. It is not a cache entry's, or `pdecast clean` would offer the run."""
CHECKPOINT_MINUTES = 5


@dataclass
class Progress:
    """The step is the whole state of the schedule, the sampler and the random numbers."""

    step: int = 0
    steps: int = 0
    """Those planned. Under a time limit they are an estimate, from the pace so far."""
    seconds: float = 0.0
    validated: int = 0
    """The step of the latest validation."""
    latest_error: float | None = None
    best_error: float = math.inf
    best_step: int = 0
    losses: dict[str, list[float]] = field(default_factory=dict)
    """Those since the latest validation, by data set."""
    resumed_at: list[int] = field(default_factory=list)
    curve: list[dict[str, Any]] = field(default_factory=list)

    def plan(self, settings: TrainingSettings) -> None:
        self.steps = settings.steps
        if settings.minutes and self.step:
            fitting = int(self.step * 60 * settings.minutes / self.seconds)
            self.steps = max(self.step, min(self.steps, fitting))

    def is_due_for_validation(self, settings: TrainingSettings) -> bool:
        if self.step == self.validated:
            return False
        by_the_clock = self.steps < settings.steps and self.step - self.validated >= self.steps / 10
        return self.step % settings.validate_every == 0 or self.step == self.steps or by_the_clock

    def note_validation(self, errors: Mapping[str, float], samples_per_step: int) -> None:
        self.validated, self.latest_error = self.step, fmean(errors.values())
        if self.latest_error < self.best_error:
            self.best_error, self.best_step = self.latest_error, self.step
        when = {
            "step": self.step,
            "samples": self.step * samples_per_step,
            "seconds": round(self.seconds, 1),
        }
        means = {dataset: fmean(losses) for dataset, losses in self.losses.items()}
        for split, values in {"train": means, "validation": errors}.items():
            self.curve += [
                {**when, "dataset": dataset, "split": split, "loss": value}
                for dataset, value in values.items()
            ]
        self.losses = {}

    def write_curve(self, run: Path) -> None:
        with atomic(run / CURVE) as draft:
            pd.DataFrame(self.curve).to_csv(draft, index=False)

    def write_status(self, run: Path) -> None:
        status = {"step": self.step, "steps": self.steps, "seconds": round(self.seconds, 1)}
        write_json(run / STATUS, status | {"error": self.latest_error})
