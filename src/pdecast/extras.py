"""The libraries that pdecast installs without, and how to get each."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from pdecast.errors import PdecastError

EXTRAS = {
    "diffusers": "baselines",
    "neuralop": "baselines",
    "pysindy": "compare",
    "sklearn": "embedding",
    "transformers": "llm",
    "umap": "embedding",
}


def not_installed(package: str) -> str:
    if package in EXTRAS:
        return f"{package} is not installed; get it with: pip install 'pdecast[{EXTRAS[package]}]'"
    # The solvers need compilers and MPI, which pip does not bring.
    return f"{package} is not installed; start the study with ./run, which sets it up"


def optional(module: str) -> ModuleType:
    package = module.partition(".")[0]
    if not find_spec(package):
        raise PdecastError(not_installed(package))
    return import_module(module)
