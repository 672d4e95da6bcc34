"""A trained model on disk: one safetensors file whose header says how to rebuild it."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pdecast.errors import PdecastError
from pdecast.forecasters.layers import PerDataset
from pdecast.forecasters.methods import METHODS, Method
from pdecast.forecasters.resolution import Resolution
from pdecast.forecasters.trainable import Signature, Trainable
from pdecast.imports import look_up
from pdecast.settings import Settings
from pdecast.storage.atomic import atomic

FORMAT_VERSION = 2
WEIGHTS = "weights.safetensors"
OWN_KEYS = ("name", "forecaster", "settings")


def weights_path(run: Path) -> Path:
    """`run` is a run's folder, or a weights file already."""
    return run / WEIGHTS if run.is_dir() else run


def snapshot_path(run: Path, step: int) -> Path:
    return run / "snapshots" / f"{step}.safetensors"


def snapshots(run: Path) -> dict[int, Path]:
    return dict(sorted((int(path.stem), path) for path in run.glob("snapshots/*.safetensors")))


def plain_settings(settings: Any) -> dict[str, Any]:
    """As JSON holds them. A user's settings may include a path."""
    return json.loads(json.dumps(asdict(settings), default=str))


def save_weights(method: Method, model: Trainable, path: Path) -> None:
    config = {
        "format": FORMAT_VERSION,
        "method": method.name,
        "settings": plain_settings(model.settings),
        "datasets": [asdict(signature) for signature in model.signatures],
        "context": model.context,
    }
    if method.name not in METHODS:
        config["own"] = {key: getattr(method, key) for key in OWN_KEYS}
    # Copies, since safetensors refuses tied or transposed weights.
    tensors = {
        name: each.clone(memory_format=torch.contiguous_format)
        for name, each in model.state_dict().items()
    }
    with atomic(path) as draft:
        # Not save_file, whose files only their owner can read.
        draft.write_bytes(save(tensors, metadata={"pdecast": json.dumps(config)}))


def load_model(
    run: Path, device: torch.device | str = "cpu", changes: Mapping[str, Any] | None = None
) -> tuple[Method, Trainable]:
    """The method and its network, from a run's folder or a weights file.

    `changes` are to the settings that act only after training.
    """
    from pydantic import TypeAdapter

    config, tensors = _read(run)
    method = _method(config)
    settings = TypeAdapter(_class(method.settings, Settings, run))
    model: Trainable = _class(method.forecaster, Trainable, run)(
        settings.validate_python(config["settings"] | dict(changes or {})),
        _signatures(config),
        config["context"],
    )
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise PdecastError(f"the weights of {run} no longer fit {method.forecaster}") from error
    return method, model.to(device).eval()


def load_trunk(model: Trainable, run: Path, *, with_fitting_layers: bool = False) -> None:
    """Give `model` the run's weights, except for the layers that belong to a data set.

    What the run lacks, such as layers for another number of space axes, stays as it is. With
    `with_fitting_layers`, a data set also gets those of the run's that has its very signature.
    """
    config, stored = _read(run)
    known = _signatures(config)
    lists = [f"{name}." for name, part in model.named_modules() if isinstance(part, PerDataset)]
    wanted = model.state_dict()
    trunk = {n: stored[n] for n in wanted if n in stored and not n.startswith(tuple(lists))}
    for (ours, signature), prefix in product(enumerate(model.signatures), lists):
        if with_fitting_layers and signature in known:
            old, new = f"{prefix}{known.index(signature)}.", f"{prefix}{ours}."
            trunk |= {new + n.removeprefix(old): t for n, t in stored.items() if n.startswith(old)}
    for name, tensor in trunk.items():
        if tensor.shape != wanted[name].shape:
            raise PdecastError(
                f"cannot start from {run}, where {name} has another shape; "
                "keep the model's sizes, and put layers that depend on the fields in a PerDataset"
            )
    if not trunk:
        raise PdecastError(f"cannot start from {run}: it has no layer for these data sets to share")
    model.load_state_dict(trunk, strict=False)


def _read(run: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    path = weights_path(run)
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
    if config["format"] == 1 and "settings" in config:
        config["settings"] = _without_patch_norm(config["settings"])
    return config, tensors


def _without_patch_norm(settings: Any) -> Any:
    """The transformers of format 1 had no such norms, and a layer scale only if they name one."""
    if not isinstance(settings, dict):
        return settings
    if {"width", "blocks", "heads", "patch_kernels", "drop_path"} <= settings.keys():
        return {"layer_scale": None} | settings | {"patch_norm": False}
    return {key: _without_patch_norm(value) for key, value in settings.items()}


def _signatures(config: dict[str, Any]) -> list[Signature]:
    return [
        Signature(
            each["dataset"],
            tuple(each["fields"]),
            tuple(each["periodic"]),
            Resolution(**each["resolution"]) if each.get("resolution") else None,
        )
        for each in config["datasets"]
    ]


def _method(config: dict[str, Any]) -> Method:
    if own := config.get("own"):
        return Method(**{key: own[key] for key in OWN_KEYS}, trained=True)
    return look_up(METHODS, config["method"], "method")


def _class(reference: str | None, base: type, run: Path) -> Any:
    """A weights file may come from anyone, so it can name nothing but a model and its settings."""
    try:
        found = None if not reference or "__" in reference else resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise PdecastError(f"{run} needs {reference}; put its folder on PYTHONPATH") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise PdecastError(f"{run} names {reference}, which is no {base.__name__}")
    return found
