"""Run a method on a context, and label its forecast as the input was labelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pdecast.api.preprocess.context import Context
from pdecast.errors import PdecastError
from pdecast.forecasters.base import Forecast, Forecaster
from pdecast.forecasters.loading import load_forecaster, new_forecaster
from pdecast.forecasters.methods import METHODS
from pdecast.imports import look_up
from pdecast.scores import Frames
from pdecast.sources.readers.choices import check_size
from pdecast.trajectories.contract import FORECAST_MARK, space_dims
from pdecast.trajectories.grid import Grid

if TYPE_CHECKING:
    from pdecast.forecasters.terms.model import Terms

MAX_STEPS = 10_000


@dataclass(frozen=True)
class Prediction:
    """A forecast with what it was made from, which the command prints and draws."""

    context: Context
    forecast: Forecast
    dataset: xr.Dataset

    @property
    def values(self) -> Frames:
        return self.forecast.values

    def labelled(self) -> xr.Dataset:
        """As Python's functions return it."""
        result = self.dataset.assign_attrs(assumed=list(self.context.notes))
        # Dates went in, so dates come out.
        kind = self.context.trajectory["time"].encoding.get("decoded_as")
        if kind is None:
            return result
        dates = xr.coders.CFDatetimeCoder(use_cftime=kind == "O")
        return xr.decode_cf(result, decode_times=dates, decode_timedelta=kind == "m")


def load_method(name: str, checkpoint: Path | None, grid: Grid, **asked: Any) -> Forecaster:
    method = look_up(METHODS, name, "method")
    options = {key: value for key, value in asked.items() if value not in (None, False)}
    for key in sorted(options.keys() - set(method.options)):
        owners = " or ".join(each.name for each in METHODS.values() if key in each.options)
        raise PdecastError(f"--{key} goes with --method {owners}, not with {name}")
    if "terms" in options:
        options["terms"] = with_user_terms(options["terms"], grid)
    if method.weights and not checkpoint:
        checkpoint = resolve_name(method.weights)
    if not checkpoint:
        if method.trained:
            raise PdecastError(f"{name} has to be trained; give its run with --checkpoint")
        if "terms" in options and not method.selects:
            return options["terms"]
        return new_forecaster(method, options)
    if not (method.trained or method.selects):
        raise PdecastError(f"{name} is not trained, so it takes no --checkpoint")
    found, model = load_forecaster(checkpoint)
    if method.selects:
        return new_forecaster(method, options | {"learned": {found: model}})
    if found != name:
        raise PdecastError(f"{checkpoint} is a run of {found}, not of {name}")
    return model


def with_user_terms(texts: str | Sequence[str], grid: Grid) -> "Terms":
    from pdecast.forecasters.terms.library.user import UserTerms
    from pdecast.forecasters.terms.model import DEFAULT_LIBRARY, Terms

    return Terms(DEFAULT_LIBRARY + UserTerms(texts, grid))


def check_steps(steps: int) -> None:
    if not 1 <= steps <= MAX_STEPS:
        raise PdecastError(f"--steps must be from 1 to {MAX_STEPS:,}, not {steps}")


def run_method(
    context: Context, steps: int, method: str, checkpoint: Path | None, **options: Any
) -> Forecast:
    check_size("the forecast", steps * context.frames[0].size, "ask for fewer --steps or --fields")
    forecaster = load_method(method, checkpoint, context.grid, **options)
    forecast = forecaster.forecast(context.frames[None], steps, context.grid)
    mask = context.grid.mask if context.grid.mask is not None else np.False_
    usable = (np.isfinite(forecast.values[0]) | mask).reshape(steps, -1).all(axis=1)
    if not usable.all():
        raise PdecastError(f"{method} blew up at t+{usable.argmin() + 1}; try --method auto")
    values = np.require(forecast.values, requirements="W")
    if mask.any():
        values[:, :, mask] = np.nan
    return replace(forecast, values=values)


def as_dataset(context: Context, forecast: Forecast, method: str) -> xr.Dataset:
    """The predicted frames over (time, *space), on the input's own points."""
    source = context.trajectory
    dims = ("time", *space_dims(source))
    values = context.layout.unpack(forecast.values[0])
    times = context.clock.at(np.arange(1, len(values) + 1))
    variables: dict[str, tuple | xr.Variable] = {
        part.name: (dims, values[:, index], source[part.field].attrs)
        for index, part in enumerate(context.layout.parts)
    }
    variables |= context.given
    attrs: dict[str, object] = {FORECAST_MARK: 1, "method": method}
    for name, variable in _uncertainty(context, forecast, dims):
        if name in variables:
            raise PdecastError(f"a field is called {name}; leave it out with --fields")
        variables[name] = variable
    warnings = list(forecast.warnings[0] if forecast.warnings else ())
    if forecast.held is not None and (held := forecast.held[0]):
        warnings.append(f"{method} fails at t+{len(values) - held + 1}; its last frame is repeated")
    attrs["warnings"] = "\n".join(warnings)
    if forecast.language_model:
        attrs["language_model"] = forecast.language_model[0]
    if forecast.method and forecast.skill is not None:
        attrs |= {"method": forecast.method[0], "skill": float(forecast.skill[0])}
    coords = {"time": xr.Variable("time", times, source["time"].attrs)}
    coords |= {dim: source[dim].variable for dim in dims[1:]}
    coords |= {name: each for name, each in context.static.items() if name not in variables}
    return xr.Dataset(variables, coords, attrs).drop_encoding()


def _uncertainty(
    context: Context, forecast: Forecast, dims: tuple[str, ...]
) -> Iterator[tuple[str, tuple]]:
    parts = context.layout.parts
    if forecast.expected_error is not None:
        about = {"long_name": "estimated NRMSE at each lead", "units": "1"}
        yield "expected_error", ("time", forecast.expected_error[0].astype(float), about)
    if forecast.field_errors is not None:
        for part, errors in zip(parts, forecast.field_errors[0].T, strict=True):
            about = {"long_name": f"estimated NRMSE of {part.name} at each lead", "units": "1"}
            yield f"{part.name}_expected_error", ("time", errors, about)
    for side, ends in {"low": forecast.low, "high": forecast.high}.items():
        if ends is not None:
            for part, bounds in zip(
                parts, context.layout.unpack(ends[0]).swapaxes(0, 1), strict=True
            ):
                about = {"long_name": f"{side} end of the 90% interval of {part.name}"}
                attrs = context.trajectory[part.field].attrs | about
                yield f"{part.name}_{side}", (dims, bounds, attrs)
