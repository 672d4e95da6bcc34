"""Training on a user's files, with no study and no Snakemake, in a given time."""

import hashlib
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TextIO

import numpy as np
import pandas as pd
import xarray as xr
from filelock import FileLock, Timeout

from pdecast.errors import PdecastError
from pdecast.experiments.held_out import against_baselines
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.forecasters.weights import load_forecaster, method_of
from pdecast.pipeline.own_files import OwnFiles
from pdecast.pipeline.validation import check_known, with_preset
from pdecast.storage.atomic import atomic
from pdecast.training.bar import progress_bar
from pdecast.training.device import pick_device
from pdecast.training.loop import DivergedError
from pdecast.training.progress import OWN_RUN_LOCK
from pdecast.training.runs import Course, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.splits import settled, split
from pdecast.trajectories.store import open_store, write_streams
from pdecast.trajectories.streams import streams_of

# The studies', for the small presets. Other sizes get the default of `TrainingSettings`.
RATES = {
    "icnpde": 1e-2,
    "icnpde_fit": 1e-2,
    "avit": 1e-2,
    "unet": 3e-2,
    "fno": 3e-2,
    "diffusion": 3e-3,
}
# The shares of the time that training and the final comparison get. Start-up takes the rest.
TRAINING, TESTING = 0.75, 0.1
SHORTEST_CONTEXT, LONGEST_CONTEXT = 4, 16
CELLS_PER_BATCH = 2**13
# A model that already suits the data would be thrown off by the whole rate.
RATE_FOR_REUSE = 0.2
DIVERGED = "training diverged; give a lower --learning-rate, and a new --out"


@dataclass(frozen=True)
class Lesson:
    start: Path | None
    method: str | None
    preset: str | None
    minutes: float
    learning_rate: float | None
    device: str


def train_on_files(
    source: OwnFiles, files: Sequence[Path], run: Path, lesson: Lesson, terminal: TextIO
) -> str:
    """Returns what to tell the user."""
    lesson = _with_default_start(lesson)
    earlier = _checked(lesson)
    device = pick_device(lesson.device)
    with _own_folder(run) as scratch:
        write_streams(scratch / "data.zarr", source.streams(files))
        data = open_store(scratch / "data.zarr")
        course = _course(data, lesson, earlier)
        name, seconds = course.method.name, 60 * lesson.minutes
        try:
            with progress_bar(f"Training {name}", terminal) as on_step:
                summary = train_run(
                    run,
                    course,
                    device,
                    checkpoint_seconds=seconds / 10,
                    replaces=False,
                    on_step=on_step,
                )
        except DivergedError:
            raise PdecastError(DIVERGED) from None
        # The table has a column for `terms`, so the model's own is without its help.
        alone = {"tries_terms": False} if hasattr(course.model, "tries_terms") else {}
        model = load_forecaster(run, device, alone)[1]
        errors, rollouts, swapped = against_baselines(
            {name: model}, course.datasets[0], course.context, TESTING * seconds
        )
        with atomic(run / "errors.csv") as draft:
            errors.to_csv(draft, float_format="%.6g")
        lines = [*_description(data, course, summary), *_error_lines(errors, rollouts, course)]
        if swapped is not None:
            lines.append(f"control  {swapped:.2e} at t+1 with the θ of another trajectory")
    ending = f"\nWrote {run}; give it to `pdecast forecast` with --checkpoint"
    return "\n".join(map(str.rstrip, [*lines, ending]))


def _description(data: xr.Dataset, course: Course, summary: dict[str, Any]) -> Iterator[str]:
    grid, by_time = grid_of(data), settled("auto", data) == "by_time"
    axis, things = ("time", "frames") if by_time else ("trajectory", "trajectories")
    shares = " / ".join(str(part.sizes[axis]) for part in course.datasets[0].values())
    yield f"data     {Signature.of(grid)}, {'×'.join(map(str, grid.shape))}"
    yield f"split    {shares} {things} for training / validation / test"
    if course.pretrained == shipped.WEIGHTS:
        yield "start    the weights that come with pdecast"
    elif course.pretrained:
        yield f"start    {'all' if course.reuses_layers else 'the trunk'} of {course.pretrained}"
    yield (
        f"model    {course.method.name}, {summary['weights']:,} weights; {summary['samples']:,} "
        f"samples in {summary['seconds'] / 60:.1f} minutes on {summary['device']}"
    )
    if summary["diverged_at"]:
        yield f"note     {DIVERGED}"


def _error_lines(errors: pd.DataFrame, rollouts: int, course: Course) -> Iterator[str]:
    plural = "s" * (rollouts > 1)
    yield f"test     {rollouts} held-out rollout{plural}, from {course.context} frames"
    yield "NRMSE    " + "".join(f"{column:<13}" for column in errors)
    for horizon, row in errors.iterrows():
        yield f"  t+{horizon:<5}" + "".join(f"{value:<13.2e}" for value in row)


