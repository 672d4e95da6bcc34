"""Run a method on a context, and label its forecast as the input was labelled."""

import pkgutil
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.methods import METHODS
from pdecast.forecasting.context import Context
from pdecast.registry import look_up
from pdecast.sources.readers.limits import check_size
from pdecast.trajectories.contract import space_dims

# The attribute by which a later run knows that it may replace a file.
FORECAST_MARK = "pdecast_forecast"
MAX_STEPS = 10_000


def load_method(method: str, checkpoint: Path | None, **llm_options: Any) -> Forecaster:
    entry = look_up(METHODS, method, "method")
    options = {name: value for name, value in llm_options.items() if value not in (None, False)}
    if options and method != "llm":
        raise PdecastError(f"--{next(iter(options))} goes with --method llm, not with {method}")
    if method == shipped.NAME:
        checkpoint = checkpoint or shipped.WEIGHTS
    if checkpoint is None:
        if entry.settings:
            raise PdecastError(f"{method} has to be trained; give its run with --checkpoint")
        return pkgutil.resolve_name(entry.forecaster)(**options)
    if method != "auto" and not entry.settings:
        raise PdecastError(f"{method} is not trained, so it takes no --checkpoint")
    from pdecast.forecasters.weights import load_forecaster

    name, model = load_forecaster(checkpoint)
    if method == "auto":
        return pkgutil.resolve_name(entry.forecaster)(learned={name: model})
    if name != method:
        raise PdecastError(f"{checkpoint} is a run of {name}, not of {method}")
    return model


def predict(
    context: Context, steps: int, method: str, checkpoint: Path | None, **llm_options: Any
) -> Forecast:
    if not 1 <= steps <= MAX_STEPS:
        raise PdecastError(f"--steps must be from 1 to {MAX_STEPS:,}, not {steps}")
    check_size("the forecast", steps * context.frames[0].size, "ask for fewer --steps or --fields")
    forecaster = load_method(method, checkpoint, **llm_options)
    forecast = forecaster.forecast(context.frames[None], steps, context.grid)
    mask = context.grid.mask if context.grid.mask is not None else np.False_
    usable = (np.isfinite(forecast.values[0]) | mask).reshape(steps, -1).all(axis=1)
    if not usable.all():
        raise PdecastError(f"{method} blew up at t+{usable.argmin() + 1}; try --method auto")
    return Forecast(np.where(mask, np.nan, forecast.values), forecast.diagnostics)


def as_dataset(context: Context, forecast: Forecast, method: str) -> xr.Dataset:
    """The predicted frames over (time, *space), on the input's own points."""
    source = context.trajectory
    dims = ("time", *space_dims(source))
    values = context.layout.unpack(forecast.values[0])
    times = context.clock.at(np.arange(1, len(values) + 1))
    variables: dict[str, tuple] = {
        part.name: (dims, values[:, index], source[part.field].attrs)
        for index, part in enumerate(context.layout.parts)
    }
    attrs: dict[str, object] = {FORECAST_MARK: 1, "method": method}
    known = {name: each[0] for name, each in forecast.diagnostics.items()}
    if "expected_error" in known:
        if "expected_error" in variables:
            raise PdecastError("a field is called expected_error; leave it out with --fields")
        about = {"long_name": "estimated NRMSE at each lead", "units": "1"}
        variables["expected_error"] = ("time", np.asarray(known["expected_error"], float), about)
    for side in (side for side in ("low", "high") if side in known):
        bounds = context.layout.unpack(known[side])
        for index, part in enumerate(context.layout.parts):
            if (name := f"{part.name}_{side}") in variables:
                raise PdecastError(f"a field is called {name}; leave it out with --fields")
            about = {"long_name": f"{side} end of the 90% interval of {part.name}"}
            variables[name] = (dims, bounds[:, index], source[part.field].attrs | about)
    if "language_model" in known:
        attrs["language_model"] = str(known["language_model"])
    if "skill" in known:
        attrs |= {"method": str(known["method"]), "skill": float(known["skill"])}
    coords = {"time": xr.Variable("time", times, source["time"].attrs)}
    coords |= {dim: source[dim].variable for dim in dims[1:]}
    return xr.Dataset(variables, coords, attrs).drop_encoding()
