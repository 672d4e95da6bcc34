"""What a job was given to run on. None of it is in the job's key, so changing it reruns nothing."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pdecast.pipeline.config import Config
from pdecast.pipeline.validation import validate

SECONDS_TO_STOP = 180


@dataclass(frozen=True)
class Machine:
    device: str = "auto"
    ranks: int = 1
    nodes: int = 1
    threads: int = 1
    """On each node."""
    checkpoint_seconds: float = 60 * Config.checkpoint_minutes
    deadline: float | None = None
    """When training should stop, by the wall clock, to stay within the job's time limit."""

    @classmethod
    def of(cls, config: Mapping[str, Any], resources: Mapping[str, Any], threads: int) -> Self:
        settings: Config = validate(Config, dict(config))
        gpus = resources.get("ranks") or resources.get("gpu") or 0
        # Falling back to the CPU would waste the GPUs for days.
        device = "cuda" if gpus and settings.device == "auto" else settings.device
        nodes = resources.get("nodes") or 1
        deadline = None
        if resources.get("mpi") is not None:  # Only cluster jobs have it.
            limit = 60 * resources["runtime"]
            deadline = time.time() + limit - min(SECONDS_TO_STOP, limit / 3)
        return cls(device, gpus or 1, nodes, threads, 60 * settings.checkpoint_minutes, deadline)
