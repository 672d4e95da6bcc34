"""The processes that train one model together. Without torchrun there is one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pdecast.forecasters.trainable import Batch, Trainable

# The others wait this long for the first rank, which may be writing to a slow disk.
PATIENCE = timedelta(hours=1)


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    index: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: torch.device) -> Self:
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return cls(device)
        if not distributed.is_initialized():
            backend = "nccl" if device.type == "cuda" else "gloo"
            distributed.init_process_group(backend, timeout=PATIENCE)
        return cls(device, distributed.get_rank(), distributed.get_world_size())

    @property
    def writes(self) -> bool:
        return self.index == 0

    def total(self, values: Sequence[float | Float[Tensor, ""]]) -> list[float]:
        """Each value's sum over the ranks. No rank goes on until all have given theirs."""
        sums = torch.stack([torch.as_tensor(v, device=self.device).double() for v in values])
        if self.count > 1:
            distributed.all_reduce(sums)
        return sums.tolist()

    def meet(self) -> None:
        self.total([0.0])

    @contextmanager
    def writer_first(self) -> Iterator[None]:
        if not self.writes:
            self.meet()
        yield
        if self.writes:
            self.meet()


class SharedLoss:
    """A model's loss, whose gradients are averaged over the ranks."""

    def __init__(self, model: Trainable, ranks: Ranks) -> None:
        self.module: nn.Module = _Loss(model)
        if ranks.count > 1:
            if ranks.device.type == "cuda":
                nn.SyncBatchNorm.convert_sync_batchnorm(model)
            # A step leaves the layers of the other data sets unused.
            self.module = DistributedDataParallel(self.module, find_unused_parameters=True)

    def backward(self, batch: Batch, weight: float, *, last: bool) -> Float[Tensor, ""]:
        """Add the gradient of the weighted loss. The ranks exchange theirs after the last batch."""
        alone: AbstractContextManager[None] = nullcontext()
        if isinstance(self.module, DistributedDataParallel) and not last:
            alone = self.module.no_sync()
        with alone:
            loss = self.module(batch)
            (weight * loss).backward()
        return loss.detach()


class _Loss(nn.Module):
    """DistributedDataParallel watches `forward`, and no other method."""

    def __init__(self, model: Trainable) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch) -> Float[Tensor, ""]:
        return self.model.loss(batch)
