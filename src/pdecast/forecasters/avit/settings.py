"""AViT's sizes. The defaults are the IC-NPDE paper's."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge

from pdecast.forecasters.transformer.settings import TransformerSettings
from pdecast.settings import Count, Positive, Predicts


@dataclass(frozen=True, kw_only=True)
class AvitSettings(TransformerSettings):
    presets: ClassVar = {
        "paper": {},
        "small": {
            "width": 64,
            "blocks": 2,
            "heads": 2,
            "patch_kernels": [2, 2],
            "drop_path": 0,
            "layer_scale": None,
            "predicts": "change",
        },
    }

    width: Annotated[int, Ge(4)] = 768
    heads: Count = 12
    layer_scale: Positive | None = 1e-6
    predicts: Predicts = "state"
