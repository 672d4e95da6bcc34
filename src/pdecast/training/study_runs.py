"""A study's training runs, from stores and plain settings, and its search for a learning rate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from pdecast.forecasters.methods import Method
from pdecast.training.bar import progress_bar
from pdecast.training.device import pick_device
from pdecast.training.loop import TrainingDivergedError
from pdecast.training.runs import TrainingRun, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import SplitRule, split
from pdecast.trajectories.store import open_entry
from pdecast.validation import validate


def training_run(
    stores: Sequence[str],
    splits: Sequence[SplitRule],
    context: int,
    method: Method,
    model: dict[str, Any],
    training: dict[str, Any],
    seed: int,
    pretrained: Path | None = None,
) -> TrainingRun:
    datasets = [split(open_entry(s), rule, context) for s, rule in zip(stores, splits, strict=True)]
    return TrainingRun(
        method=method, model=method.validate(model), datasets=datasets, context=context,
        training=validate(TrainingSettings, training), seed=seed, pretrained=pretrained,
    )  # fmt: skip


def train_with_bar(
    verb: str, terminal: TextIO, device: str, pause: float, folder: Path, run: TrainingRun
) -> dict[str, Any]:
    """`pause` is the seconds between two checkpoints."""
    with progress_bar(f"{verb} {run.method.name}", terminal) as on_step:
        chosen = pick_device(device)
        return train_run(folder, run, chosen, checkpoint_seconds=pause, on_step=on_step)


def best_rate(
    folder: Path,
    run: TrainingRun,
    rates: Sequence[float],
    train: Callable[[Path, TrainingRun], dict[str, Any]],
) -> dict[str, Any]:
    """The best `learning_rate`, and in `errors` each rate's error, or None where it diverged."""
    errors: list[float | None] = []
    for rate in rates:
        trial = replace(run, training=replace(run.training, learning_rate=rate))
        try:
            summary = train(folder / f"rate-{rate:g}", trial)
            errors.append(None if summary["diverged_at"] else summary["best_error"])
        except TrainingDivergedError:
            errors.append(None)
    lowest, rate = min(zip((math.inf if e is None else e for e in errors), rates, strict=True))
    if lowest == math.inf:
        raise TrainingDivergedError(
            f"{run.method.name} diverged at all of tuning.rates; lower them"
        )
    return {"learning_rate": rate, "errors": errors, "outcome": rate}
