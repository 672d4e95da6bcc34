"""config.yaml and `--config`: which study, which part of it, and where things are kept."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from pdecast.settings import Settings, Some


def _split_commas(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _expand(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    path = os.path.expandvars(value)
    if "$" in path:
        raise ValueError(f"{value} uses an environment variable that is not set")
    return Path(path).expanduser()


Selection = Annotated[Some[str] | None, BeforeValidator(_split_commas)]
Folder = Annotated[Path, BeforeValidator(_expand)]


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    study: str = "laptop"
    experiments: Selection = None
    datasets: Selection = None
    models: Selection = None
    data_dir: Folder = Path("results/_store/data")
    runs_dir: Folder = Path("results/_store/runs")
    device: Literal["auto", "cpu", "cuda"] = "auto"
