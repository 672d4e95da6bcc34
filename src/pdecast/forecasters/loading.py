"""From a method, or from a trained run, to a forecaster."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pdecast.forecasters.base import Forecaster
from pdecast.forecasters.blend import Blend
from pdecast.forecasters.methods import METHODS, Method


def new_forecaster(method: Method, changes: Mapping[str, Any] | None = None) -> Forecaster:
    """One that needs no training. `changes` are to its settings, or else its arguments."""
    kind = resolve_name(method.forecaster)
    if method.settings and changes:
        return kind(settings=method.validate(changes))
    return kind(**changes or {})


def load_forecaster(
    run: Path, device: Any = "cpu", changes: Mapping[str, Any] | None = None
) -> tuple[str, Forecaster]:
    """The method's name, and the run's network, blended with its partner if it has one."""
    from pdecast.forecasters.weights import load_model

    method, model = load_model(run, device, changes)
    return method.name, with_partner(model)


def with_partner(model: Any) -> Forecaster:
    if not model.partner:
        return model
    return Blend(model, new_forecaster(METHODS[model.partner]), model.frames)
