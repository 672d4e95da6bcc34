"""Forecast a physical field from its last few frames, without being told the equation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pdecast.errors import PdecastError

if TYPE_CHECKING:
    from pdecast.forecasting.api import explain, forecast, open

__all__ = ["PdecastError", "explain", "forecast", "open"]


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and the Snakefile do not wait for xarray.
    if name in __all__:
        return getattr(import_module("pdecast.forecasting.api"), name)
    raise AttributeError(f"module 'pdecast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
