"""`pdecast.open`, `pdecast.forecast` and `pdecast.explain`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.forecasting.context import Context, prepare
from pdecast.forecasting.prediction import as_dataset, predict
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import open_trajectories

if TYPE_CHECKING:
    from pdecast.forecasters.terms.explain import Explanation


class Reading(TypedDict, total=False):
    """Keywords that settle what a file leaves open. They are the command's options."""

    fields: str | Sequence[str]
    time_axis: str | int
    axes: str | Sequence[str]
    dt: float
    dx: float | Sequence[float]
    periodic: str | Sequence[str]


def open(path: str | os.PathLike[str], **reading: Unpack[Reading]) -> xr.Dataset:
    """Open a file as fields over (trajectory, time, *space), without reading their values.

    What had to be assumed is listed in the attribute `assumed`.
    """
    return open_trajectories(Path(path).expanduser(), Choices.parse(**reading))


def forecast(
    data: xr.Dataset | xr.DataArray,
    steps: int = 16,
    *,
    frames: slice | None = None,
    every: int = 1,
    trajectory: int | None = None,
    method: str = "auto",
    checkpoint: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    decoder: str | None = None,
    intervals: bool = False,
    **reading: Unpack[Reading],
) -> xr.Dataset:
    """Predict the `steps` frames that follow `frames`, which are by default the last 16.

    `data` comes from `pdecast.open` or from xarray. With the method `auto`, the result also holds
    `expected_error` and the attribute `skill`. `model`, `decoder` and `intervals` go with `llm`.
    """
    context = _context(data, frames, every, trajectory, reading)
    run, named = Path(checkpoint) if checkpoint else None, model and os.fspath(model)
    predicted = predict(
        context, steps, method, run, model=named, decoder=decoder, intervals=intervals
    )
    result = as_dataset(context, predicted, method).assign_attrs(assumed=list(context.notes))
    # Dates went in, so dates come out.
    kind = context.trajectory["time"].encoding.get("decoded_as")
    if kind is None:
        return result
    dates = xr.coders.CFDatetimeCoder(use_cftime=kind == "O")
    return xr.decode_cf(result, decode_times=dates, decode_timedelta=kind == "m")


def explain(
    data: xr.Dataset | xr.DataArray,
    *,
    frames: slice | None = None,
    every: int = 1,
    trajectory: int | None = None,
    **reading: Unpack[Reading],
) -> "Explanation":
    """Fit an equation to `frames`, in the data's own names and units."""
    return explain_context(_context(data, frames, every, trajectory, reading))


def explain_context(context: Context) -> "Explanation":
    from pdecast.forecasters.terms.explain import explain

    return explain(context.frames, context.grid)


def _context(
    data: xr.Dataset | xr.DataArray,
    frames: slice | None,
    every: int,
    trajectory: int | None,
    reading: Reading,
) -> Context:
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(f"expected xarray data, as pdecast.open returns, not {type(data).__name__}")
    if not isinstance(frames, slice | None):
        raise PdecastError(f"frames takes a slice, such as slice(33, 49), not {frames!r}")
    if (
        "assumed" in data.attrs
        and "trajectory" in data.dims
        and {"time_axis", "axes"} & set(reading)
    ):
        raise PdecastError("these axes are settled already; give time_axis or axes to pdecast.open")
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="u" if data.name is None else data.name)
    return prepare(arrange(data, Choices.parse(**reading)), frames, every, trajectory)
