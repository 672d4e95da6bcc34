"""How a model is trained. The defaults are the paper's for joint training."""

from dataclasses import dataclass
from typing import Literal

from pdecast.settings import Count, NonNegative, Positive, Probability, Settings


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    steps: Count = 120_000
    """Optimiser steps. Each sees `accumulate` batches, and each batch is from one data set."""
    minutes: Positive | None = None
    """If the steps would take longer, there are only as many as fit, and ten validations."""
    batch_size: Count = 8
    accumulate: Count = 5
    optimizer: Literal["adan", "adamw"] = "adan"
    learning_rate: Positive = 5e-4
    warmup: Probability = 0.02
    """The share of the steps over which the learning rate rises, before the cosine."""
    weight_decay: NonNegative = 1e-3
    clip_norm: Positive = 1.0
    validate_every: Count = 400
    """Steps between validations. The weights of the best one are kept."""
    validation_windows: Count = 256
    """Per data set."""
    snapshots: tuple[Probability, ...] = ()
    """Shares of the steps after which the weights are also kept, to show how they developed."""

    @property
    def samples_per_step(self) -> int:
        return self.batch_size * self.accumulate
