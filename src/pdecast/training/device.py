"""Choosing where torch computes."""

import os

import torch

from pdecast.errors import PdecastError
from pdecast.training.cuda import architecture_problem, driver_problem


def pick_device(choice: str) -> torch.device:
    """Resolve "auto", "cpu" or "cuda". Under torchrun, each rank takes a GPU of its own."""
    if choice == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        # Under "auto" too: whoever installed CUDA beside a GPU does not expect the CPU.
        if problem := driver_problem():
            raise _unusable(f": {problem}")
        if choice == "auto":
            return torch.device("cpu")
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    try:
        # A GPU can be listed and still be busy, or too new for this build of torch.
        torch.ones(1, device=device).add(1).item()
    except (AssertionError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        problem = architecture_problem(device) or driver_problem()
        raise _unusable(f": {problem}" if problem else f" ({reason})") from error
    torch.cuda.set_device(device)
    return device


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def _unusable(why: str) -> PdecastError:
    return PdecastError(
        f"torch {torch.__version__} cannot use the GPU{why}; "
        "`device: cpu` in config.yaml, or --device cpu, does without one"
    )
