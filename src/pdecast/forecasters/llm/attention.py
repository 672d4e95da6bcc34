"""Attention for CPUs, whose bfloat16 kernel is several times slower than the float32 one."""

import os
from typing import Any

from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

FLOAT32_ATTENTION = "pdecast_float32"


def tune_for_cpu(network: Any) -> None:
    # Else a masked pass first copies the whole cache, once for each head that shares it.
    os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
    if network.is_backend_compatible() and network.config._attn_implementation == "sdpa":
        AttentionInterface.register(FLOAT32_ATTENTION, _attend)
        AttentionMaskInterface.register(FLOAT32_ATTENTION, sdpa_mask)
        network.set_attn_implementation(FLOAT32_ATTENTION)


def _attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    if mask is not None and mask.is_floating_point():
        mask = mask.float()
    attended, _ = sdpa_attention_forward(
        module, query.float(), key.float(), value.float(), mask, **options
    )
    return attended.to(query.dtype), None
