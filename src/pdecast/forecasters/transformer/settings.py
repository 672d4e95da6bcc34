"""The sizes of a patch transformer."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge

from pdecast.settings import Count, Natural, Positive, Probability, Settings, Some


@dataclass(frozen=True, kw_only=True)
class TransformerSettings(Settings):
    width: Annotated[int, Ge(4)] = 384
    blocks: Natural = 12
    heads: Count = 6
    patch_kernels: Some[Count] = (4, 2, 2)
    """The strided convolutions that make tokens; a patch's side is their product."""
    drop_path: Probability = 0.1
    layer_scale: Positive | None = None
    """If given, each branch is multiplied by a learned vector that starts at this value."""

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
