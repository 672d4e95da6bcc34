"""The training loop, the same for every trainable method."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import torch
from torch.nn.utils import clip_grad_norm_

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import Method
from pdecast.forecasters.trainable import Batch, Trainable
from pdecast.forecasters.weights import WEIGHTS, save_weights, snapshot_path
from pdecast.memory import MicroBatch
from pdecast.training.batches import Sampler
from pdecast.training.checkpoint import Checkpoints
from pdecast.training.gradients import Gradients
from pdecast.training.optimiser import learning_rate, make_optimiser
from pdecast.training.progress import Progress
from pdecast.training.ranks import Ranks
from pdecast.training.settings import TrainingSettings
from pdecast.training.windows import Windows

logger = logging.getLogger(__name__)

MAX_SKIPPED_IN_A_ROW = 20
SECONDS_BETWEEN_STATUS = 5
# SLURM's cancel, time limit and pre-emption all arrive as SIGTERM.
SIGNALS = (signal.SIGTERM, signal.SIGINT)


class TrainingDivergedError(PdecastError):
    """Training gave no usable weights at this learning rate."""


@dataclass
class Trainer:
    """Trains `model` in the checkpoints' folder, leaving its best weights and learning curve."""

    method: Method
    model: Trainable
    train: Sequence[Windows]
    validation: Sequence[Windows]
    settings: TrainingSettings
    seed: int
    checkpoints: Checkpoints
    ranks: Ranks
    checkpoint_seconds: float

    def __post_init__(self) -> None:
        settings, self.run = self.settings, self.checkpoints.run
        self.ranks.copy_from_writer(self.model.parameters())
        self.optimiser = make_optimiser(self.model, self.settings)
        with self.ranks.writer_first():
            self.progress = self.checkpoints.resume(self.model, self.optimiser)
        self.progress.plan(self.settings)
        self.gradients = Gradients(
            self.model, self.ranks, settings.batch_size, settings.accumulate, self.seed
        )
        self._validating = {
            each.grid.dataset: MicroBatch(f"validation on {each.grid.dataset}", settings.batch_size)
            for each in self.validation
        }
        self._snapshots = {round(share * self.settings.steps) for share in self.settings.snapshots}
        self._skipped_in_a_row = 0
        self._saved_at = self._shown_at = time.monotonic()

    def fit(self, on_step: Callable[[Progress], None] = lambda progress: None) -> Progress:
        """A run that diverges ends early, with the best weights that it had by then."""
        progress, settings, ranks = self.progress, self.settings, self.ranks
        logger.info("starting at step %d of %d", progress.step, progress.steps)
        sampler = Sampler(self.train, settings.batch_size, self.seed)
        own = sampler.batches(progress.step, settings.accumulate, self.gradients.parts)
        began = time.monotonic() - progress.seconds
        with closing(own) as batches, stop_requests() as stop:
            self._take_stock()
            while progress.step < progress.steps and self._skipped_in_a_row < MAX_SKIPPED_IN_A_ROW:
                self._step(batches)
                progress.step += 1
                # All ranks have to go by one clock, and to stop together.
                seconds = (time.monotonic() - began) * ranks.writes
                progress.seconds, stops = ranks.total([seconds, float(stop.is_set())])
                progress.plan(settings)
                self._checkpoint_if_due(stop=stops > 0)
                self._take_stock()
                on_step(progress)
        if math.isinf(progress.best_error):
            raise TrainingDivergedError(
                f"training diverged by step {progress.step}; lower training.learning_rate"
            )
        return progress

    def _step(self, batches: Iterator[Batch]) -> None:
        settings, step, ranks = self.settings, self.progress.step, self.ranks
        statistics = self.gradients.running_statistics()
        self.model.train()
        losses = self.gradients.compute(step, zip(self.gradients.parts, batches, strict=False))
        norm = clip_grad_norm_(self.model.parameters(), settings.clip_norm)
        *totals, norms = ranks.total([*losses.tolist(), norm])
        if not math.isfinite(sum(totals) + norms):
            logger.warning("step %d skipped: its loss or gradient is not finite", step)
            # The forward pass has already spoilt running statistics, such as BatchNorm's.
            self.gradients.restore(statistics)
            self._skipped_in_a_row += 1
            return
        self._skipped_in_a_row = 0
        for batch, total in enumerate(totals, start=step * settings.accumulate):
            dataset = self.train[batch % len(self.train)].grid.dataset
            self.progress.losses.setdefault(dataset, []).append(total)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(step, self.progress.steps, settings)
        self.optimiser.step()

    def _checkpoint_if_due(self, stop: bool) -> None:
        """Before validation, which may take longer than the grace that a stopped job gets."""
        due = stop or time.monotonic() - self._saved_at >= self.checkpoint_seconds
        if due and self.ranks.writes and self.is_healthy():
            self.checkpoints.save(self.model, self.optimiser, self.progress)
            self.progress.write_status(self.run)
            self._saved_at = time.monotonic()
        if stop:
            # When one rank exits, torchrun ends the others, and the writer has to finish first.
            self.ranks.meet()
            raise StoppedError(f"stopped at step {self.progress.step}; run again to carry on")

    def is_healthy(self) -> bool:
        finite = all(each.isfinite().all() for each in self.model.parameters())
        return finite and not self._skipped_in_a_row

    def _take_stock(self) -> None:
        progress, settings = self.progress, self.settings
        if validates := progress.is_due_for_validation(settings):
            errors = {each.grid.dataset: self._validation_error(each) for each in self.validation}
            logger.info("step %d, validation error %s", progress.step, errors)
            progress.note_validation(errors, settings.samples_per_step)
        if not self.ranks.writes:
            return
        if progress.step in self._snapshots:
            save_weights(self.method, self.model, snapshot_path(self.run, progress.step))
        if validates:
            if progress.best_step == progress.step:
                save_weights(self.method, self.model, self.run / WEIGHTS)
            progress.write_curve(self.run)
        if validates or time.monotonic() - self._shown_at > SECONDS_BETWEEN_STATUS:
            progress.write_status(self.run)
            self._shown_at = time.monotonic()

    @torch.no_grad()
    def _validation_error(self, windows: Windows) -> float:
        self.model.eval()
        numbers = windows.sample(self.settings.validation_windows)
        own = numbers[self.ranks.index :: self.ranks.count]

        def summed_error(some: slice) -> float:
            return len(own[some]) * self.model.error(windows.batch(windows.read(own[some]))).item()

        total = sum(self._validating[windows.grid.dataset].map(summed_error, len(own)))
        return self.ranks.total([total])[0] / len(numbers)


class StoppedError(PdecastError):
    """A run was told to stop, and has saved a checkpoint."""


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()
    # Python delivers signals to its main thread only.
    handled = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {each: signal.signal(each, lambda *_: requested.set()) for each in handled}
    try:
        yield requested
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
