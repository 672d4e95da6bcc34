"""Registries name their entries as "module:Class", so that listing them imports nothing."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from pdecast.errors import PdecastError


def look_up[Entry](registry: Mapping[str, Entry], name: str, kind: str) -> Entry:
    if name not in registry:
        raise PdecastError(f"unknown {kind} {name!r}; choose from {', '.join(registry)}")
    return registry[name]


def module_of(reference: str) -> str:
    return reference.partition(":")[0]


def not_installed(package: str, extra: str) -> str:
    return f"{package} is not installed; get it with: pip install 'pdecast[{extra}]'"


def optional(module: str, extra: str) -> ModuleType:
    """Import a heavy library that only one of pdecast's extras installs."""
    package = module.partition(".")[0]
    if not find_spec(package):
        raise PdecastError(not_installed(package, extra))
    return import_module(module)
