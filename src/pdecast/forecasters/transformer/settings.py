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
    patch_norm: bool = True
    """Whether those convolutions, and AViT's decoder, have an RMS norm in place of a bias."""
    drop_path: Probability = 0.1
    """That of the last block. It rises from zero in the first."""
    layer_scale: Positive | None = 1e-6
    """If given, each branch is multiplied by a learned vector that starts at this value."""

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")

    @property
    def is_as_published(self) -> bool:
        """Whether it differs from the paper's model in nothing but its sizes."""
        return self.patch_norm and self.layer_scale is not None
