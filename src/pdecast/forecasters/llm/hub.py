"""Fetching a language model, or saying why it cannot be had. It imports no torch."""

from importlib.util import find_spec
from pathlib import Path

from pdecast.errors import PdecastError
from pdecast.imports import not_installed

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
# The first kind that a model has is enough. Subfolders hold copies for other libraries.
WEIGHT_FILES = ("*.safetensors", "pytorch_model*.bin")


class ModelUnavailableError(PdecastError):
    """A model is missing, gated, out of reach or of a kind that cannot be used."""


class PromptTooLongError(PdecastError):
    """The prompt and its continuation do not fit in the model's context."""


def folder_of(model: str) -> Path | None:
    folder = Path(model).expanduser()
    return folder if folder.is_dir() else None


def obstacle_to(model: str) -> str | None:
    """Why not even the model's configuration can be fetched, or None if it can."""
    if not find_spec("transformers"):
        return not_installed("transformers")
    if folder := folder_of(model):
        return None if (folder / "config.json").is_file() else "the folder has no config.json"
    from huggingface_hub import errors, hf_hub_download

    try:
        hf_hub_download(model, "config.json")
    except errors.GatedRepoError:
        return "it is gated; accept its licence on the Hugging Face Hub and run `hf auth login`"
    except errors.HFValidationError:
        return "there is no such folder"
    except (OSError, errors.EntryNotFoundError):
        return "it is no folder, and the Hugging Face Hub does not serve it or is out of reach"
    return None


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
