"""Which benchmarks run, and at what sizes. The defaults are the paper's sizes."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, get_args

from annotated_types import Ge, MinLen

from pdecast.settings import Count, Settings

Benchmark = Literal[
    "forecast_lawless",
    "forecast_flows",
    "commands",
    "solve_euler",
    "solve_shear",
    "solve_reaction",
    "find_equation",
    "train_step",
    "train_step_avx2",
    "train_model",
    "rollout",
    "growth",
    "llm_rollout",
    "loader",
]
OF_TRAINING = ("train_step", "train_model", "rollout", "growth", "loader")


@dataclass(frozen=True, kw_only=True)
class SpeedSettings(Settings):
    presets: ClassVar = {
        "paper": {},
        "laptop": {
            "benchmarks": OF_TRAINING,
            "side": 32,
            "hypernetwork_width": 64,
            "hypernetwork_blocks": 2,
            "growth_substeps": (2, 20),
        },
        "smoke": {
            "benchmarks": OF_TRAINING,
            "rounds": 1,
            "side": 8,
            "width": 8,
            "groups": 2,
            "batch": 2,
            "substeps": 2,
            "hypernetwork_width": 8,
            "hypernetwork_blocks": 1,
            "rollout_steps": 2,
            "growth_substeps": (4,),
            "loader_batches": 2,
            "compile": False,
        },
    }

    benchmarks: tuple[Benchmark, ...] = get_args(Benchmark)
    rounds: Count = 3
    """The variants take turns this often, and the median time is reported."""
    compile: bool = True
    """If not, ours is torch's operations alone, as on a machine with no compiler."""

    release: Annotated[str, MinLen(1)] = "1eeb371"
    """The commit whose command is the baseline. This one is release 0.1.0."""

    side: Annotated[int, Ge(2)] = 128
    fields: Count = 4
    width: Annotated[int, Ge(2)] = 64
    groups: Count = 8
    hypernetwork_width: Annotated[int, Ge(4)] = 384
    hypernetwork_blocks: Count = 12
    batch: Count | None = None
    """By default 1 on a CPU and 8 on a GPU."""
    substeps: Annotated[int, Ge(2)] | None = None
    """By default 6 on a CPU and 30 on a GPU."""
    rollout_steps: Count = 32
    growth_substeps: tuple[Annotated[int, Ge(2)], ...] = (2, 30)
    loader_batches: Count = 8

    llm_model: Annotated[str, MinLen(1)] = "HuggingFaceTB/SmolLM2-135M"
    llm_points: Count = 14
    llm_frames: Count = 10
    llm_repeats: Count = 20
    llm_timed_repeats: Count = 1
    """How many of the baseline's repeats are run. Its time is scaled up to all of them."""

    def __post_init__(self) -> None:
        if self.width % self.groups:
            raise ValueError(f"width {self.width} is not a multiple of groups {self.groups}")
