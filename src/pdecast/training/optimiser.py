"""The optimisers and their learning-rate schedule."""

import math
from typing import Any

from torch import nn
from torch.optim import AdamW, Optimizer

from pdecast.training.settings import TrainingSettings


def make_optimiser(model: nn.Module, settings: TrainingSettings) -> Optimizer:
    decayed: list[nn.Parameter] = []
    exempt: list[nn.Parameter] = []
    for name, parameter in model.named_parameters():
        is_matrix = parameter.ndim > 1 and not name.endswith("bias")
        (decayed if is_matrix else exempt).append(parameter)
    groups: list[dict[str, Any]] = [{"params": decayed}, {"params": exempt, "weight_decay": 0.0}]
    if settings.optimizer == "adamw":
        return AdamW(groups, lr=settings.learning_rate, weight_decay=settings.weight_decay)
    # This import takes seconds, and forecasting from a checkpoint does not need it.
    from pytorch_optimizer import Adan

    return Adan(
        groups,
        lr=settings.learning_rate,
        betas=(0.98, 0.92, 0.99),
        weight_decay=settings.weight_decay,
        weight_decouple=True,
    )


def learning_rate(step: int, steps: int, settings: TrainingSettings) -> float:
    """A linear warm-up, then half a cosine. `step` counts optimiser steps, from zero."""
    warmup = int(settings.warmup * steps)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    progress = (step - warmup) / (steps - warmup)
    return settings.learning_rate * (1 + math.cos(math.pi * progress)) / 2
