"""The sizes of `icnpde_fit`. They do not depend on the data, so one checkpoint serves any."""

from dataclasses import dataclass
from typing import ClassVar

from pdecast.settings import Count, Natural, Settings


@dataclass(frozen=True, kw_only=True)
class IcnpdeFitSettings(Settings):
    presets: ClassVar = {"paper": {"width": 64, "gates": 4}, "small": {}}
    after_training: ClassVar = ("conserves", "tries_terms")

    width: Count = 24
    gates: Natural = 2
    """Learned fluxes for each signal. With none, only the prior and the penalties are learned."""
    unroll: Count = 8
    """Training predicts this many frames from each context, or as many as the data has."""
    conserves: bool = True
    """Whether a total that is constant in the context is kept so."""
    tries_terms: bool = True
    """Whether the forecast of `terms` is mixed in, as far as it is expected to be better."""
