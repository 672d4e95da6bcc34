"""AViT's sizes. The defaults are the IC-NPDE paper's."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge

from pdecast.forecasters.transformer.settings import TransformerSettings
from pdecast.settings import Count, Predicts


@dataclass(frozen=True, kw_only=True)
class AvitSettings(TransformerSettings):
    presets: ClassVar = {
        "paper": {},
        "paper_tiny": {"width": 96, "blocks": 3, "heads": 4, "patch_kernels": [2, 2, 2]},
        "small": {
            "width": 64,
            "blocks": 2,
            "heads": 2,
            "patch_kernels": [2, 2],
            "patch_norm": False,
            "drop_path": 0,
            "layer_scale": None,
            "predicts": "change",
        },
    }

    width: Annotated[int, Ge(4)] = 768
    heads: Count = 12
    predicts: Predicts = "state"

    @property
    def is_as_published(self) -> bool:
        return super().is_as_published and self.predicts == "state"
