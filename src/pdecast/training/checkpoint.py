"""Everything that an unfinished run needs to carry on exactly where it stopped."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from pdecast.storage.atomic import atomic

CHECKPOINT = "checkpoint.pt"


@dataclass
class Progress:
    """No random state is needed: each step seeds itself from its number."""

    step: int = 0
    seconds: float = 0.0
    best_loss: float = math.inf
    best_step: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)


def save_checkpoint(run: Path, model: nn.Module, optimiser: Optimizer, progress: Progress) -> None:
    state = {
        "model": model.state_dict(),
        "optimiser": optimiser.state_dict(),
        "progress": asdict(progress),
    }
    with atomic(run / CHECKPOINT) as draft:
        torch.save(state, draft)


def resume(run: Path, model: nn.Module, optimiser: Optimizer) -> Progress:
    """Load the run's checkpoint, if it has one, into the model and the optimiser."""
    if not (run / CHECKPOINT).exists():
        return Progress()
    state = torch.load(run / CHECKPOINT, map_location="cpu", weights_only=True)
    model.load_state_dict(state["model"])
    optimiser.load_state_dict(state["optimiser"])
    return Progress(**state["progress"])
