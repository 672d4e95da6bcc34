"""Random numbers that belong to a sample, so that it gets the same in any micro-batch or rank."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from jaxtyping import Float
from torch import Tensor

_generators: ContextVar[Sequence[torch.Generator]] = ContextVar("generators", default=())


@contextmanager
def sample_seeds(seeds: Iterable[int]) -> Iterator[None]:
    """Give each sample of the batch a generator of its own."""
    token = _generators.set([torch.Generator().manual_seed(seed) for seed in seeds])
    try:
        yield
    finally:
        _generators.reset(token)


def per_sample(draw: Callable[..., Tensor], *shape: int) -> Float[Tensor, "batch ..."]:
    """`draw`, such as `torch.rand`, on the CPU. Outside `sample_seeds` it draws as usual."""
    generators = _generators.get()
    if len(generators) != shape[0]:
        return draw(shape)
    return torch.stack([draw(shape[1:], generator=each) for each in generators])
