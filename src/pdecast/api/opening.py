"""`pdecast.open` and `inspect`, and the way from a user's data to a context."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import xarray as xr
from numpy.typing import ArrayLike

from pdecast.api.inspection import describe
from pdecast.api.prediction import check_steps
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.inputs import prepare_with_inputs
from pdecast.errors import PdecastError
from pdecast.progress import shown
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.in_memory import open_arrays
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.segments import Join
from pdecast.sources.readers.series import open_files

type PathLike = str | os.PathLike[str]
type Data = (
    PathLike | Sequence[PathLike] | xr.Dataset | xr.DataArray | ArrayLike | Mapping[str, ArrayLike]
)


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
    join: Join | None


def open(data: Data, *, join: Join | None = None, **reading: Unpack[Reading]) -> xr.Dataset:
    """Open data as fields over (trajectory, time, *space), without reading their values.

    Parameters
    ----------
    data
        A file, a folder, a pattern such as "run/step_*.npy", or a list of these. Or xarray data,
        an array with time first, a list of frames, or a dict of arrays such as `u`, `t` and `x`.
    join
        Whether several files are one run ("time") or several ("trajectories"). By default their
        times decide.
    fields
        The fields to keep, such as "u,v". By default all.
    time_axis
        The time axis, by name or by position from 0.
    axes
        A name for each stored axis, such as "trajectory,time,x,field".
    shape
        The grid of snapshots that were flattened to one axis, such as (20, 24).
    dt, dx
        The time between frames and the grid spacing, in place of the stored coordinates. `dx` is
        one number, or one for each axis.
    periodic
        The periodic axes, such as "x,y", or "all" or "none". By default they are detected.

    Returns
    -------
    xarray.Dataset
        Static fields are among its coordinates. Its attribute `assumed` lists what had to be
        assumed.
    """
    return opened(data, Choices.parse(**reading), join)


@shown("reading the frames")
def inspect(data: Data, **picking: Unpack[Picking]) -> dict[str, Any]:
    """Say what is understood of the data: its fields, times, axes and edges.

    Parameters
    ----------
    data
        What `pdecast.open` takes or returns.
    frames
        The context, as a slice of the stored frames. By default the last 16.
    every
        Use every n-th frame.
    trajectory
        Which of several trajectories to use. By default the first.
    given
        Fields that are inputs, such as "a,b".
    join, fields, time_axis, axes, shape, dt, dx, periodic
        As for `pdecast.open`.

    Returns
    -------
    dict
        What `pdecast inspect --json` prints. If the data cannot be forecast, "problem" says why.
    """
    return describe(*picked(data, **picking))


def paths_in(data: Data | Sequence[Data]) -> list[Path] | None:
    """None for data that is in memory."""
    listed = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(listed, list | tuple):
        return None
    paths = [Path(each).expanduser() for each in listed if isinstance(each, str | os.PathLike)]
    return paths if len(paths) == len(listed) else None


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
    join: Join | None = None,
    **reading: Unpack[Reading],
) -> tuple[xr.Dataset, slice | None, int, int | None, Sequence[str]]:
    choices = Choices.parse(**reading, given=given)
    return opened(data, choices, join), checked_slice(frames), every, trajectory, choices.given


def opened(data: Data, choices: Choices, join: Join | None = None) -> xr.Dataset:
    given: Any = list(data) if isinstance(data, Iterator) else data
    if (paths := paths_in(given)) is not None:
        return open_files(paths, choices, join)
    if isinstance(given, list | tuple) and isinstance(given[0], xr.Dataset | xr.DataArray):
        data = _end_to_end(given)
    if not isinstance(data, xr.Dataset | xr.DataArray):
        return open_arrays(given, choices)
    is_opened = "assumed" in data.attrs and "trajectory" in data.dims
    if is_opened and (choices.time_axis is not None or choices.axes):
        raise PdecastError("these axes are settled already; give time_axis or axes to pdecast.open")
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="u" if data.name is None else data.name)
    return arrange(data, choices)


def _end_to_end(parts: Sequence[Any]) -> xr.Dataset | xr.DataArray:
    """Frames, or stretches of a run, that are xarray data."""
    time = next((name for name in parts[0].coords if role_of(str(name)) == "time"), "time")
    try:
        return xr.concat(parts, time, data_vars="all", join="exact")
    except ValueError as error:
        raise PdecastError(f"the frames differ in their grid or their fields ({error})") from error
