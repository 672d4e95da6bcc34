"""A user's own files as a data set, prepared the way that a forecast's context is."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from pdecast.api.preprocess.clock import MAX_UNEVENNESS, SPLINE_DEGREE, find_clock, resample
from pdecast.api.preprocess.context import Context, prepare
from pdecast.api.preprocess.frames import frame_size, read_frames, without_repeats
from pdecast.api.preprocess.unwritten import unwritten_note, written_frames
from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.segments import check_alike, follow_each_other
from pdecast.sources.readers.series import open_files, separate_runs
from pdecast.trajectories.contract import field_names, make_trajectories
from pdecast.trajectories.streams import Stream
from pdecast.trajectories.subsample import subsample

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class OwnFiles:
    """The first file's last frames settle the boundaries and the mask."""

    name: str
    choices: Choices
    skip: int
    every: int
    frames: int | None
    shape: tuple[int, ...] | None
    join: Literal["trajectories", "time"] | None
    stop: int | None = None
    """With `skip`, a Python slice of the stored frames."""
    in_config: bool = True
    """Whether errors speak of config keys, and not of a command's options."""

    def streams(self, paths: Sequence[Path]) -> Iterator[Stream]:
        return self.streams_of(self._runs(paths))

    def streams_of(self, runs: Iterable[tuple[object, xr.Dataset]]) -> Iterator[Stream]:
        """Each run comes with the path or the name that errors call it by."""
        model, first = None, None
        for path, whole in runs:
            with _naming(path, self.in_config):
                dataset = self._thinned(whole)
                model, first = model or _model(dataset), first or path
                for note in dataset.attrs["assumed"]:
                    logger.info("%s: %s", path, note)
                check_alike(dataset, model.trajectory, first)
                wanted = _even_times(dataset["time"], model)
            for number in range(dataset.sizes["trajectory"]):
                trajectory = dataset[list(field_names(model.trajectory))].isel(trajectory=number)
                read = partial(self._read, path, trajectory, wanted, model)
                yield Stream(dataset.sizes["time"], read, 8 * frame_size(trajectory), str(path))

    def _runs(self, paths: Sequence[Path]) -> Iterator[tuple[Path, xr.Dataset]]:
        """They are opened as needed, since there may be many."""
        runs = [[path] for path in paths]
        if self.join == "time" or not self.in_config:
            runs = separate_runs(paths, self.choices, self.join)
        # Taken for separate runs, stretches of one would put it in training and in testing.
        elif self.join is None and follow_each_other([self._open(r)["time"].copy() for r in runs]):
            raise PdecastError(
                f"the files of {self.name} follow each other in time. Add `join: time` if they "
                "are one run, or `join: trajectories` if they are separate ones"
            )
        yield from ((run[0], self._open(run)) for run in runs)

    def _open(self, run: Sequence[Path]) -> xr.Dataset:
        with _naming(run[0], self.in_config):
            return open_files(run, self.choices, "time" if self.join == "time" else None)

    def _thinned(self, dataset: xr.Dataset) -> xr.Dataset:
        times = dataset["time"].values.astype(float)
        start, stop, _ = slice(self.skip, self.stop).indices(len(times))
        if self.stop is None and self.frames is None and dataset.sizes["trajectory"] == 1:
            stop = written_frames(dataset.isel(trajectory=0))
        if self.stop is None and stop < len(times):
            notes = [*dataset.attrs["assumed"], unwritten_note(stop, len(times))]
            dataset = dataset.assign_attrs(assumed=notes)
        kept = without_repeats(times, start, stop)[:: self.every][: self.frames]
        if len(kept) < 2:
            raise PdecastError(f"too few frames: {len(kept)} of its {len(times)} are left")
        return dataset.isel(time=kept)

    def _read(
        self,
        path: object,
        trajectory: xr.Dataset,
        wanted: Float[np.ndarray, " frame"] | None,
        model: Context,
        span: slice,
    ) -> xr.Dataset:
        with _naming(path, self.in_config):
            numbers = np.arange(trajectory.sizes["time"])
            if wanted is None:
                values = _checked_frames(trajectory, numbers[span], model)
            else:
                around = numbers[max(0, span.start - SPLINE_DEGREE) : span.stop + SPLINE_DEGREE]
                times = trajectory["time"].values[around].astype(float)
                values = resample(_checked_frames(trajectory, around, model), times, wanted[span])
            # Double precision is kept where the files have it: a large mean may need it.
            single = all(
                field.dtype in ("float32", "complex64") for field in model.trajectory.values()
            )
            fields = tuple(name.replace("/", "_") for name in model.grid.fields)
            stretch = make_trajectories(
                values[None].astype(np.float32 if single else np.float64),
                replace(model.grid, dataset=self.name, fields=fields),
            )
            stretch["time"] = stretch["time"].variable.copy(
                data=model.grid.interval * numbers[span]
            )
            return subsample(stretch, self.shape, "cell_means") if self.shape else stretch


def _model(dataset: xr.Dataset) -> Context:
    interval = find_clock(dataset["time"]).interval
    context = prepare(dataset, stop=dataset.sizes["time"])
    return replace(context, grid=replace(context.grid, interval=interval))


def _checked_frames(
    trajectory: xr.Dataset, numbers: Int[np.ndarray, " time"], model: Context
) -> Float[np.ndarray, "time field *space"]:
    values = model.layout.pack(read_frames(trajectory, numbers))
    mask = np.False_ if model.grid.mask is None else model.grid.mask
    wrong = (np.isfinite(values) == mask).reshape(len(values), -1).any(axis=1)
    if wrong.any():
        time = trajectory["time"].values[numbers[wrong.argmax()]]
        raise PdecastError(
            f"at time {time:g} it is infinite, or has other gaps than the first file"
        )
    return values


def _even_times(time: xr.DataArray, model: Context) -> Float[np.ndarray, " frame"] | None:
    """The times to interpolate to, or None if the frames are even already."""
    clock = find_clock(time)
    # Where frames are uneven, a run's length is uncertain by a share of one frame.
    if abs(clock.interval / model.grid.interval - 1) * time.size > MAX_UNEVENNESS:
        raise PdecastError(
            f"its frames are {clock.interval:g} apart, and the first file's {model.grid.interval:g}"
        )
    wanted = clock.at(np.arange(1 - time.size, 1))
    even = np.abs(time.values - wanted).max() <= max(clock.tolerance, model.clock.tolerance)
    return None if even else wanted


@contextmanager
def _naming(path: object, in_config: bool) -> Iterator[None]:
    """Name the file in errors, and speak of config keys where the readers speak of options."""
    try:
        yield
    except PdecastError as error:
        if not in_config:
            raise PdecastError(f"{path}: {error}") from error
        message = re.sub(
            r"(?<!\S)--(\w[\w-]*)", lambda m: f"`{m[1].replace('-', '_')}:`", str(error)
        )
        message = message.replace("`frames:`", "`skip:` or `frames:`")
        raise PdecastError(f"{path}: {message}") from error
