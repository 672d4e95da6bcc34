"""Whether bfloat16 is worth using, which the hardware decides."""

import torch


def has_native_bfloat16(device: torch.device) -> bool:
    """Where it is emulated, its matrix products are tens of times slower than float32's."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
