"""A training run, from stored trajectories to weights."""

import hashlib
import json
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
from pdecast.registry import module_of
from pdecast.storage.atomic import write_json
from pdecast.storage.fingerprint import digest, fingerprint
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
class Course:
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
    run: Path,
    course: Course,
    device: torch.device,
    *,
    checkpoint_seconds: float = 60 * CHECKPOINT_MINUTES,
    replaces: bool = True,
    on_step: Callable[[Progress], None] = lambda progress: None,
) -> dict[str, Any]:
    """Train on all the data sets jointly, or carry on if `run` is unfinished. Returns a summary.

    Another run in that folder is set aside or, without `replaces`, left alone with an error.
    """
    ranks = Ranks.join(device)
    beyond = resolve_name(course.method.forecaster).frames_beyond(course.model)
    train = [
        Windows(each["train"], course.context, device, beyond=beyond) for each in course.datasets
    ]
    validation = [Windows(each["validation"], course.context, device) for each in course.datasets]
    identity = _identity(course, [*train, *validation])
    if ranks.writes:
        _claim(run, identity, replaces)
    ranks.meet()
    minutes = course.training.minutes
    if (run / SUMMARY).exists():
        finished = json.loads((run / SUMMARY).read_text())
        if (minutes or 0) <= (finished["minutes"] or 0):
            return finished
        ranks.meet()
        (run / SUMMARY).unlink(missing_ok=True)

    model = _new_model(course, train).to(device)
    checkpoints = Checkpoints(run, digest(identity))
    trainer = Trainer(
        course.method, model, train, validation, course.training, course.seed,
        checkpoints, ranks, checkpoint_seconds,
    )  # fmt: skip
    if course.reuses_layers and not trainer.progress.step:
        trainer.progress.validated = -1  # The weights that it starts from may stay the best.
    progress = trainer.fit(on_step)
    sound = trainer.is_healthy() and math.isfinite(progress.latest_error or 0)
    summary = {
        "weights": model.weight_count,
        "steps": progress.step,
        "minutes": minutes,
        "samples": progress.step * course.training.samples_per_step,
        "seconds": round(progress.seconds, 1),
        "learning_rate": course.training.learning_rate,
        "best_step": progress.best_step,
        "best_error": progress.best_error,
        "device": describe(device),
        "ranks": ranks.count,
        "micro_batch": trainer.gradients.micro_batch,
        "resumed_at": progress.resumed_at,
        "diverged_at": None if sound and progress.step == progress.steps else progress.step,
    }
    if ranks.writes:
        summary["outcome"] = _digest_of_weights(run)
        if minutes and sound:  # The run can go on if it is given more time.
            checkpoints.save(model, trainer.optimiser, progress)
        write_json(run / SUMMARY, summary)
        if not minutes:
            checkpoints.discard()
    return summary


def _new_model(course: Course, train: Sequence[Windows]) -> Trainable:
    torch.manual_seed(course.seed)
    model: Trainable = resolve_name(course.method.forecaster)(
        course.model, [Signature.of(windows.grid) for windows in train], course.context
    )
    if course.pretrained:
        load_trunk(model, course.pretrained, with_fitting_layers=course.reuses_layers)
    return model


def _identity(course: Course, data: Sequence[Windows]) -> dict[str, str]:
    training = asdict(replace(course.training, minutes=None))
    settings = [plain_settings(course.model), training, course.context, course.seed]
    return {
        "settings": digest([course.method.name, *settings]),
        "data": digest([course.data_digest, *(windows.digest for windows in data)]),
        "model code": fingerprint([module_of(course.method.forecaster)]),
        "first weights": _digest_of_weights(course.pretrained) if course.pretrained else "",
    }


def _digest_of_weights(run: Path) -> str:
    with weights_path(run).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _claim(run: Path, identity: dict[str, str], replaces: bool) -> None:
    """What another run has left in the folder is moved aside, and comes back with that run."""
    before = json.loads((run / IDENTITY).read_text()) if (run / IDENTITY).exists() else identity
    if changed := [part for part in identity if before.get(part) != identity[part]]:
        if not replaces and (run / WEIGHTS).exists():
            raise PdecastError(
                f"{run} holds a run with other {changed[0]}; choose another --out, and "
                "to build on that run, give it with --from"
            )
        aside = run / f"aside-{digest(before)}"
        logger.warning("not resuming, with other %s; see %s", " and ".join(changed), aside)
        _move_files(run, aside)
    write_json(run / IDENTITY, identity)
    if (ours := run / f"aside-{digest(identity)}").exists():
        _move_files(ours, run)
        ours.rmdir()


def _move_files(source: Path, target: Path) -> None:
    target.mkdir(exist_ok=True)
    files = [each for each in source.iterdir() if not each.name.startswith((".", "aside-"))]
    # The identity goes last, so that a kill on the way leaves nothing unlabelled.
    for each in sorted(files, key=lambda each: each.name == IDENTITY):
        each.replace(target / each.name)
