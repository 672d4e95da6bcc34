"""Choosing where torch computes."""

import torch

from pdecast.errors import PdecastError


def pick_device(choice: str) -> torch.device:
    """Resolve "auto", "cpu" or "cuda"."""
    if choice == "auto":
        choice = "cuda" if torch.cuda.is_available() else "cpu"
    if choice == "cuda" and not torch.cuda.is_available():
        raise PdecastError(f"device is cuda, but torch {torch.__version__} finds no GPU")
    return torch.device(choice)
