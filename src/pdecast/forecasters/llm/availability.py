"""Why a model cannot serve. This is asked without importing torch or transformers."""

from importlib.util import find_spec
from pathlib import Path

from pdecast.errors import PdecastError
from pdecast.extras import not_installed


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
