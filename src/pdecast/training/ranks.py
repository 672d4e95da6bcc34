"""The processes that train one model together. Without torchrun there is one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import torch
from jaxtyping import Float
from torch import Tensor, distributed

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
        numbers = [float(each) for each in values]
        if self.count == 1:
            return numbers
        sums = torch.tensor(numbers, dtype=torch.float64, device=self.device)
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

    def copy_from_writer(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.count > 1 else ():
            distributed.broadcast(_as_real(tensor.detach()), src=0)

    def summed(self, own: list[Tensor | None], like: Sequence[Tensor]) -> list[Tensor | None]:
        """Each tensor's sum over the ranks that have it, or None if none has."""
        if self.count == 1:
            return own
        holders = self.total([float(each is not None) for each in own])
        sums = [
            (torch.zeros_like(model) if tensor is None else tensor.contiguous()) if held else None
            for tensor, model, held in zip(own, like, holders, strict=True)
        ]
        # One message, since each has a latency that hundreds of small ones would multiply.
        reals = [_as_real(each) for each in sums if each is not None]
        if reals:
            message = torch.cat([each.flatten() for each in reals])
            distributed.all_reduce(message)
            for real, total in zip(reals, message.split([r.numel() for r in reals]), strict=True):
                real.copy_(total.view_as(real))
        return sums

    def share_changes(self, tensors: Sequence[Tensor], before: Sequence[Tensor]) -> None:
        """Give each tensor its mean over the ranks that have changed it."""
        if self.count == 1 or not tensors:
            return
        changed = [not torch.equal(*pair) for pair in zip(tensors, before, strict=True)]
        own = [each.double() if new else None for each, new in zip(tensors, changed, strict=True)]
        sums = self.summed(own, [each.double() for each in tensors])
        for tensor, total, count in zip(tensors, sums, self.total(changed), strict=True):
            if total is not None:
                tensor.copy_(total / count)


def _as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
