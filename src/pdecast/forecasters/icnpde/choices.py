"""Which backend a preflight has found fastest for the operator, on a device such as this one.

Jobs find that through their environment. It is in no setting, and so in no key or checkpoint.
"""

import functools
import json
import logging
import math
import os
from pathlib import Path
from typing import Literal, TypedDict

import torch

from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.trainable import State

logger = logging.getLogger(__name__)

# The path of a preflight's manifest.
PREFLIGHT = "PDECAST_PREFLIGHT"

type Backend = Literal["eager", "kernel", "compiled", "cuda_graphs"]


class Choice(TypedDict):
    setup: str
    cells: int
    chosen: Backend
    seconds: dict[Backend, float]
    """Of those that agree with the reference: per sample and substep, forward and backward."""
    refused: dict[Backend, str]
    """Why each of the others is not used."""


def setup_of(operator: Operator, settings: IcnpdeSettings, device: torch.device) -> str:
    """What must be the same for a choice to hold."""
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    return (
        f"{name}, torch {torch.__version__}, {len(operator.periodic)}D, {settings.precision}, "
        f"{settings.gradients}, width {operator.settings.width}, blocks {operator.settings.blocks}"
    )


def chosen_backend(operator: Operator, settings: IcnpdeSettings, state: State) -> Backend | None:
    """That of the nearest number of cells, and the latest of those, if this set-up was tried."""
    setup, cells = setup_of(operator, settings, state.device), math.prod(state.shape[2:])
    fitting = [each for each in reversed(known_choices()) if each["setup"] == setup]
    if not fitting:
        return None
    backend = min(fitting, key=lambda each: abs(math.log(each["cells"] / cells)))["chosen"]
    _log_once(backend, setup)
    return backend


@functools.cache
def known_choices() -> list[Choice]:
    """Read once, so that a process keeps its backend. A preflight adds those that it makes."""
    manifest = Path(os.environ.get(PREFLIGHT, ""))
    cases = json.loads(manifest.read_bytes())["cases"] if manifest.is_file() else {}
    return [case["backends"] for case in cases.values() if case.get("backends")]


@functools.cache
def _log_once(backend: Backend, setup: str) -> None:
    logger.info("the operator's backend is %s, as the preflight chose for %s", backend, setup)
