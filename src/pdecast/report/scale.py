"""Colour scales that mark whatever they cannot show."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from jaxtyping import Float, UInt8
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import FigureBase
from numpy.typing import ArrayLike

# So few colours make small files. An odd number gives a zero error its own.
LEVELS = 63
BEYOND, MISSING = "#ff30e0", "#bbbbbb"
BEYOND_THE_SCALE = "Magenta cells are beyond the scale."
# The share of the truth's range by which a scale gives way to forecasts, at each end.
MARGIN = 0.25


@dataclass(frozen=True)
class Scale:
    colours: str
    low: float
    high: float
    is_exceeded: bool = False

    @classmethod
    def of_field(cls, truth: ArrayLike, forecasts: Iterable[ArrayLike]) -> Self:
        """One runaway forecast must not blank the others."""
        low, high = _extremes([truth])
        least, most = _extremes([truth, *forecasts])
        margin = MARGIN * (high - low or abs(high) or 1.0)
        low, high = max(least, low - margin), min(most, high + margin)
        if low == high:
            low, high = low - margin, high + margin
        return cls("viridis", low, high, least < low or most > high)

    @classmethod
    def around_zero(cls, values: ArrayLike, at_most: float = np.inf) -> Self:
        largest = max(map(abs, _extremes([values])))
        limit = min(largest, at_most) or min(1.0, at_most)
        return cls("RdBu_r", -limit, limit, largest > limit)

    @property
    def mapping(self) -> dict[str, Any]:
        """As Matplotlib's functions take it."""
        return {"norm": Normalize(self.low, self.high), "cmap": _colour_map(self.colours)}

    def paint(self, values: Float[np.ndarray, "*cells"]) -> UInt8[np.ndarray, "*cells 3"]:
        shares = (values.astype(float) - self.low) / (self.high - self.low)
        return _colour_map(self.colours)(shares.clip(-1, 2), bytes=True)[..., :3]

    def add_bar(self, figure: FigureBase, **placing: Any) -> None:
        ends = "both" if self.is_exceeded else "neither"
        figure.colorbar(ScalarMappable(**self.mapping), extend=ends, **placing)


def _extremes(arrays: Iterable[ArrayLike]) -> tuple[float, float]:
    values = np.concatenate([np.ravel(each) for each in arrays])
    known = values[~np.isnan(values)]
    return (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)


@cache
def _colour_map(name: str) -> Colormap:
    return colormaps[name].resampled(LEVELS).with_extremes(bad=MISSING, under=BEYOND, over=BEYOND)
