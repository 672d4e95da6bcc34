"""What made a result: the commit, the libraries and the host."""

import json
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import pdecast
from pdecast.hardware import processor

LIBRARIES = (
    "pdecast", "numpy", "scipy", "xarray", "zarr", "torch", "torchdiffeq", "pytorch-optimizer",
    "neuraloperator", "diffusers", "transformers", "umap-learn", "dedalus", "clawpack", "snakemake",
)  # fmt: skip


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    machine = {"host": platform.node(), "processor": processor()}
    return {"commit": _commit(), "packages": versions, **machine}


def _commit() -> str | None:
    """That of the checkout, with "-dirty" if it has edits, or the one that pip installed."""
    checkout = Path(pdecast.__file__).parents[2]
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        if (checkout / ".git").exists():
            return subprocess.check_output(describe, cwd=checkout, text=True).strip()
        origin = json.loads(metadata.distribution("pdecast").read_text("direct_url.json") or "{}")
        return origin.get("vcs_info", {}).get("commit_id")
    return None
