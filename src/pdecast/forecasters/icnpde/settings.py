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
    reads_change: bool = False
    """Whether each token sees a frame together with its change since the frame before."""
    correlations: bool = False
    """Whether the mean token is joined by the correlations of changes with differences in space."""


@dataclass(frozen=True, kw_only=True)
class IcnpdeSettings(Settings):
    presets: ClassVar = {
        "paper": {},
        "paper_small": {"hypernetwork": {"blocks": 4, "heads": 3, "width": 192}},
        "paper_large": {"hypernetwork": {"blocks": 12, "heads": 12, "width": 768}},
        # Half of `paper_tiny` AViT's width and as many blocks, as in the paper.
        "paper_tiny": {
            "operator": {"width": 16, "groups": 2},
            "hypernetwork": {
                "width": 48,
                "blocks": 3,
                "heads": 2,
                "head_width": 16,
                "patch_kernels": [2, 2, 2],
            },
            "substeps": 2,
        },
        "small": {
            "operator": {"width": 32, "groups": 4},
            "hypernetwork": {
                "width": 64,
                "blocks": 1,
                "heads": 2,
                "head_width": 64,
                "patch_kernels": [2, 2],
                "patch_norm": False,
                "drop_path": 0,
                "layer_scale": None,
                "reads_change": True,
                "correlations": True,
            },
            "frames": 3,
            "zero_sum": True,
            "context_units": True,
            "pushforward": 5,
            "substeps": 1,
        },
    }
    after_training: ClassVar = ("emit",)

    operator: OperatorSettings = OperatorSettings()
    hypernetwork: HypernetworkSettings | None = HypernetworkSettings()
    """With none, each data set has one learned θ."""
    frames: Annotated[int, Ge(2)] | None = None
    """How many of the context's last frames it reads. By default all."""
    zero_sum: bool = False
    """Whether each stencil sums to zero, as a derivative's does."""
    context_units: bool = False
    """Whether stencils are divided by the context's slope, and rates multiplied by its change."""
    pushforward: Natural = 0
    """The loss also has a step from this many of the model's own frames, so that rollouts last."""
    substeps: Natural = 30
    """Runge-Kutta steps per frame; 0 means u + f(u)."""
    gradients: Gradients = "checkpoint"
    precision: Literal["float32", "mixed"] = "float32"
    """With "mixed", matrices are multiplied in bfloat16, where the hardware has it natively."""
    compile: bool = True
    """Whether the operator is compiled, where there is a compiler and that pays."""
    emit: Literal["each_step", "once"] = "each_step"
    """Whether a rollout slides its context and emits θ anew, or keeps the first θ."""

    @property
    def measures_changes(self) -> bool:
        network = self.hypernetwork
        return self.context_units or bool(
            network and (network.reads_change or network.correlations)
        )

    @property
    def is_as_published(self) -> bool:
        """Whether it differs from the paper's model in nothing but its sizes."""
        ours = self.measures_changes or self.zero_sum or self.frames or self.pushforward
        return bool(self.hypernetwork and self.hypernetwork.is_as_published and not ours)
