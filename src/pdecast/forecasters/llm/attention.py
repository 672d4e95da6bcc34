"""Attention for CPUs: in float32, and with one copy of a prompt's keys for all its repeats.

Their bfloat16 kernel is several times slower than the float32 one.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

FLOAT32_ATTENTION = "pdecast_float32"

type Attention = Callable[..., tuple[Tensor, None]]
type Heads = Float[Tensor, "row head token channel"]
type Mask = Float[Tensor, "row 1 new key"]

_attention: ContextVar[Attention] = ContextVar("attention", default=sdpa_attention_forward)


def tune_for_cpu(network: Any) -> None:
    # Else a masked pass first copies the whole cache, once for each head that shares it.
    os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
    if network.is_backend_compatible() and network.config._attn_implementation == "sdpa":
        AttentionInterface.register(FLOAT32_ATTENTION, _attend)
        AttentionMaskInterface.register(FLOAT32_ATTENTION, sdpa_mask)
        network.set_attn_implementation(FLOAT32_ATTENTION)


class SharedPrompt:
    """A prompt's keys and values, which `rows` of the batch all attend to.

    They are taken from each call of attention in a pass, and not from the cache, since some
    models change them on the way or use one layer's in another.
    """

    def __init__(self, rows: slice, length: int) -> None:
        self.rows, self.length = rows, length
        self.calls: list[tuple[Heads, Heads]] = []
        self._plain: list[bool] = []

    @property
    def is_usable(self) -> bool:
        """Not if the model adds a bias of its own, or if `_partial` cannot take its heads."""
        return bool(self._plain) and all(self._plain)

    def recording(self) -> AbstractContextManager[None]:
        """For the pass that reads the prompt."""

        def record(
            module: Any, query: Heads, key: Heads, value: Heads, mask: Any, **options: Any
        ) -> tuple[Tensor, None]:
            self._plain.append(
                (mask is None or mask.dtype == torch.bool)
                and options.get("position_bias") is None
                and key.shape == value.shape
                and query.stride(-1) == key.stride(-1) == value.stride(-1) == 1
            )
            self.calls.append((key.contiguous(), value.contiguous()))
            return sdpa_attention_forward(module, query, key, value, mask, **options)

        return _using(record)


def attending_to(prompts: list[SharedPrompt]) -> AbstractContextManager[None]:
    """For one pass whose cache holds only what follows the prompts. Its masks span both."""
    calls = zip(*(prompt.calls for prompt in prompts), strict=True)

    @cache
    def split(mask: Mask, group: int, own: int) -> list[Mask | None]:
        """The rows' own mask, then each prompt's. One that hides nothing would only cost time."""
        mask = mask.repeat(1, 1, group, 1)
        parts = [mask[..., -own:].contiguous()] + [
            _side_by_side(mask[prompt.rows, ..., : prompt.length]) for prompt in prompts
        ]
        return [part if part.any() else None for part in parts]

    def attend(
        module: Any, query: Heads, key: Heads, value: Heads, mask: Mask, **options: Any
    ) -> tuple[Tensor, None]:
        scale, group = options.get("scaling"), query.shape[1] // key.shape[1]
        own_mask, *masks = split(mask, group, key.shape[2])
        # Queries that read the same keys go together, so that those are read once.
        query = rearrange(query, "row (head group) new c -> row head (group new) c", group=group)
        attended, own_weight = _partial(query, key, value, own_mask, scale)
        for prompt, (keys, values), its_mask in zip(prompts, next(calls), masks, strict=True):
            rows = prompt.rows
            shared, weight = (
                rearrange(each, "1 head (row q) c -> row head q c", q=query.shape[2])
                for each in _partial(_side_by_side(query[rows]), keys, values, its_mask, scale)
            )
            attended[rows].lerp_(shared, (weight - own_weight[rows]).sigmoid())
        attended = rearrange(attended, "row head (g new) c -> row new (head g) c", g=group)
        return attended.contiguous(), None

    return _using(attend)


def _side_by_side(rows: Heads) -> Heads:
    return rearrange(rows, "row head token c -> 1 head (row token) c")


def _partial(
    query: Heads, key: Heads, value: Heads, mask: Mask | None, scale: float | None
) -> tuple[Heads, Float[Tensor, "row head token 1"]]:
    """Attention to some of the keys, and the logarithm of the sum of their weights."""
    attended, weight = torch._scaled_dot_product_flash_attention_for_cpu(
        query, key, value, attn_mask=mask, scale=scale
    )
    return attended, weight[..., None]


@contextmanager
def _using(attention: Attention) -> Iterator[None]:
    before = _attention.set(attention)
    try:
        yield
    finally:
        _attention.reset(before)


def _attend(
    module: Any, query: Heads, key: Heads, value: Heads, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None and attention_mask.is_floating_point():
        attention_mask = attention_mask.float()
    attended, _ = _attention.get()(
        module, query.float(), key.float(), value.float(), attention_mask, **options
    )
    return attended.to(query.dtype), None
