"""The FNO's sizes. The defaults are the IC-NPDE paper's."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge

from pdecast.settings import Count, Predicts, Settings


@dataclass(frozen=True, kw_only=True)
class FnoSettings(Settings):
    presets: ClassVar = {"paper": {}, "small": {"width": 32, "modes": 12, "predicts": "change"}}

    width: Annotated[int, Ge(2)] = 128
    blocks: Count = 4
    modes: Annotated[int, Ge(2)] = 16
    """Along each axis, counting both signs of the wavenumber."""
    frames: Count = 4
    """How many of the context's last frames it reads."""
    predicts: Predicts = "state"
