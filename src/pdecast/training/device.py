"""Choosing where torch computes, or saying why it cannot use this machine's GPU."""

import os
import re
import shutil
import subprocess

import torch

from pdecast.errors import PdecastError

# By major version of CUDA.
OLDEST_DRIVER = {12: 525, 13: 580}
OLDEST_CAPABILITY_OF_CUDA_12 = 70
USE_CUDA_12 = "put PDECAST_ENV=cuda12 before ./run (with pip, install torch==2.10.*)"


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


def driver_problem() -> str | None:
    """None unless torch has CUDA, there is a GPU, and its driver is too old."""
    if not torch.version.cuda or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    needed = OLDEST_DRIVER.get(_major(torch.version.cuda), max(OLDEST_DRIVER.values()))
    found = _listed_driver() if shutil.which("nvidia-smi") else _refused_driver()
    if not found or found[1] >= needed:
        return None
    cure = f"{USE_CUDA_12}, or update" if found[1] >= OLDEST_DRIVER[12] else "update"
    return (
        f"its NVIDIA driver {found[0]} is too old for CUDA {torch.version.cuda}, which needs "
        f"driver {needed} or later; {cure} the driver"
    )


def architecture_problem(device: torch.device) -> str | None:
    """None unless torch has no kernels for the GPU."""
    try:
        built, (major, minor) = torch.cuda.get_arch_list(), torch.cuda.get_device_capability(device)
    except (AssertionError, RuntimeError):  # It cannot even be asked, so the cause is another.
        return None
    ours = 10 * major + minor
    kernels = [(kind, int(n)) for kind, n in re.findall(r"(sm|compute)_(\d+)", " ".join(built))]
    # Machine code runs on later GPUs of its generation, and PTX on all later ones.
    if not kernels or any(
        n <= ours and (kind == "compute" or n // 10 == major) for kind, n in kernels
    ):
        return None
    if ours > max(n for _, n in kernels):
        cure = "use a newer torch, such as that of PDECAST_ENV=gpu"
    elif ours >= OLDEST_CAPABILITY_OF_CUDA_12 and _major(str(torch.version.cuda)) > 12:
        cure = USE_CUDA_12
    else:
        cure = "use a newer GPU"
    return (
        f"the {torch.cuda.get_device_name(device)} is sm_{ours}, and this build for CUDA "
        f"{torch.version.cuda} has kernels for {', '.join(built)}; {cure}"
    )


def _listed_driver() -> tuple[str, int] | None:
    """Its name and its major version, if there is a GPU."""
    command = "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.match(r"\d+(\.\d+)+", listing)
    return (found[0], _major(found[0])) if found else None


def _refused_driver() -> tuple[str, int] | None:
    """A container may lack nvidia-smi. Torch's error then says which CUDA the driver is for."""
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if found := re.search(r"too old \(found version (\d+)", str(error)):
            major, minor = divmod(int(found[1]), 1000)
            return f"for CUDA {major}.{minor // 10}", OLDEST_DRIVER.get(major, 0)
    return None


def _major(version: str) -> int:
    return int(version.partition(".")[0])
