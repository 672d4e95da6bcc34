"""A training run, from stored trajectories to weights."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
import xarray as xr

from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.training.checkpoint import Progress
from pdecast.training.loop import Trainer
from pdecast.training.settings import TrainingSettings
from pdecast.training.windows import Windows
from pdecast.trajectories.splits import Split


def train_run(
    run: Path,
    method: str,
    model_settings: Any,
    datasets: Sequence[Mapping[Split, xr.Dataset]],
    settings: TrainingSettings,
    *,
    context: int,
    seed: int,
    device: torch.device,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Train on all the data sets jointly, or carry on if `run` is unfinished. Returns a summary."""
    train = [Windows(each["train"], context, device) for each in datasets]
    validation = [Windows(each["validation"], context, device) for each in datasets]
    torch.manual_seed(seed)
    model: Trainable = resolve_name(METHODS[method].forecaster)(
        model_settings, [Signature.of(windows.grid) for windows in train], context
    )
    trainer = Trainer(method, model.to(device), train, validation, settings, seed, run)
    progress = trainer.fit(on_step)
    return {
        "weights": sum(parameter.numel() for parameter in model.parameters()),
        "samples": settings.steps * settings.accumulate * settings.batch_size,
        "seconds": round(progress.seconds, 1),
        "best_step": progress.best_step,
        "device": str(device),
    }
