"""Reading config and study files, with errors that name the line."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from pdecast.errors import PdecastError


def read_yaml(path: Path) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(path)
    except DuplicateKeyError as error:
        key = str(error.problem).removeprefix("found duplicate key ").partition(" with value")[0]
        raise PdecastError(
            f"line {error.problem_mark.line + 1}: the key {key} is given a second time; "
            "keep one, with all the entries under it"
        ) from None
    except YAMLError as error:
        raise PdecastError(f"not valid YAML: {error}") from None


def check_config_files(paths: Iterable[str | Path]) -> None:
    """Snakemake's own reader keeps the last of two equal keys, and names no line in its errors."""
    for path in map(Path, paths):
        if path.is_file() and path.suffix != ".json":
            try:
                read_yaml(path)
            except PdecastError as error:
                sys.exit(f"pdecast: {path}: {error}")
