"""The gradient of one optimiser step. It is the same for any micro-batches and number of ranks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from pdecast.forecasters.trainable import Batch, Trainable, sample_seeds
from pdecast.memory import MicroBatch
from pdecast.training.batches import BatchShare, parts_of_rank
from pdecast.training.ranks import Ranks


@dataclass
class Gradients:
    """A step has `accumulate` batches of `batch_size` samples, of which this rank takes `parts`."""

    model: Trainable
    ranks: Ranks
    batch_size: int
    accumulate: int
    seed: int

    def __post_init__(self) -> None:
        self.parts = self.parts_of(self.ranks.index, self.ranks.count)
        self._micro_batches: dict[str, MicroBatch] = {}
        self._parameters = [each for each in self.model.parameters() if each.requires_grad]
        self._sums: dict[nn.Parameter, Tensor] = {}

    @property
    def micro_batch(self) -> int | None:
        """The fewest samples that this rank's memory has held it to, if it ever ran out."""
        smallest = min((each.size for each in self._micro_batches.values()), default=math.inf)
        return int(smallest) if smallest < self.batch_size else None

    def parts_of(self, rank: int, ranks: int) -> list[BatchShare]:
        """BatchNorm makes a sample's loss depend on the others, so its batches stay whole."""
        whole = any(isinstance(each, _BatchNorm) for each in self.model.modules())
        return parts_of_rank(rank, ranks, self.batch_size, self.accumulate, whole=whole)

    def compute(
        self, step: int, batches: Iterable[tuple[BatchShare, Batch]]
    ) -> Float[Tensor, " accumulate"]:
        """Leave the gradient of the mean loss in the model. Returns this rank's share of each."""
        losses = torch.zeros(self.accumulate, dtype=torch.float64, device=self.ranks.device)
        before = self.running_statistics()
        for part, batch in batches:
            name = batch.grid.dataset
            micro_batch = self._micro_batches.setdefault(name, MicroBatch(f"training on {name}"))
            work = partial(self._add, step, part, batch)
            losses[part.batch] += sum(micro_batch.map(work, len(part.samples)))
        sums = self.ranks.summed(
            [self._sums.get(each) for each in self._parameters], self._parameters
        )
        for parameter, total in zip(self._parameters, sums, strict=True):
            parameter.grad = total
        self._sums = {}
        self.ranks.share_changes(list(self.model.buffers()), before)
        return losses

    def running_statistics(self) -> list[Tensor]:
        """A copy of what a forward pass can change."""
        return [each.clone() for each in self.model.buffers()]

    def restore(self, statistics: Sequence[Tensor]) -> None:
        for buffer, before in zip(self.model.buffers(), statistics, strict=True):
            buffer.copy_(before)

    def _add(self, step: int, part: BatchShare, batch: Batch, some: slice) -> Float[Tensor, ""]:
        """The gradient joins the sums only once it is whole, since memory may run out halfway."""
        rng = np.random.default_rng([self.seed, step, part.batch])
        seeds = rng.integers(2**62, size=self.batch_size)[part.samples[some]].tolist()
        share, before = len(seeds) / self.batch_size, self.running_statistics()
        torch.manual_seed(seeds[0] + 1)
        self.model.zero_grad()
        try:
            with sample_seeds(seeds):
                loss = share * self.model.loss(batch[some])
            (loss / self.accumulate).backward()
        except Exception:
            self.restore(before)
            raise
        for parameter in self._parameters:
            if parameter.grad is None:
                continue
            if parameter in self._sums:
                self._sums[parameter] += parameter.grad
            else:
                self._sums[parameter] = parameter.grad
        return loss.detach()
