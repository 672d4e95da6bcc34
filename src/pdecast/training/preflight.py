"""Proving that a model trains and forecasts on this device and these ranks, and timing it.

The frames are made up, so that the check can run before any data set exists.
"""

import copy
import math
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdecast.errors import PdecastError
from pdecast.forecasters.trainable import Batch, Signature, Trainable, Window, sample_seeds
from pdecast.memory import MicroBatch
from pdecast.training.batches import BatchShare
from pdecast.training.gradients import Gradients
from pdecast.training.optimiser import make_optimiser
from pdecast.training.ranks import Ranks
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.grid import Grid

# A GPU's convolutions round to TF32, and mixed precision to bfloat16. A fault is far larger.
TOLERANCE = 0.1
# The CPU would take minutes for a large model on a whole grid, or for whole batches.
COMPARED_SIDE, CPU_BATCH = 32, 4
# On the CPU time is linear in the cells, and a backend may need far more memory than the best.
CPU_TRIAL_CELLS = 128**2
ROLLOUT_STEPS = 2


@dataclass(frozen=True, kw_only=True)
class PreflightCheck:
    name: str
    forecaster: type[Trainable]
    model: Any
    training: TrainingSettings
    grid: Grid
    context: int
    rollouts: int

    def build(self) -> Trainable:
        torch.manual_seed(0)
        return self.forecaster(self.model, [Signature.of(self.grid)], self.context)

    def batch(self, samples: int, device: torch.device) -> Batch:
        length = self.context + 1 + self.forecaster.frames_beyond(self.model)
        frames = _travelling_waves(samples, length, self.grid).to(device)
        context, target, later = frames.tensor_split([self.context, self.context + 1], dim=1)
        return Batch(context, target[:, 0], frames.new_ones(frames.shape[2]), self.grid, later)


def run_case(case: PreflightCheck, ranks: Ranks) -> dict[str, Any]:
    """Its times and peak memory, how far its results are from the CPU's, and its backends."""
    backends = _backends(case, ranks)
    axes = tuple(replace(axis, points=axis.points[:COMPARED_SIDE]) for axis in case.grid.axes)
    difference = _difference_from_cpu(replace(case, grid=replace(case.grid, axes=axes)), ranks)
    if difference is not None and not difference <= TOLERANCE:
        raise PdecastError(
            f"{case.name}: its gradient or forecast on {ranks.count} × {ranks.device.type} is not "
            f"finite, or differs from the CPU's by {difference:.2g}. Check the driver and the "
            "model; `preflight: false` in config.yaml goes on regardless"
        )
    return _measured(case, ranks) | {"difference": difference, "backends": backends}


def _backends(case: PreflightCheck, ranks: Ranks) -> dict[str, Any] | None:
    """A model that has several tries them on a rank's share of a batch, and keeps the best."""
    if not hasattr(case.forecaster, "choose_backend"):
        return None
    samples, space = math.ceil(case.training.batch_size / ranks.count), case.grid.shape
    if ranks.device.type == "cpu":
        side = round(CPU_TRIAL_CELLS ** (1 / len(space)))
        samples, space = 1, tuple(min(side, each) for each in space)
    model: Any = case.build().to(ranks.device)
    return model.choose_backend((samples, len(case.grid.fields), *space), ranks.total)


def _difference_from_cpu(case: PreflightCheck, ranks: Ranks) -> float | None:
    """That of a step's gradient and of a rollout. None for a model that draws at random."""
    samples, cpu = max(2, ranks.count), torch.device("cpu")
    reference = case.build().eval()
    ranks.copy_from_writer((model := copy.deepcopy(reference).to(ranks.device)).parameters())

    def results(model: Trainable, ranks: Ranks, layout: list[BatchShare] | None) -> list[Tensor]:
        gradients, batch = Gradients(model, ranks, samples, 1, 0), case.batch(samples, ranks.device)
        parts = gradients.parts if layout is None else layout
        gradients.compute(0, [(part, _cut(batch, part)) for part in parts])
        gradient = [
            each.grad.flatten().cpu() for each in model.parameters() if each.grad is not None
        ]
        return [torch.cat(gradient), _change(model, batch)]

    found = results(model, ranks, None)
    difference = 0.0
    if ranks.writes:
        shares = Gradients(reference, ranks, samples, 1, 0)
        layout = [
            part for rank in range(ranks.count) for part in shares.parts_of(rank, ranks.count)
        ]
        expected = results(reference, Ranks(cpu), layout)
        pairs = zip(found, expected, strict=True)
        gaps = [(one - other).norm() / other.norm().clamp(min=1e-30) for one, other in pairs]
        difference = float(torch.stack([gap.double() for gap in gaps]).max())
        if math.isfinite(difference) and _draws_at_random(reference, case.batch(1, cpu)):
            difference = -1.0
    (difference,) = ranks.total([difference])
    return None if difference < 0 else difference


