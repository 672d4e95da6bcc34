"""The result files of one study, as the report reads them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.storage.fingerprint import fingerprint
from pdecast.storage.kept import MANIFEST


@dataclass(frozen=True)
class Results:
    folder: Path

    def __post_init__(self) -> None:
        for name in ("study.json", "metrics.csv"):
            if not (self.folder / name).is_file():
                raise PdecastError(f"{self.folder} has no {name}; run the study first")

    @cached_property
    def study(self) -> dict[str, Any]:
        return json.loads((self.folder / "study.json").read_text())

    @cached_property
    def metrics(self) -> pd.DataFrame:
        # A name stays text even if it reads "1" or "NA".
        names = dict.fromkeys(["experiment", "dataset", "model", "variant", "run"], str)
        return pd.read_csv(self.folder / "metrics.csv", converters=names, dtype={"seed": "Int64"})

    def curve(self, run: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / "runs" / run / "curve.csv")

    def sample(self, run: str, dataset: str) -> xr.Dataset:
        return xr.load_dataset(self.folder / "runs" / run / "samples" / f"{dataset}.nc")

    def run_manifest(self, run: str) -> dict[str, Any]:
        path = self.folder / "runs" / run / MANIFEST
        if not path.exists():
            raise PdecastError(f"{path} is missing; run the study again")
        manifest = json.loads(path.read_text())
        return manifest | {"older_code": is_from_older_code(manifest)}

    def data_is_from_older_code(self, dataset: str) -> bool:
        return any(map(is_from_older_code, self.study["data"][dataset]["made_by"]))


def is_from_older_code(manifest: dict[str, Any]) -> bool:
    return manifest["code"] != fingerprint(manifest["modules"])
