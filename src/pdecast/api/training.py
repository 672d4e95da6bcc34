"""`pdecast.train`: training on a user's files, with no study and no Snakemake, in a given time."""

import gc
import hashlib
import html
import math
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from filelock import FileLock, Timeout

from pdecast.api.opening import Data, PathLike, Reading, checked_slice, opened, paths_in
from pdecast.api.preprocess.own_files import OwnFiles
from pdecast.errors import PdecastError
from pdecast.evaluation.quick import QuickTest, against_baselines
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.methods import METHODS, Method
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.forecasters.weights import load_model
from pdecast.sources.readers.choices import Choices
from pdecast.storage.atomic import atomic
from pdecast.training.bar import progress_bar
from pdecast.training.device import pick_device
from pdecast.training.loop import TrainingDivergedError
from pdecast.training.progress import OWN_RUN_LOCK
from pdecast.training.runs import TrainingRun, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.splits import settled, split
from pdecast.trajectories.store import open_store, write_streams
from pdecast.trajectories.streams import Stream, streams_of
from pdecast.validation import check_known, with_preset

# The shares of the time that training and the final comparison get. Start-up takes the rest.
TRAINING, TESTING = 0.75, 0.1
SHORTEST_CONTEXT, LONGEST_CONTEXT = 4, 16
CELLS_PER_BATCH = 2**13
# A model that already suits the data would be thrown off by the whole rate.
RATE_FOR_REUSE = 0.2
# With fewer updates than the first, training has hardly begun. The second is what is advised.
FEWEST_STEPS, ADVISED_STEPS = 100, 300
DIVERGED = "training diverged; give a lower --learning-rate, and a new --out"


@dataclass(frozen=True)
class TrainingResult:
    """Printed, it is what `pdecast train` shows."""

    run: Path
    """The folder to give as `checkpoint`."""
    errors: pd.DataFrame
    """NRMSE on held-out rollouts, by lead and method."""
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.text)}</pre>"


def train(
    files: Data | Sequence[Data],
    out: PathLike,
    *,
    start: PathLike | None = None,
    method: str | None = None,
    preset: str | None = None,
    minutes: float = 5,
    learning_rate: float | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    frames: slice | None = None,
    every: int = 1,
    join: Literal["trajectories", "time"] | None = None,
    **reading: Unpack[Reading],
) -> TrainingResult:
    """Train a model on files, into the folder `out`. A second call resumes it.

    Parameters
    ----------
    files
        What `pdecast.open` takes or returns. A list of arrays has one for each run. Runs share
        their grid and their fields.
    out
        The run's folder, which is new or holds this very run.
    start
        A run to fine-tune; the command's `--from`. By default the weights that come with pdecast.
    method
        "icnpde_fit", which is the default, "icnpde", "avit", "unet", "fno" or "diffusion".
    preset
        Start from new weights of this size, "small" or "paper".
    minutes
        For the whole call, and over all its attempts.
    learning_rate
        By default the one that a search found for the method.
    device
        "auto" takes a GPU when there is one.
    frames, every
        The frames to use, such as slice(100, None), and the stride through them.
    join
        Whether the files are one run ("time") or several. By default their times decide.
    **reading
        As for `pdecast.open`.

    Returns
    -------
    TrainingResult
        Its `run` is the folder to give as `checkpoint`, and `errors` is the held-out NRMSE.
    """
    span = checked_slice(frames) or slice(None)
    if min(every, span.step or 1) < 1:
        raise PdecastError("--every, and a step in --frames, must be at least 1")
    source = OwnFiles(
        name="the data", choices=Choices.parse(**reading), skip=span.start or 0, stop=span.stop,
        every=every * (span.step or 1), frames=None, shape=None, join=join, in_config=False,
    )  # fmt: skip
    listed: Any = list(files) if isinstance(files, list | tuple | Iterator) else [files]
    if not listed:
        raise PdecastError("there are no files to train on")
    for option, value in {"minutes": minutes, "learning-rate": learning_rate}.items():
        if value is not None and not 0 < value < math.inf:
            raise PdecastError(f"--{option} must be above 0, not {value}")
    first = Path(start).expanduser() if start else None
    # A preset asks for new weights.
    if not (start or preset) and method in (None, shipped.NAME):
        first = shipped.WEIGHTS
    model, chosen = _first_model(first, method, preset), pick_device(device)
    folder = Path(out).expanduser()
    with _own_folder(folder) as scratch:
        write_streams(scratch / "data.zarr", _streams(source, listed))
        gc.collect()  # Closes the user's files, which HDF5 would keep locked against writers.
        data = open_store(scratch / "data.zarr")
        run = _training_run(data, *model, first, minutes, learning_rate)
        try:
            with progress_bar(f"Training {run.method.name}", sys.stderr) as on_step:
                summary = train_run(
                    folder, run, chosen,
                    checkpoint_seconds=6 * minutes, replaces=False, on_step=on_step,
                )  # fmt: skip
        except TrainingDivergedError:
            raise PdecastError(DIVERGED) from None
        # The table has a column for `terms`, so the model is not blended with that.
        alone = {run.method.name: load_model(folder, chosen)[1]}
        test = against_baselines(alone, run.datasets[0], run.context, TESTING * 60 * minutes)
        with atomic(folder / "errors.csv") as draft:
            test.errors.to_csv(draft, float_format="%.6g")
        lines = [*_description(data, run, summary), *_error_lines(test, run.context)]
    return TrainingResult(folder, test.errors, "\n".join(map(str.rstrip, lines)))


