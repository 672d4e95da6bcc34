"""Registries name their entries as "module:Class", so that listing them imports nothing."""

from collections.abc import Mapping

from pdecast.errors import PdecastError


def look_up[Entry](registry: Mapping[str, Entry], name: str, kind: str) -> Entry:
    if name not in registry:
        raise PdecastError(f"unknown {kind} {name!r}; choose from {', '.join(registry)}")
    return registry[name]


def module_of(reference: str) -> str:
    return reference.partition(":")[0]
