"""Downloading a model ahead of its use, since the node that runs it may have no network."""

from pathlib import Path

from pdecast.forecasters.llm.availability import ModelUnavailableError, folder_of, obstacle_to

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
# The first kind that a model has is enough. Subfolders hold copies for other libraries.
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")


def fetch_model(model: str) -> tuple[Path, int]:
    """The folder that holds the model, and the bytes of its weights."""
    if obstacle := obstacle_to(model):
        raise ModelUnavailableError(f"cannot use the model {model}: {obstacle}")
    for weights in WEIGHT_FILES:
        folder = folder_of(model) or _download(model, weights)
        if size := sum(file.stat().st_size for file in folder.glob(weights)):
            return folder, size
    raise ModelUnavailableError(f"cannot use the model {model}: it has no weights")


def _download(model: str, weights: str) -> Path:
    from huggingface_hub import snapshot_download

    patterns = [*SMALL_FILES, weights]
    return Path(snapshot_download(model, allow_patterns=patterns, ignore_patterns="*/*"))
