"""The training loop, the same for every trainable method."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
from torch.nn.utils import clip_grad_norm_

from pdecast.errors import PdecastError
from pdecast.forecasters.trainable import Trainable
from pdecast.storage.atomic import atomic
from pdecast.training.checkpoint import Progress, resume, save_checkpoint
from pdecast.training.optimiser import learning_rate, make_optimiser
from pdecast.training.settings import TrainingSettings
from pdecast.training.weights import save_weights
from pdecast.training.windows import Windows

logger = logging.getLogger(__name__)

CURVE = "curve.csv"
MAX_SKIPPED_IN_A_ROW = 20


@dataclass
class Trainer:
    """Trains `model` in the folder `run`, leaving its best weights and its learning curve."""

    method: str
    model: Trainable
    train: Sequence[Windows]
    validation: Sequence[Windows]
    settings: TrainingSettings
    seed: int
    run: Path

    def __post_init__(self) -> None:
        self.optimiser = make_optimiser(self.model, self.settings)
        self.progress = resume(self.run, self.model, self.optimiser)
        self._recent_losses: defaultdict[str, list[float]] = defaultdict(list)
        self._skipped_in_a_row = 0

    def fit(self, on_step: Callable[[Progress], None] = lambda progress: None) -> Progress:
        progress, settings = self.progress, self.settings
        logger.info("starting at step %d of %d", progress.step, settings.steps)
        began = time.monotonic() - progress.seconds
        while progress.step < settings.steps:
            self._step()
            progress.step += 1
            progress.seconds = time.monotonic() - began
            if progress.step % settings.validate_every == 0 or progress.step == settings.steps:
                self._validate_and_save()
            on_step(progress)
        if not progress.best_step:
            raise PdecastError("no validation loss was finite; lower training.learning_rate")
        return progress

    def _step(self) -> None:
        settings, step = self.settings, self.progress.step
        rng = np.random.default_rng([self.seed, step])
        torch.manual_seed(rng.integers(2**63))
        self.model.train().zero_grad()
        for number in range(step * settings.accumulate, (step + 1) * settings.accumulate):
            windows = self.train[number % len(self.train)]
            loss = self.model.loss(windows.random_batch(settings.batch_size, rng))
            (loss / settings.accumulate).backward()
            self._recent_losses[windows.grid.dataset].append(loss.item())

        if not clip_grad_norm_(self.model.parameters(), settings.clip_norm).isfinite():
            logger.warning("step %d skipped: its gradient is not finite", step)
            self._skipped_in_a_row += 1
            if self._skipped_in_a_row == MAX_SKIPPED_IN_A_ROW:
                raise PdecastError(
                    f"training diverged at step {step}; lower training.learning_rate"
                )
            return
        self._skipped_in_a_row = 0
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(step, settings)
        self.optimiser.step()

    def _validate_and_save(self) -> None:
        progress = self.progress
        losses = {each.grid.dataset: self._validation_loss(each) for each in self.validation}
        logger.info("step %d, validation loss %s", progress.step, losses)
        if (loss := fmean(losses.values())) < progress.best_loss:
            progress.best_loss, progress.best_step = loss, progress.step
            save_weights(self.method, self.model, self.run)

        self._extend_curve("train", {name: fmean(v) for name, v in self._recent_losses.items()})
        self._extend_curve("validation", losses)
        self._recent_losses.clear()
        with atomic(self.run / CURVE) as draft:
            pd.DataFrame(progress.curve).to_csv(draft, index=False)
        save_checkpoint(self.run, self.model, self.optimiser, progress)

    @torch.no_grad()
    def _validation_loss(self, windows: Windows) -> float:
        self.model.eval()
        batches = windows.fixed_batches(self.settings.validation_windows, self.settings.batch_size)
        scored = [(self.model.loss(batch).item(), len(batch.target)) for batch in batches]
        return fmean(*zip(*scored, strict=True))

    def _extend_curve(self, split: str, losses: dict[str, float]) -> None:
        step, seconds = self.progress.step, round(self.progress.seconds, 1)
        samples = step * self.settings.accumulate * self.settings.batch_size
        when = {"step": step, "samples": samples, "seconds": seconds}
        self.progress.curve += [
            {**when, "dataset": dataset, "split": split, "loss": loss}
            for dataset, loss in losses.items()
        ]
