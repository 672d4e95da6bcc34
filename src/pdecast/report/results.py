"""The result files of one study, as the report reads them."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.experiments.metrics import NAMES
from pdecast.storage.fingerprint import fingerprint
from pdecast.storage.kept import MANIFEST


@dataclass(frozen=True)
class Results:
    folder: Path

    def __post_init__(self) -> None:
        for name in ("study.json", "metrics.csv", "comparisons.csv"):
            if not (self.folder / name).is_file():
                raise PdecastError(f"{self.folder} has no {name}; run the study first")

    @cached_property
    def study(self) -> dict[str, Any]:
        return json.loads((self.folder / "study.json").read_text())

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "metrics.csv", converters=NAMES, dtype={"seed": "Int64"})

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "comparisons.csv", converters=NAMES)

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Who took part in which experiment, with what run."""
        columns = ["experiment", "dataset", "model", "variant", "run", "seed"]
        return pd.DataFrame(self.study["entries"], columns=columns).astype({"seed": "Int64"})

    @cached_property
    def searches(self) -> list[dict[str, Any]]:
        paths = (self.folder / "tuning" / f"{name}.json" for name in self.study["searches"])
        return [json.loads(path.read_text()) for path in paths]

    @cached_property
    def speed(self) -> pd.DataFrame | None:
        return pd.read_csv(self.folder / "speed.csv") if self.study["speed"] else None

    def curve(self, run: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / "runs" / run / "curve.csv", converters=NAMES)

    def sample(self, run: str, experiment: str, dataset: str) -> xr.Dataset:
        return xr.load_dataset(
            self.folder / "runs" / run / "samples" / experiment / f"{dataset}.nc"
        )

    def embedding(self, run: str, dataset: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / "runs" / run / f"embedding-{dataset}.csv")

    def run_manifest(self, run: str) -> dict[str, Any]:
        path = self.folder / "runs" / run / MANIFEST
        if not path.exists():
            raise PdecastError(f"{path} is missing; run the study again")
        manifest = json.loads(path.read_text())
        return manifest | {"older_code": is_from_older_code(manifest)}

    def data_is_from_older_code(self, dataset: str) -> bool:
        return any(map(is_from_older_code, self.study["data"][dataset]["made_by"]))


def is_from_older_code(manifest: dict[str, Any]) -> bool:
    """A user's own model is retrained at every edit, and may not be importable from here."""
    if "own_code" in manifest.get("settings", {}):
        return False
    return manifest["code"] != fingerprint(manifest["modules"])
