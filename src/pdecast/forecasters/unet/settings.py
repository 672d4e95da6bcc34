"""The U-Net's sizes. The defaults are the IC-NPDE paper's."""

from dataclasses import dataclass
from typing import ClassVar

from pdecast.settings import Count, Predicts, Settings


@dataclass(frozen=True, kw_only=True)
class UnetSettings(Settings):
    presets: ClassVar = {"paper": {}, "small": {"width": 16, "levels": 3, "predicts": "change"}}

    width: Count = 48
    """Channels on the full grid. Each level halves the grid and doubles them."""
    levels: Count = 4
    frames: Count = 4
    """How many of the context's last frames it reads."""
    predicts: Predicts = "state"
