"""A trained model on disk: one safetensors file whose header says how to rebuild it."""

import json
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.registry import look_up
from pdecast.storage.atomic import atomic

FORMAT_VERSION = 1
WEIGHTS = "weights.safetensors"


def save_weights(method: str, model: Trainable, run: Path) -> None:
    config = {
        "format": FORMAT_VERSION,
        "method": method,
        "settings": asdict(model.settings),
        "datasets": [asdict(signature) for signature in model.signatures],
        "context": model.context,
    }
    with atomic(run / WEIGHTS) as draft:
        # Not save_file, whose files only their owner can read.
        draft.write_bytes(save(model.state_dict(), metadata={"pdecast": json.dumps(config)}))


def load_forecaster(run: Path, device: torch.device | str = "cpu") -> tuple[str, Trainable]:
    """The method's name and the model, from a run's folder or its weights file."""
    from pydantic import TypeAdapter

    path = run / WEIGHTS if run.is_dir() else run
    try:
        with safe_open(path, framework="pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise PdecastError(f"cannot read weights from {path}: {error}") from error
    if "pdecast" not in header:
        raise PdecastError(f"{path} was not written by pdecast")
    config = json.loads(header["pdecast"])
    if config["format"] > FORMAT_VERSION:
        raise PdecastError(f"{path} has format {config['format']}; upgrade pdecast to read it")

    method = look_up(METHODS, config["method"], "method")
    assert method.settings is not None
    model: Trainable = resolve_name(method.forecaster)(
        TypeAdapter(resolve_name(method.settings)).validate_python(config["settings"]),
        TypeAdapter(list[Signature]).validate_python(config["datasets"]),
        config["context"],
    )
    model.load_state_dict(tensors)
    return config["method"], model.to(device).eval()
