"""A figure with its 95% interval, and where in the report it comes from."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from pdecast.report.table import Cell


class Source(NamedTuple):
    """An exhibit, as the gallery names it."""

    section: str
    kind: str
    detail: tuple[str, ...] = ()
    pair: tuple[str, ...] = ()
    """In a table of ratios: the model and variant, and those that they are against."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float = math.nan
    high: float = math.nan
    doubt: str = ""
    """Why it cannot decide anything, whatever its interval."""
    sources: tuple[Source, ...] = ()
    parts: tuple[float, ...] = ()
    """The numerator and the denominator, if it is a ratio."""

    @classmethod
    def of(cls, row: Any, doubt: str = "", *sources: Source) -> Self:
        return cls(row.value, row.ci_low, row.ci_high, doubt, sources)

    @property
    def cell(self) -> Cell:
        return Cell.of(self.value, self.low, self.high)

    def __truediv__(self, other: Self) -> Self:
        """As if the two were independent, which overstates the interval if they share tasks."""
        ratio = low = high = math.nan
        if self.value > 0 and other.value > 0:
            ratio = self.value / other.value
            down = math.hypot(_log_gap(self.low, self.value), _log_gap(other.value, other.high))
            up = math.hypot(_log_gap(self.value, self.high), _log_gap(other.low, other.value))
            low, high = ratio * math.exp(-down), math.inf if up > 20 else ratio * math.exp(up)
        doubt, sources = self.doubt or other.doubt, self.sources + other.sources
        return type(self)(ratio, low, high, doubt, sources, (self.value, other.value))


def _log_gap(lower: float, upper: float) -> float:
    return math.inf if lower <= 0 else math.log(upper / lower)
