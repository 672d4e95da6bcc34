"""config.yaml and `--config`: which study, which part of it, and where things are stored."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from pdecast.errors import PdecastError
from pdecast.settings import Count, Positive, Settings, Some
from pdecast.sources.download.catalogue import CATALOGUE
from pdecast.study.own_code import OwnModel
from pdecast.study.recipes import Own
from pdecast.study.slurm import Slurm
from pdecast.training.progress import CHECKPOINT_MINUTES
from pdecast.validation import MayBeBlank


def _split_commas(value: Any) -> Any:
    return (
        [name.strip() for name in str(value).split(",")] if isinstance(value, str | int) else value
    )


def expand_path(text: str) -> Path:
    path = os.path.expandvars(text)
    if re.search(r"\$[{\w]", path):
        raise ValueError(f"{text} uses an environment variable that is not set")
    return Path(path).expanduser()


def _expand(value: Any) -> Any:
    return expand_path(value) if isinstance(value, str) else value


Names = Annotated[Some[str] | None, BeforeValidator(_split_commas)]
Location = Annotated[Path, BeforeValidator(_expand)]


@dataclass(frozen=True, kw_only=True)
class Pdebench(Settings):
    """How to get PDEBench's files."""

    mirror: str | None = None
    """An address under which the files lie by their names."""
    folder: Location | None = None
    """Files that the user has already. They are checked, and never changed."""
    keep_raw: bool = False
    at_once: Count = 2
    catalogue: Location = CATALOGUE

    def __post_init__(self) -> None:
        if self.mirror and not self.mirror.startswith(("http://", "https://", "ftp://")):
            raise ValueError("mirror must be an http, https or ftp address; a path goes in folder")
        if self.folder and not self.folder.is_dir():
            raise ValueError(f"folder {self.folder} does not exist")


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    study: str = "laptop"
    experiments: Names = None
    datasets: Names = None
    models: Names = None
    report_models: Names = None
    data_dir: Location = Path("results/_store/data")
    runs_dir: Location = Path("results/_store/runs")
    device: Literal["auto", "cpu", "cuda"] = "auto"
    preflight: bool = True
    """Whether training on a cluster or a GPU waits for a short check of the set-up."""
    checkpoint_minutes: Positive = CHECKPOINT_MINUTES
    slurm: Annotated[Slurm, MayBeBlank] = field(default_factory=Slurm)
    pdebench: Annotated[Pdebench, MayBeBlank] = field(default_factory=Pdebench)
    own_datasets: Annotated[dict[str, Own], MayBeBlank] = field(default_factory=dict)
    own_models: Annotated[dict[str, OwnModel], MayBeBlank] = field(default_factory=dict)
    own_metrics: Annotated[dict[str, str], MayBeBlank] = field(default_factory=dict)
    """`file.py:function` by name."""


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