def _with_default_start(lesson: Lesson) -> Lesson:
    """A preset asks for new weights."""
    is_free = not (lesson.start or lesson.preset) and lesson.method in (None, shipped.NAME)
    return replace(lesson, start=shipped.WEIGHTS) if is_free else lesson


def _checked(lesson: Lesson) -> Trainable | None:
    """Refuse bad options before any file is read. Returns the model to start from."""
    for option, value in {"minutes": lesson.minutes, "learning-rate": lesson.learning_rate}.items():
        if value is not None and not 0 < value < math.inf:
            raise PdecastError(f"--{option} must be above 0, not {value}")
    if lesson.start is None:
        trainable = [name for name, method in METHODS.items() if method.settings]
        check_known("--method", filter(None, [lesson.method]), trainable)
        presets = resolve_name(str(METHODS[lesson.method or shipped.NAME].settings)).presets
        check_known("--preset", filter(None, [lesson.preset]), presets)
        return None
    name, model = load_forecaster(lesson.start)
    if lesson.preset or lesson.method not in (None, name):
        raise PdecastError(f"--from settles the method, {name}, and its size; leave those out")
    return model


@contextmanager
def _own_folder(run: Path) -> Iterator[Path]:
    """Yields a scratch folder inside it, since /tmp may be too small for a copy of the data."""
    is_ours = run.is_dir() and ((run / OWN_RUN_LOCK).exists() or not any(run.iterdir()))
    if run.exists() and not is_ours:
        raise PdecastError(f"{run} exists, and is no run of `pdecast train`; choose another --out")
    scratch = run / ".data"
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock = FileLock(run / OWN_RUN_LOCK).acquire(blocking=False)
    except Timeout:
        raise PdecastError(f"{run} is being trained already") from None
    except OSError as error:
        raise PdecastError(f"cannot write to {run}: {error.strerror}") from None
    with lock:
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _course(data: xr.Dataset, lesson: Lesson, earlier: Trainable | None) -> Course:
    grid = grid_of(data)
    # Each split needs room for a context, and for some frames to predict.
    room = data.sizes["time"] // (6 if settled("auto", data) == "by_time" else 2)
    context = min(earlier.context if earlier else LONGEST_CONTEXT, max(SHORTEST_CONTEXT, room))
    method = method_of(lesson.start) if lesson.start else METHODS[lesson.method or shipped.NAME]
    kind = resolve_name(str(method.settings))
    model = (
        earlier.settings if earlier else with_preset(kind, {"preset": lesson.preset or "small"}, "")
    )
    if earlier and context < earlier.frames:
        raise PdecastError(f"too few frames: {lesson.start} needs {earlier.frames} for a context")
    fits = earlier is not None and any(each.fits(grid) for each in earlier.signatures)
    if earlier and fits:
        data = _named_as(earlier.signatures[earlier.dataset_index(grid)], data)

    is_small = method.name in RATES and model == with_preset(kind, {"preset": "small"}, "")
    usual_rate = RATES[method.name] if is_small else TrainingSettings.learning_rate
    reuses = fits or (earlier is not None and method.serves_any_data)
    usual_rate *= RATE_FOR_REUSE if reuses else 1
    batch_size = int(np.clip(CELLS_PER_BATCH // math.prod(grid.shape), 2, 32))
    training = TrainingSettings(
        steps=10**9,
        minutes=TRAINING * lesson.minutes,
        batch_size=batch_size,
        accumulate=1,
        learning_rate=lesson.learning_rate or usual_rate,
        validate_every=10**9,
        validation_windows=4 * batch_size,
    )
    return Course(
        method=method,
        model=model,
        datasets=[split(data, "auto", context)],
        training=training,
        context=context,
        seed=0,
        pretrained=lesson.start,
        reuses_layers=reuses,
        data_digest=_digest_of(data),
    )


def _digest_of(data: xr.Dataset) -> str:
    """Of every value and of the sampling. The files' names and dates do not count."""
    digest = hashlib.blake2b(repr(Signature.of(grid_of(data))).encode())
    for stream in streams_of(data):
        for span in stream.stretches(0, stream.frames):
            digest.update(np.ascontiguousarray(stack_fields(stream.read(span))))
    return digest.hexdigest()


def _named_as(signature: Signature, data: xr.Dataset) -> xr.Dataset:
    """With the name and the fields of a data set whose layers it is to take over."""
    if len(signature.fields) == 1:
        data = data.rename({next(iter(data)): signature.fields[0]})
    return data[list(signature.fields)].assign_attrs(name=signature.dataset)
