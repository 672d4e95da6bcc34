"""What a job was given to run on. None of it is in the job's key, so changing it reruns nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pdecast.pipeline.config import Config
from pdecast.pipeline.validation import validate


@dataclass(frozen=True)
class Machine:
    device: str = "auto"
    ranks: int = 1
    nodes: int = 1
    threads: int = 1
    """On each node."""
    checkpoint_seconds: float = 60 * Config.checkpoint_minutes

    @classmethod
    def of(cls, config: Mapping[str, Any], resources: Mapping[str, Any], threads: int) -> Self:
        settings: Config = validate(Config, dict(config))
        gpus = resources.get("ranks") or resources.get("gpu") or 0
        # Falling back to the CPU would waste the GPUs for days.
        device = "cuda" if gpus and settings.device == "auto" else settings.device
        nodes = resources.get("nodes") or 1
        return cls(device, gpus or 1, nodes, threads, 60 * settings.checkpoint_minutes)
