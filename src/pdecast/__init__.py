"""Forecast a physical field from its last few frames, without being told the equation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pdecast.errors import PdecastError

if TYPE_CHECKING:
    from pdecast.api.forecasting import explain, forecast, inspect, open
    from pdecast.api.training import train

__all__ = ["PdecastError", "explain", "forecast", "inspect", "open", "train"]


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and the Snakefile wait for neither xarray nor torch.
    if name in __all__:
        module = "training" if name == "train" else "forecasting"
        return getattr(import_module(f"pdecast.api.{module}"), name)
    raise AttributeError(f"module 'pdecast' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