def _draws_at_random(model: Trainable, batch: Batch) -> bool:
    """From torch's global generator, whose numbers differ from device to device."""
    before = torch.get_rng_state()
    with torch.no_grad(), sample_seeds([0]):
        model.loss(batch)
    return not torch.equal(before, torch.get_rng_state())


def _measured(case: PreflightCheck, ranks: Ranks) -> dict[str, Any]:
    device, training, rollouts = ranks.device, case.training, case.rollouts
    if device.type == "cpu":
        batch_size, rollouts = min(training.batch_size, CPU_BATCH), min(rollouts, CPU_BATCH)
        training = replace(training, batch_size=batch_size)
    elif device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    model = case.build().to(device).train()
    optimiser = make_optimiser(model, training)
    gradients = Gradients(model, ranks, training.batch_size, training.accumulate, 0)
    batch, contexts = (case.batch(count, device) for count in (training.batch_size, rollouts))
    forecasting = MicroBatch(f"a rollout of {case.name}")

    def step() -> None:
        gradients.compute(0, [(part, _cut(batch, part)) for part in gradients.parts])
        optimiser.step()

    def roll_out() -> None:
        forecasting.map(lambda some: _change(model.eval(), contexts[some]), rollouts)

    # The first step compiles and makes the optimiser's state, which the second has to fit beside.
    step_seconds = min(_seconds(step, ranks) for _ in range(3))
    rollout_seconds = min(_seconds(roll_out, ranks) for _ in range(2))
    return {
        "seconds_per_step": step_seconds * case.training.batch_size / training.batch_size,
        "device_seconds_per_sample": step_seconds * ranks.count / training.samples_per_step,
        "micro_batch": gradients.micro_batch or case.training.batch_size,
        "seconds_per_frame": rollout_seconds / (rollouts * ROLLOUT_STEPS),
        "peak_gb": _peak_bytes(device) / 1e9,
    }


def _cut(batch: Batch, part: BatchShare) -> Batch:
    return batch[part.samples.start : part.samples.stop]


@torch.no_grad()
def _change(model: Trainable, batch: Batch) -> Window:
    return (model.rollout(batch.context, ROLLOUT_STEPS, 0)[0] - batch.context[:, -1:]).cpu()


def _seconds(work: Callable[[], None], ranks: Ranks) -> float:
    ranks.meet()
    began = time.perf_counter()
    work()
    if ranks.device.type == "cuda":
        torch.cuda.synchronize(ranks.device)
    ranks.meet()
    return time.perf_counter() - began


def _peak_bytes(device: torch.device) -> int:
    """On the CPU, that of the whole process so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _travelling_waves(samples: int, frames: int, grid: Grid) -> Window:
    """With noise, or a method that fits them exactly would have round-off for a gradient."""
    rng, ones = np.random.default_rng(0), [1] * len(grid.shape)
    place = sum(
        each / cells for each, cells in zip(np.indices(grid.shape), grid.shape, strict=True)
    )
    phase = rng.uniform(size=(samples, 1, len(grid.fields), *ones))
    travelled = 0.02 * np.arange(frames).reshape(-1, 1, *ones)
    waves = np.sin(2 * np.pi * (place + phase - travelled))
    return torch.from_numpy(waves + 0.02 * rng.normal(size=waves.shape))
