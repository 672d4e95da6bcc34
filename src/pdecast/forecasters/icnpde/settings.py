"""IC-NPDE's sizes. The defaults are the paper's."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Predicate

from pdecast.forecasters.transformer.settings import TransformerSettings
from pdecast.settings import Count, Natural, Positive, Settings


def is_odd(number: int) -> bool:
    return number % 2 == 1


StencilSize = Annotated[int, Ge(1), Predicate(is_odd)]
Gradients = Literal["checkpoint", "adjoint"]


@dataclass(frozen=True, kw_only=True)
class OperatorSettings(Settings):
    width: Annotated[int, Ge(2)] = 64
    blocks: Natural = 2
    groups: Count = 8
    stencil: StencilSize = 5
    stencil_by_dataset: dict[str, StencilSize] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.width % self.groups:
            raise ValueError(f"width {self.width} is not a multiple of groups {self.groups}")


@dataclass(frozen=True, kw_only=True)
class HypernetworkSettings(TransformerSettings):
    head_width: Count = 384
    weight_bound: Positive = 2.0
    """How far an emitted weight may go, in multiples of its usual initial range."""


@dataclass(frozen=True, kw_only=True)
class IcnpdeSettings(Settings):
    presets: ClassVar = {
        "paper": {},
        "paper_small": {"hypernetwork": {"blocks": 4, "heads": 3, "width": 192}},
        "paper_large": {"hypernetwork": {"blocks": 12, "heads": 12, "width": 768}},
        "small": {
            "operator": {"width": 32, "groups": 4},
            "hypernetwork": {
                "width": 64,
                "blocks": 2,
                "heads": 2,
                "head_width": 64,
                "drop_path": 0,
            },
            "substeps": 1,
        },
    }
    after_training: ClassVar = ("emit",)

    operator: OperatorSettings = OperatorSettings()
    hypernetwork: HypernetworkSettings = HypernetworkSettings()
    substeps: Natural = 30
    """Runge-Kutta steps per frame; 0 means u + f(u)."""
    gradients: Gradients = "checkpoint"
    precision: Literal["float32", "mixed"] = "float32"
    """With "mixed", matrices are multiplied in bfloat16, where the hardware has it natively."""
    compile: bool = True
    """Whether the operator is compiled, where there is a compiler and that pays."""
    emit: Literal["each_step", "once"] = "each_step"
    """Whether a rollout slides its context and emits θ anew, or keeps the first θ."""
