"""Turning parsed YAML into settings, with errors that name the key."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any

from pydantic import BeforeValidator, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from pdecast.errors import PdecastError
from pdecast.imports import look_up
from pdecast.settings import Settings

# Names become folders and Snakemake wildcards. A leading underscore is kept for our own folders.
NAME = re.compile(r"(?!_)\w[\w .+-]*")
# What YAML makes of a section whose lines are all commented out.
MayBeBlank = BeforeValidator(lambda value: {} if value is None else value)

# Building one takes milliseconds, and planning a study would build thousands.
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validate(kind: Any, value: Any, where: str = "") -> Any:
    """`value` as a `kind`. `where` is the dotted key that it was found under."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        # A list with a bad item is also reported as too short, which would only mislead.
        details = [
            each for each in error.errors() if each["type"] != "too_short" or not each["input"]
        ]
        raise PdecastError("; ".join(_describe(each, where) for each in details)) from None


def with_preset(kind: type[Settings], given: Any, where: str) -> Any:
    """As `validate`, starting from the preset that `given` may name."""
    given = validate(dict[str, Any], given, where)
    if "preset" in given:
        given = merge(look_up(kind.presets, str(given.pop("preset")), f"{where}.preset"), given)
    return validate(kind, given, where)


def check_known(key: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in list(known):
            raise PdecastError(f"{key}: {name!r} is not one of {', '.join(known)}")


def check_name(name: str, key: str) -> None:
    if not NAME.fullmatch(name):
        raise PdecastError(f"{key}: write {name!r} with letters, digits, spaces and . + - only")


def plain(settings: Any) -> Any:
    """Settings as dicts, lists and numbers, with every default filled in."""
    return _adapter(type(settings)).dump_python(settings, mode="json")


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, unless one starts afresh with a `preset` or another `source`."""
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        if isinstance(value, dict) and isinstance(old, dict) and not _starts_afresh(old, value):
            merged[key] = merge(old, value)
        else:
            merged[key] = value
    return merged


def _starts_afresh(old: dict[str, Any], new: dict[str, Any]) -> bool:
    source = old.get("source", "simulate")
    return "preset" in new or new.get("source", source) != source


def _describe(error: ErrorDetails, where: str) -> str:
    key = ".".join(str(part) for part in (where, *error["loc"]) if part != "")
    match error["type"]:
        case "unexpected_keyword_argument":
            return f"{key}: unknown key"
        case "missing":
            return f"{key}: missing"
        case "value_error":
            return f"{key}: {error['ctx']['error']}"
        case "tuple_type":
            return f"{key}: should be a list, such as [{error['input']}]"
        case "dataclass_type" | "dict_type":
            return f"{key}: should hold `key: value` pairs, not {error['input']!r}"
    return f"{key}: {error['msg'][0].lower()}{error['msg'][1:]}, not {error['input']!r}"
