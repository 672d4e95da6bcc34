"""Choosing where torch computes."""

import os

import torch

from pdecast.errors import PdecastError


def pick_device(choice: str) -> torch.device:
    """Resolve "auto", "cpu" or "cuda". Under torchrun, each rank takes a GPU of its own."""
    if choice == "cpu" or (choice == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    try:
        # A GPU can be listed and still be busy, or too new for this build of torch.
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise PdecastError(
            f"torch {torch.__version__} cannot use the GPU ({reason}); "
            "`device: cpu` in config.yaml does without one"
        ) from error
    torch.cuda.set_device(device)
    return device


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
