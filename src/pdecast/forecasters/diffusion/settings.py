"""The diffusion model's sizes. The defaults are the IC-NPDE paper's."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge, Gt, MultipleOf

from pdecast.settings import Count, Predicts, Settings


@dataclass(frozen=True, kw_only=True)
class DiffusionSettings(Settings):
    presets: ClassVar = {
        "paper": {},
        "small": {"width": 32, "levels": 2, "noise_steps": 20, "predicts": "change"},
    }

    width: Annotated[int, Ge(4), MultipleOf(4)] = 128
    levels: Count = 3
    """Grids that the denoiser works on, each half as fine as the one before."""
    noise_steps: Annotated[int, Gt(10)] = 100
    frames: Count = 2
    """How many of the context's last frames it is conditioned on."""
    predicts: Predicts = "state"
