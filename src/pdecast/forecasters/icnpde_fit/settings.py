"""The sizes of `icnpde_fit`. They do not depend on the data, so one checkpoint serves any."""

from dataclasses import dataclass
from typing import ClassVar

from pdecast.settings import Count, Natural, Settings


@dataclass(frozen=True, kw_only=True)
class IcnpdeFitSettings(Settings):
    presets: ClassVar = {"paper": {"width": 64, "gates": 4}, "small": {}}
    after_training: ClassVar = ("conserves", "falls_back", "tries_terms")

    width: Count = 24
    gates: Natural = 2
    """Learned fluxes for each signal. With none, only the prior and the penalties are learned."""
    unroll: Count = 8
    """Training predicts this many of a window's frames, from those before them."""
    conserves: bool = True
    """Whether a total that is constant in the context is kept so."""
    falls_back: bool = True
    """Whether a rollout that runs away is made again, with more caution."""
    tries_terms: bool = True
    """Whether the full search of `terms` takes over where it fits the context about as well."""
