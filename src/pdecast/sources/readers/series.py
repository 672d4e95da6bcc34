"""Open a file, a folder, a pattern or a list of them as one data set."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.beside import coordinates_among, with_coordinates
from pdecast.sources.readers.by_field import Runs, merged
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import (
    Stored,
    arranged,
    as_stored,
    format_of,
    known_format,
    open_trajectories,
)
from pdecast.sources.readers.lazy import reading
from pdecast.sources.readers.listing import COLLECTIONS, collection, grouped, matches
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.numbering import common_name, family
from pdecast.sources.readers.segments import Join, Segments, Times, follow_each_other
from pdecast.sources.readers.snapshots import Snapshots, is_snapshot
from pdecast.sources.readers.sorting import sorted_out
from pdecast.sources.readers.unlabelled import Arrays
from pdecast.trajectories.contract import FORECAST_MARK


def open_files(sources: Sequence[Path], choices: Choices, join: Join | None = None) -> xr.Dataset:
    """Lazy trajectories, as `arrange.py` describes them."""
    if join not in (None, "time", "trajectories"):
        raise PdecastError(f"--join takes time or trajectories, not {join!r}")
    paths = matches(sources)
    if len(paths) == 1 and _stands_alone(paths[0]):
        return open_trajectories(paths[0], choices)
    # Stored times show gaps and the order of the files, so `dt` only scales them in the end.
    stored = replace(choices, dt=None)
    runs, notes = sorted_out(paths, stored)
    dataset = merged(runs, stored, partial(_joined, join=join)) or _joined(runs, stored, join)
    dataset.attrs |= {"name": common_name(paths), "assumed": [*dataset.attrs["assumed"], *notes]}
    return _spaced(dataset, choices.dt) if choices.dt else dataset


def separate_runs(sources: Sequence[Path], choices: Choices, join: Join | None) -> Runs:
    """The files of each run. Unlike a data set's trajectories, runs may differ in their times."""
    paths = matches(sources)
    if join == "time" or (len(paths) == 1 and _stands_alone(paths[0])):
        return [paths]
    stored = replace(choices, dt=None)
    runs, _ = sorted_out(paths, stored)
    if merged(runs, stored, _joined):
        return [paths]
    if join or len(runs) == 1:
        return runs
    times = [_opened(run, stored)["time"].copy() for run in runs]
    return [paths] if follow_each_other(times) else runs


def _stands_alone(path: Path) -> bool:
    return format_of(path) is not None if path.is_dir() else path.suffix not in COLLECTIONS


def _joined(runs: Runs, choices: Choices, join: Join | None = None) -> xr.Dataset:
    if len(runs) == 1:
        return _opened(runs[0], choices, join)
    by_first = {run[0]: run for run in runs}
    return Segments(list(by_first), lambda first: _opened(by_first[first], choices)).joined(join)


def _opened(files: list[Path], choices: Choices, join: Join | None = None) -> xr.Dataset:
    """One file, or the files of one series of frames."""
    if files[0].suffix in COLLECTIONS:
        listed = collection(files[0])
        return _of_frames(list(listed), {}, choices, None, np.array(list(listed.values())))
    beside = coordinates_among(files[1:])
    files = [file for file in files if file not in beside]
    series = {k: v for k, v in grouped(files, family).items() if len(v) > 1}
    if len(series) > 1:
        return _of_series(series, list(beside), choices)
    return _of_frames(files, {file.stem: array for file, array in beside.items()}, choices, join)


def _of_frames(
    files: list[Path],
    beside: Arrays,
    choices: Choices,
    join: Join | None,
    times: Times | None = None,
) -> xr.Dataset:
    kind = known_format(files[0])
    first = as_stored(files[0], kind, choices)

    @lru_cache(3)
    def stored(path: Path) -> Stored:
        found = first if path == files[0] else as_stored(path, known_format(path), choices)
        if FORECAST_MARK in found.attrs and FORECAST_MARK not in first.attrs:
            raise PdecastError(f"{path} is an earlier forecast, named like the frames; move it")
        return with_coordinates(found, beside)

    def as_run(path: Path) -> xr.Dataset:
        return arranged(stored(path), path, kind, choices)

    if len(files) == 1:
        return as_run(files[0])
    with reading(files[0]):
        if not is_snapshot(first, files[0], kind, choices):
            return Segments(files, as_run).joined(join, times)
        for name in [name for name in beside if role_of(name) == "time"]:
            times = beside.pop(name).values.ravel()
            if len(times) != len(files):
                raise PdecastError(
                    f"the file {name} has {len(times)} times, and there are {len(files)} frames; "
                    f"name the frames alone, as {family(files[0])}"
                )
        samples = [stored(path) for path in dict.fromkeys([*files[:2], files[-1]])]
        snapshots = Snapshots.like(samples, len(files), choices)
    segments = Segments(files, lambda path: snapshots.as_run(stored(path), path, kind))
    return _in_its_plane(segments.joined(join, times), choices)


def _in_its_plane(dataset: xr.Dataset, choices: Choices) -> xr.Dataset:
    """VTK gives every vector three components. Those across a flat grid go, if they are zero."""
    across = tuple(f"_{axis}" for axis in "xyz" if axis not in dataset.dims)
    idle = [
        name
        for name, field in dataset.data_vars.items()
        if dataset.attrs["format"] == "VTK" and str(name).endswith(across)
        if name not in choices.fields and not any(field[0, end].values.any() for end in (0, -1))
    ]
    return dataset.drop_vars(idle) if len(idle) < len(dataset) else dataset


def _of_series(series: dict[str, list[Path]], beside: list[Path], choices: Choices) -> xr.Dataset:
    """Series such as `u_*.npy` and `v_*.npy`, which may as well be two runs."""
    if dataset := merged([[*files, *beside] for files in series.values()], choices, _joined):
        return dataset
    names = [common_name(files) for files in series.values()]
    cure = f", or give --fields {','.join(names)} if each is a field"
    raise PdecastError(
        f"the series {', '.join(series)} are mixed; name one by its pattern"
        + (cure if len(set(names)) == len(names) else "")
    )


def _spaced(dataset: xr.Dataset, dt: float) -> xr.Dataset:
    """With `dt` for the usual step. A missing frame still leaves a gap."""
    steps = np.diff(dataset["time"].values.astype(float))
    counts = np.rint(steps / np.median(steps[steps > 0])) if (steps > 0).any() else steps
    counts[(steps > 0) & (counts == 0)] = 1
    notes = [note for note in dataset.attrs["assumed"] if "--dt" not in note]
    return dataset.assign_coords(time=dt * np.cumsum([0, *counts])).assign_attrs(assumed=notes)