def _streams(source: OwnFiles, listed: Sequence[Data]) -> Iterator[Stream]:
    if paths := paths_in(listed):
        return source.streams(paths)
    runs = ((f"run {number}", opened(each, source.choices)) for number, each in enumerate(listed))
    return source.streams_of(runs)


def _description(data: xr.Dataset, run: TrainingRun, summary: dict[str, Any]) -> Iterator[str]:
    grid, by_time = grid_of(data), settled("auto", data) == "by_time"
    axis, things = ("time", "frames") if by_time else ("trajectory", "trajectories")
    shares = " / ".join(str(part.sizes[axis]) for part in run.datasets[0].values())
    yield f"data     {Signature.of(grid)}, {'×'.join(map(str, grid.shape))}"
    yield f"split    {shares} {things} for training / validation / test"
    if run.pretrained == shipped.WEIGHTS:
        yield "start    the weights that come with pdecast"
    elif run.pretrained:
        yield f"start    {'all' if run.reuses_layers else 'the trunk'} of {run.pretrained}"
    yield (
        f"model    {run.method.name}, {summary['weights']:,} weights; {summary['samples']:,} "
        f"samples in {summary['seconds'] / 60:.1f} minutes on {summary['device']}"
    )
    if summary["diverged_at"]:
        yield f"note     {DIVERGED}"
    elif (steps := summary["steps"]) < FEWEST_STEPS:
        minutes = math.ceil(ADVISED_STEPS / steps * summary["seconds"] / 60 / TRAINING)
        yield (
            f"warning  too little time to learn: it made {steps} of the {FEWEST_STEPS} or more "
            f"updates that this takes; to go on, run it again with --minutes {minutes}"
        )


def _error_lines(test: QuickTest, context: int) -> Iterator[str]:
    plural = "s" if test.rollouts > 1 else ""
    yield f"test     {test.rollouts} held-out rollout{plural}, from {context} frames"
    yield "NRMSE    " + "".join(f"{column:<13}" for column in test.errors)
    for horizon, row in test.errors.iterrows():
        yield f"  t+{horizon:<5}" + "".join(f"{value:<13.2e}" for value in row)
    if test.swapped is not None:
        yield f"control  {test.swapped:.2e} at t+1 with the θ of another trajectory"


def _first_model(
    start: Path | None, name: str | None, preset: str | None
) -> tuple[Method, Any, Trainable | None]:
    """The method, its settings and any model to start from. Bad options are refused."""
    if start is None:
        check_known("--method", filter(None, [name]), [n for n in METHODS if METHODS[n].trained])
        method = METHODS[name or shipped.NAME]
        kind = resolve_name(str(method.settings))
        check_known("--preset", filter(None, [preset]), kind.presets)
        return method, with_preset(kind, {"preset": preset or "small"}, ""), None
    method, model = load_model(start)
    if preset or name not in (None, method.name):
        raise PdecastError(f"--from settles the method, {method.name}, and its size; drop those")
    return method, model.settings, model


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


def _training_run(
    data: xr.Dataset, method: Method, model: Any, earlier: Trainable | None,
    start: Path | None, minutes: float, learning_rate: float | None,
) -> TrainingRun:  # fmt: skip
    grid = grid_of(data)
    # Each split needs room for a context, and for some frames to predict.
    room = data.sizes["time"] // (6 if settled("auto", data) == "by_time" else 2)
    context = min(earlier.context if earlier else LONGEST_CONTEXT, max(SHORTEST_CONTEXT, room))
    if earlier and context < earlier.frames:
        raise PdecastError(f"too few frames: {start} needs {earlier.frames} for a context")
    fits = earlier is not None and any(each.fits(grid) for each in earlier.signatures)
    if earlier and fits:
        data = _named_as(earlier.signatures[earlier.dataset_index(grid)], data)

    usual_rate = TrainingSettings.learning_rate
    if method.learning_rate and model == with_preset(type(model), {"preset": "small"}, ""):
        usual_rate = method.learning_rate
    reuses = fits or (earlier is not None and method.serves_any_data)
    usual_rate *= RATE_FOR_REUSE if reuses else 1
    batch_size = int(np.clip(CELLS_PER_BATCH // math.prod(grid.shape), 2, 32))
    training = TrainingSettings(
        steps=10**9,
        minutes=TRAINING * minutes,
        batch_size=batch_size,
        accumulate=1,
        learning_rate=learning_rate or usual_rate,
        validate_every=10**9,
        validation_windows=4 * batch_size,
    )
    return TrainingRun(
        method=method,
        model=model,
        datasets=[split(data, "auto", context)],
        training=training,
        context=context,
        seed=0,
        pretrained=start,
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
