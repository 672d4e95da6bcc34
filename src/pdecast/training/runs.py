"""A training run, from stored trajectories to weights."""

import hashlib
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import Method
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.forecasters.weights import WEIGHTS, load_trunk, plain_settings, weights_path
from pdecast.imports import module_of
from pdecast.storage.atomic import write_json
from pdecast.storage.fingerprint import digest, fingerprint
from pdecast.storage.layout import read_json
from pdecast.training.checkpoint import Checkpoints
from pdecast.training.device import describe
from pdecast.training.loop import Trainer
from pdecast.training.progress import CHECKPOINT_MINUTES, SUMMARY, Progress
from pdecast.training.ranks import Ranks
from pdecast.training.settings import TrainingSettings
from pdecast.training.windows import Windows
from pdecast.trajectories.splits import Split

logger = logging.getLogger(__name__)

IDENTITY = "identity.json"


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    """All that decides what a run learns."""

    method: Method
    model: Any
    datasets: Sequence[Mapping[Split, xr.Dataset]]
    training: TrainingSettings
    context: int
    seed: int
    pretrained: Path | None = None
    """A finished run whose trunk this one starts from."""
    reuses_layers: bool = False
    """Whether it also starts from that run's layers for a data set like its own."""
    data_digest: str = ""
    """Of all the data, for a run whose folder is not keyed by it."""


def train_run(
    folder: Path,
    run: TrainingRun,
    device: torch.device,
    *,
    checkpoint_seconds: float = 60 * CHECKPOINT_MINUTES,
    replaces: bool = True,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Train on all the data sets jointly, or carry on if `folder` is unfinished. Returns a summary.

    Another run in that folder is archived or, without `replaces`, left alone with an error.
    """
    ranks = Ranks.join(device)
    beyond = resolve_name(run.method.forecaster).frames_beyond(run.model)
    train = [Windows(each["train"], run.context, device, beyond=beyond) for each in run.datasets]
    validation = [Windows(each["validation"], run.context, device) for each in run.datasets]
    identity = _identity(run, [*train, *validation])
    if ranks.writes:
        _claim(folder, identity, replaces)
    ranks.meet()
    minutes = run.training.minutes
    if (folder / SUMMARY).exists():
        finished = read_json(folder / SUMMARY)
        if (minutes or 0) <= (finished["minutes"] or 0):
            return finished
        ranks.meet()
        (folder / SUMMARY).unlink(missing_ok=True)

    model = _new_model(run, train).to(device)
    checkpoints = Checkpoints(folder, digest(identity))
    trainer = Trainer(
        run.method, model, train, validation, run.training, run.seed,
        checkpoints, ranks, checkpoint_seconds,
    )  # fmt: skip
    if run.reuses_layers and not trainer.progress.step:
        trainer.progress.validated = -1  # The weights that it starts from may stay the best.
    progress = trainer.fit(on_step)
    sound = trainer.is_healthy() and math.isfinite(progress.latest_error or 0)
    summary = {
        "weights": model.weight_count,
        "steps": progress.step,
        "minutes": minutes,
        "samples": progress.step * run.training.samples_per_step,
        "seconds": round(progress.seconds, 1),
        "learning_rate": run.training.learning_rate,
        "best_step": progress.best_step,
        "best_error": progress.best_error,
        "device": describe(device),
        "ranks": ranks.count,
        "micro_batch": trainer.gradients.micro_batch,
        "resumed_at": progress.resumed_at,
        "diverged_at": None if sound and progress.step == progress.steps else progress.step,
    }
    if ranks.writes:
        summary["outcome"] = _digest_of_weights(folder)
        if minutes and sound:  # The run can go on if it is given more time.
            checkpoints.save(model, trainer.optimiser, progress)
        write_json(folder / SUMMARY, summary)
        if not minutes:
            checkpoints.discard()
    return summary


def _new_model(run: TrainingRun, train: Sequence[Windows]) -> Trainable:
    torch.manual_seed(run.seed)
    model: Trainable = resolve_name(run.method.forecaster)(
        run.model, [Signature.of(windows.grid) for windows in train], run.context
    )
    if run.pretrained:
        load_trunk(model, run.pretrained, with_fitting_layers=run.reuses_layers)
    return model


def _identity(run: TrainingRun, data: Sequence[Windows]) -> dict[str, str]:
    training = asdict(replace(run.training, minutes=None))
    settings = [plain_settings(run.model), training, run.context, run.seed]
    return {
        "settings": digest([run.method.name, *settings]),
        "data": digest([run.data_digest, *(windows.digest for windows in data)]),
        "model code": fingerprint([module_of(run.method.forecaster)]),
        "first weights": _digest_of_weights(run.pretrained) if run.pretrained else "",
    }


def _digest_of_weights(folder: Path) -> str:
    with weights_path(folder).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _claim(folder: Path, identity: dict[str, str], replaces: bool) -> None:
    """What another run has left in the folder is moved aside, and comes back with that run."""
    before = read_json(folder / IDENTITY) or identity
    if changed := [part for part in identity if before.get(part) != identity[part]]:
        if not replaces and (folder / WEIGHTS).exists():
            raise PdecastError(
                f"{folder} holds a run with other {changed[0]}; choose another --out, and "
                "to build on that run, give it with --from"
            )
        aside = folder / f"aside-{digest(before)}"
        logger.warning("not resuming, with other %s; see %s", " and ".join(changed), aside)
        _move_files(folder, aside)
    write_json(folder / IDENTITY, identity)
    if (ours := folder / f"aside-{digest(identity)}").exists():
        _move_files(ours, folder)
        ours.rmdir()


def _move_files(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    files = [each for each in source.iterdir() if not each.name.startswith((".", "aside-"))]
    # The identity goes last, so that a kill on the way leaves nothing unlabelled.
    for each in sorted(files, key=lambda each: each.name == IDENTITY):
        each.replace(target / each.name)
