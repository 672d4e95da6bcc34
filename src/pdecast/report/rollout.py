"""One trajectory's forecasts beside its truth, with their errors and their colour scales."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import xarray as xr

from pdecast.report.scale import BEYOND_THE_SCALE, Scale
from pdecast.report.table import grid_text

FEW = 5


@dataclass(frozen=True, eq=False)
class Rollout:
    """Of one field, by lead, on one or two space axes."""

    truth: xr.DataArray
    forecasts: dict[str, xr.DataArray]
    stored: tuple[int, ...]
    """The shape of the grid that it was taken from."""
    errors_share_a_scale: bool = False
    """By default they do not, since they differ by orders of magnitude."""

    @classmethod
    def of(cls, samples: Mapping[str, xr.Dataset], field: int = 0) -> Self:
        """A third space axis is cut through its middle."""
        truth = next(iter(samples.values()))["truth"]
        cut = {"field": field} | {dim: truth.sizes[dim] // 2 for dim in truth.dims[4:]}
        forecasts = {name: each["forecast"].isel(cut) for name, each in samples.items()}
        return cls(truth.isel(cut), forecasts, truth.shape[2:])

    def at(self, leads: Iterable[int], side: int) -> Self:
        """With evenly spaced cells, of which a map keeps no more than a square of that side."""
        stride = 1 if self.is_line else math.ceil(math.sqrt(self.truth[0].size) / side)
        kept = {"lead": list(leads)} | dict.fromkeys(self.truth.dims[1:], slice(None, None, stride))
        forecasts = {name: each.sel(kept) for name, each in self.forecasts.items()}
        return replace(self, truth=self.truth.sel(kept), forecasts=forecasts)

    def at_a_glance(self) -> Self:
        """The first few forecasts, with errors whose colours can be compared without a caption."""
        forecasts = dict(list(self.forecasts.items())[:FEW])
        return replace(self, forecasts=forecasts, errors_share_a_scale=True)

    @property
    def leads(self) -> list[int]:
        return self.truth["lead"].values.tolist()

    @property
    def is_line(self) -> bool:
        return self.truth.ndim == 2

    @property
    def tallness(self) -> float:
        shape = self.truth.shape
        return 0.5 if self.is_line else min(max(shape[2] / shape[1], 0.5), 2)

    @cached_property
    def errors(self) -> dict[str, xr.DataArray]:
        return {name: each - self.truth for name, each in self.forecasts.items()}

    @cached_property
    def scale(self) -> Scale:
        return Scale.of_field(self.truth, self.forecasts.values())

    @cached_property
    def error_scales(self) -> dict[str, Scale]:
        widest = self.scale.high - self.scale.low
        if self.errors_share_a_scale:
            return dict.fromkeys(self.errors, Scale.around_zero([*self.errors.values()], widest))
        return {name: Scale.around_zero(each, widest) for name, each in self.errors.items()}

    @property
    def field(self) -> str:
        return _with_units(self.truth["field"].item(), self.truth["field_units"].item())

    @property
    def axes(self) -> list[str]:
        dims: tuple[Hashable, ...] = self.truth.dims[1:]
        return [_with_units(dim, self.truth[dim].attrs.get("units")) for dim in dims]

    def marks(self, *, errors: bool = True) -> Iterator[str]:
        """What the caption of a picture has to explain, with or without its `errors`."""
        if (shown := self.truth.shape[1:]) != self.stored:
            slab = ", in its middle slice" if len(shown) < len(self.stored) else ""
            yield f"It shows {grid_text(shown)} of the grid's {grid_text(self.stored)} cells{slab}."
        scales = [self.scale, *(self.error_scales.values() if errors else ())]
        if any(each.is_exceeded for each in scales):
            yield (
                "A curve that leaves its panel is beyond the scale."
                if self.is_line
                else BEYOND_THE_SCALE
            )
        if not self.is_line and any(each.isnull().any() for each in self.errors.values()):
            yield "Grey cells have no value."


def _with_units(name: object, units: object) -> str:
    return f"{name} ({units})" if units else str(name)
