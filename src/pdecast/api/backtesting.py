"""`pdecast.backtest`: forecasts from many places in a file, scored against its later frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np
import xarray as xr

from pdecast.api.forecasting import predict
from pdecast.api.opening import Data, PathLike, Reading, picked
from pdecast.api.preprocess.context import Context, pick_trajectory
from pdecast.api.preprocess.frames import DEFAULT_FRAMES, select
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.api.preprocess.unwritten import written_frames
from pdecast.api.verification import MAX_LEADS, true_errors, truth_after
from pdecast.errors import PdecastError
from pdecast.forecasters.loading import load_forecaster
from pdecast.forecasters.methods import METHODS
from pdecast.imports import look_up
from pdecast.progress import counted, shown

DEFAULT_METHODS = ("auto", "persistence", "mean", "linear", "dmd", "seasonal")
LONG_NAMES = {
    "error": "NRMSE",
    "expected_error": "the NRMSE that auto expected",
    "chosen": "the method that auto chose",
    # Not "method", which `sel` would take for its own keyword.
    "model": "forecasting method",
    "origin": "number of the context's last frame",
    "lead": "frames ahead",
}


def backtest(
    data: Data,
    steps: int = 16,
    *,
    methods: str | Sequence[str] | None = None,
    checkpoint: PathLike | None = None,
    windows: int = 8,
    context: int | None = None,
    frames: slice | None = None,
    every: int = 1,
    trajectory: int | None = None,
    given: str | Sequence[str] = (),
    progress: bool = True,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """Forecast from many places in the data, and score each forecast against what follows.

    Parameters
    ----------
    data
        As for `pdecast.forecast`.
    steps
        How many frames each window predicts.
    methods
        Names, such as "auto,terms". By default auto, persistence, mean, linear, dmd and seasonal.
    checkpoint
        The folder of a training run. Its model is scored too, and is a candidate of `auto`.
    windows
        How many forecasts to make, at most. They are spread evenly.
    context
        How many frames each starts from. By default those that `forecast` would take.
    frames
        The frames that may be predicted, such as slice(100, None). Contexts can lie before them.
    every, trajectory, given, **reading
        As for `pdecast.forecast`.
    progress
        Whether to say on stderr how far it has come.

    Returns
    -------
    xarray.Dataset
        `error` is the NRMSE over (model, origin, lead), where an origin is the number of a
        context's last frame. With `auto`, there are also its `expected_error` and the method that
        it has `chosen`. What failed is NaN, and the attribute `warnings` says why.
    """
    if not 1 <= steps <= MAX_LEADS:
        raise PdecastError(f"--steps must be from 1 to {MAX_LEADS:,} in a backtest, not {steps}")
    if windows < 1:
        raise PdecastError(f"--windows must be 1 or more, not {windows}")
    if context is not None and context < 2:
        raise PdecastError(f"--context must be 2 or more, not {context}")
    scores = _Scores(_checkpoints_by_method(methods, checkpoint), steps)
    dataset, frames, *_, given = picked(data, frames, every, trajectory, given, **reading)
    chosen = pick_trajectory(dataset, trajectory)
    spans = _spans(chosen, frames, every, context or DEFAULT_FRAMES, steps, windows)
    with shown("reading the frames", enabled=progress):
        for span in counted(spans, "window"):
            try:
                fixed = span if context else None
                scores.add(
                    prepare_with_inputs(dataset, fixed, every, trajectory, given, steps, span.stop)
                )
            except PdecastError as error:
                scores.failures["no forecast"][span.stop - 1] = error
    return scores.dataset()


@dataclass
class _Scores:
    checkpoints: dict[str, Path | None]
    steps: int
    windows: list[xr.Dataset] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)
    failures: dict[str, dict[int, PdecastError]] = field(default_factory=lambda: defaultdict(dict))
    """By what failed, and by origin."""

    def add(self, context: Context) -> None:
        origin, truth = int(context.selection.context[-1]), truth_after(context, self.steps)
        if len(truth) < self.steps:
            raise PdecastError(
                f"only {len(truth)} even and whole frames follow frame {origin}; "
                "ask for fewer --steps, or choose other --frames"
            )
        errors = np.full((len(self.checkpoints), self.steps), np.nan)
        window = xr.Dataset(coords={"origin": origin})
        if "auto" in self.checkpoints:
            window = window.assign(expected_error=("lead", errors[0].copy()), chosen="")
        for row, (method, checkpoint) in enumerate(self.checkpoints.items()):
            try:
                made = predict(context, self.steps, method, checkpoint)
            except PdecastError as error:
                self.failures[f"{method} fails"][origin] = error
                continue
            errors[row] = true_errors(made.values[0], truth, context.frames).forecast
            if method == "auto":
                window["expected_error"] = ("lead", made.dataset["expected_error"].values)
                window["chosen"] = made.dataset.attrs["method"]
        self.windows.append(window.assign(error=(("model", "lead"), errors)))
        self.notes |= dict.fromkeys(context.notes)

    def dataset(self) -> xr.Dataset:
        if all(window["error"].isnull().all() for window in self.windows):
            raise next(error for errors in self.failures.values() for error in errors.values())
        result = xr.concat(self.windows, "origin").transpose("model", "origin", "lead")
        result = result.assign_coords(
            model=list(self.checkpoints), lead=np.arange(1, self.steps + 1)
        )
        for name in LONG_NAMES.keys() & result.variables.keys():
            result[name].attrs["long_name"] = LONG_NAMES[name]
        warnings = [
            f"{what} from frame {', '.join(map(str, errors))}: {errors[min(errors)]}"
            for what, errors in self.failures.items()
        ]
        return result.assign_attrs(assumed=list(self.notes), warnings="\n".join(warnings))


def _checkpoints_by_method(
    methods: str | Sequence[str] | None, checkpoint: PathLike | None
) -> dict[str, Path | None]:
    """Each method to score, and the run that it is given."""
    listed = methods.split(",") if isinstance(methods, str) else methods
    names = [name.strip() for name in listed or DEFAULT_METHODS]
    run = Path(checkpoint).expanduser() if checkpoint else None
    trained = [load_forecaster(run)[0]] if run else []
    found = {}
    for name in (*names, *trained):
        method = look_up(METHODS, name, "method")
        if method.trained and not method.weights and name not in trained:
            raise PdecastError(f"{name} has to be trained; give its run with --checkpoint")
        found[name] = run if method.selects or name in trained else None
    return found


def _spans(
    trajectory: xr.Dataset, frames: slice | None, every: int, context: int, steps: int, windows: int
) -> list[slice]:
    """The stored frames of each window's context. The last window ends with `frames`."""
    times = trajectory["time"].values.astype(float)
    scored = range(len(times))[frames or slice(written_frames(trajectory))]
    if scored.step != 1:
        raise PdecastError("--frames takes no step in a backtest; give --every")
    selection = select(times, None, every, scored.stop)
    kept = np.append(selection.earlier, selection.context)
    first = max(context, int(np.searchsorted(kept, scored.start)))
    if (last := len(kept) - steps) < first:
        raise PdecastError(
            f"too few frames: a window predicts {steps}, and {max(len(kept) - first, 0)} of "
            f"{len(kept)} follow a context of {context}; lower --steps or --context"
            + (", or widen --frames" if frames else "")
        )
    stops = np.unique(np.linspace(last, first, min(windows, last - first + 1)).round()).astype(int)
    return [slice(int(kept[stop - context]), int(kept[stop - 1]) + 1) for stop in stops]
