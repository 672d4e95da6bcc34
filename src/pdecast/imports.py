"""Importing late, so that `--help` and the Snakefile wait for neither torch nor a solver.

Registries name their entries as "module:Class". Optional libraries are imported on use.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from pdecast.errors import PdecastError

EXTRAS = {
    "cfgrib": "grib",
    "diffusers": "baselines",
    "eccodes": "grib",
    "imagecodecs": "tiff",
    "iris_sample_data": "records",
    "neuralop": "baselines",
    "pde": "compare",
    "pysindy": "compare",
    "sklearn": "embedding",
    "transformers": "llm",
    "umap": "embedding",
    "vega_datasets": "records",
    "vtkmodules": "vtk",
}


def look_up[Entry](registry: Mapping[str, Entry], name: str, kind: str) -> Entry:
    if name not in registry:
        raise PdecastError(f"unknown {kind} {name!r}; choose from {', '.join(registry)}")
    return registry[name]


def module_of(reference: str) -> str:
    return reference.partition(":")[0]


def not_installed(package: str) -> str:
    if package == "apebench":
        return "apebench is not installed; start the study with PDECAST_ENV=apebench ./run study"
    if package in EXTRAS:
        return f"{package} is not installed; get it with: pip install 'pdecast[{EXTRAS[package]}]'"
    # The solvers need compilers and MPI, which pip does not bring.
    return f"{package} is not installed; start the study with ./run, which sets it up"


def optional(module: str) -> ModuleType:
    package = module.partition(".")[0]
    if not find_spec(package):
        raise PdecastError(not_installed(package))
    return import_module(module)
