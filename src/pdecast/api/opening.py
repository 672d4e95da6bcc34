"""`pdecast.open` and `inspect`, and the way from a user's data to a context."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import xarray as xr

from pdecast.api.inspection import describe
from pdecast.api.prediction import check_steps
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.errors import PdecastError
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import open_trajectories

type PathLike = str | os.PathLike[str]
type Data = xr.Dataset | xr.DataArray | PathLike


class Reading(TypedDict, total=False):
    """Keywords that settle what a file leaves open. They are the command's options."""

    fields: str | Sequence[str]
    time_axis: str | int
    axes: str | Sequence[str]
    shape: str | Sequence[int]
    dt: float
    dx: float | Sequence[float]
    periodic: str | Sequence[str]


class Picking(Reading, total=False):
    """Those, and the keywords that pick a context."""

    frames: slice | None
    """By default the last 16."""
    every: int
    trajectory: int | None
    given: str | Sequence[str]
    """Fields that are inputs. They are read at the forecast's times too, and not predicted."""


def open(path: PathLike, **reading: Unpack[Reading]) -> xr.Dataset:
    """Open a file as fields over (trajectory, time, *space), without reading their values.

    What had to be assumed is listed in the attribute `assumed`.
    """
    return _opened(Path(path), Choices.parse(**reading))


def inspect(data: Data, **picking: Unpack[Picking]) -> dict[str, Any]:
    """What is understood of the data, as `pdecast inspect --json` prints it."""
    return describe(*picked(data, **picking))


def context_of(data: Data, steps: int | None = None, **picking: Unpack[Picking]) -> Context:
    """For a forecast of `steps` frames, or else for an explanation."""
    if steps is not None:
        check_steps(steps)
    return prepare_with_inputs(*picked(data, **picking), steps or 0)


def checked_slice(frames: slice | None) -> slice | None:
    if not isinstance(frames, slice | None):
        raise PdecastError(f"frames takes a slice, such as slice(33, 49), not {frames!r}")
    return frames


def picked(
    data: Data,
    frames: slice | None = None,
    every: int = 1,
    trajectory: int | None = None,
    given: str | Sequence[str] = (),
    **reading: Unpack[Reading],
) -> tuple[xr.Dataset, slice | None, int, int | None, Sequence[str]]:
    choices = Choices.parse(**reading, given=given)
    return _opened(data, choices), checked_slice(frames), every, trajectory, choices.given


def _opened(data: Data, choices: Choices) -> xr.Dataset:
    if isinstance(data, str | os.PathLike):
        return open_trajectories(Path(data).expanduser(), choices)
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(f"expected a path or xarray data, not {type(data).__name__}")
    is_opened = "assumed" in data.attrs and "trajectory" in data.dims
    if is_opened and (choices.time_axis is not None or choices.axes):
        raise PdecastError("these axes are settled already; give time_axis or axes to pdecast.open")
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="u" if data.name is None else data.name)
    return arrange(data, choices)
