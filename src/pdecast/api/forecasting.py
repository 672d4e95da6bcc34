"""`pdecast.forecast`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import xarray as xr

from pdecast.api.opening import Data, PathLike, Picking, context_of
from pdecast.api.prediction import as_dataset, run_method
from pdecast.api.preprocess.context import Context
from pdecast.api.preprocess.earlier import lengthened
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.methods import METHODS
from pdecast.imports import look_up
from pdecast.scores import Frames


@dataclass(frozen=True)
class Prediction:
    """A forecast with what it was made from, which the command prints and draws."""

    context: Context
    forecast: Forecast
    dataset: xr.Dataset

    @property
    def values(self) -> Frames:
        return self.forecast.values


def forecast(
    data: Data,
    steps: int = 16,
    *,
    method: str = "auto",
    checkpoint: PathLike | None = None,
    terms: str | Sequence[str] | None = None,
    model: PathLike | None = None,
    decoder: str | None = None,
    intervals: bool = False,
    **picking: Unpack[Picking],
) -> xr.Dataset:
    """Predict the `steps` frames that follow `frames`, which are by default the last 16.

    `data` is a path, or comes from `pdecast.open` or from xarray. With `auto`, the result also
    holds `expected_error` and the attribute `skill`. `terms` are more candidates for the equation,
    such as "u_x/x, sin(x)*u". `intervals` adds 90% bounds. `model` and `decoder` go with `llm`.
    """
    options = {"model": model and os.fspath(model), "decoder": decoder, "intervals": intervals}
    context = context_of(data, steps, **picking)
    result = predict(context, steps, method, checkpoint, terms=terms, **options).dataset
    result = result.assign_attrs(assumed=list(context.notes))
    # Dates went in, so dates come out.
    kind = context.trajectory["time"].encoding.get("decoded_as")
    if kind is None:
        return result
    dates = xr.coders.CFDatetimeCoder(use_cftime=kind == "O")
    return xr.decode_cf(result, decode_times=dates, decode_timedelta=kind == "m")


def predict(
    context: Context, steps: int, method: str, checkpoint: PathLike | None, **options: Any
) -> Prediction:
    if look_up(METHODS, method, "method").long_record:
        context = lengthened(context)
    made = run_method(context, steps, method, Path(checkpoint) if checkpoint else None, **options)
    return Prediction(context, made, as_dataset(context, made, method))
