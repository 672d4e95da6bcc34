"""Forecast a physical field from its last few frames, without being told the equation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pdecast.errors import PdecastError

if TYPE_CHECKING:
    from pdecast.api.backtesting import backtest
    from pdecast.api.equation import Equation, load_equation
    from pdecast.api.explaining import explain
    from pdecast.api.forecasting import forecast
    from pdecast.api.opening import inspect, open
    from pdecast.api.training import train
    from pdecast.forecasters.base import Forecast

__all__ = [
    "Equation",
    "Forecast",
    "PdecastError",
    "backtest",
    "explain",
    "forecast",
    "inspect",
    "load_equation",
    "open",
    "train",
]

_HOMES = {
    "Equation": "api.equation",
    "Forecast": "forecasters.base",
    "backtest": "api.backtesting",
    "explain": "api.explaining",
    "forecast": "api.forecasting",
    "inspect": "api.opening",
    "load_equation": "api.equation",
    "open": "api.opening",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and the Snakefile wait for neither xarray nor torch.
    if name in _HOMES:
        return getattr(import_module(f"pdecast.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pdecast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
