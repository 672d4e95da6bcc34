"""The result files of one study, as the report reads them. Any stage may be unfinished."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.evaluation import intervals, tables
from pdecast.experiments.llm import summary
from pdecast.experiments.rivals import RIVALS
from pdecast.forecasters.methods import BASELINES, METHODS
from pdecast.report.style import Palette
from pdecast.storage.fingerprint import fingerprint
from pdecast.storage.layout import MANIFEST, is_current, read_json

type Json = dict[str, Any]

ENTRY = ["experiment", "dataset", "model", "variant"]

_fingerprint = cache(fingerprint)


@dataclass(frozen=True)
class Results:
    folder: Path
    chosen: Sequence[str] | None = None
    """The methods to show, in place of those that the config chose."""

    def __post_init__(self) -> None:
        if not (self.folder / "study.json").is_file():
            raise PdecastError(
                f"{self.folder} has no study.json; give the folder of a study that has been "
                "started, such as results/laptop"
            )
        if unknown := [name for name in self.chosen or () if name not in self.methods]:
            raise PdecastError(f"--models: {unknown[0]!r} is not one of {', '.join(self.methods)}")

    @cached_property
    def study(self) -> Json:
        return read_json(self.folder / "study.json")

    @cached_property
    def unfinished(self) -> list[str]:
        """The stages whose results are missing, or are left from other settings."""
        study, missing = self.study, self.study["runs"].keys() - self.runs.keys()
        lacking = {
            "data": not self._has("data.json"),
            "train": missing - set(study["finetuned"]),
            "finetune": missing & set(study["finetuned"]),
            "evaluate": study["entries"] and not self._has("metrics.csv"),
            "llm": study["llm"]["sweeps"] and not self._has("llm.csv"),
            "speed": study["speed"] and not self._has("speed.csv"),
        }
        return [stage for stage, lacks in lacking.items() if lacks]

    @cached_property
    def language_models(self) -> list[str]:
        llm = self.study["llm"]
        return [model["name"] for model in llm["models"]] if llm["sweeps"] else []

    @cached_property
    def methods(self) -> list[str]:
        probed = (m for sweep in self.study["llm"]["sweeps"].values() for m in sweep["methods"])
        as_one = ["llm"] if self.language_models else []
        names = *BASELINES, *self.entries["model"], *probed, *as_one, *self.language_models
        return list(dict.fromkeys(names))

    @cached_property
    def own_models(self) -> list[str]:
        aliases, ours = self.study.get("aliases", {}), {*METHODS, *RIVALS, *self.language_models}
        return [name for name in self.methods if aliases.get(name, name) not in ours]

    @cached_property
    def own_datasets(self) -> list[str]:
        return [name for name, each in self.study["datasets"].items() if each["source"] == "files"]

    @cached_property
    def palette(self) -> Palette:
        return Palette(self.methods, self.language_models)

    @cached_property
    def hidden(self) -> list[str]:
        chosen = {*(self.chosen or self.study["report_models"] or self.methods), *BASELINES, "llm"}
        if "llm" in (self.chosen or self.study["report_models"] or ()):
            chosen.update(self.language_models)
        return [name for name in self.methods if name not in chosen]

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        hidden = [*self.hidden, *(f"{name}+words" for name in self.hidden)]
        return rows[~rows.filter(["model", "against_model"]).isin(hidden).any(axis=1)]

    @cached_property
    def data(self) -> Json:
        return read_json(self.folder / "data.json") if self._has("data.json") else {}

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Who takes part in which experiment, with what run."""
        columns = ["experiment", "dataset", "model", "variant", "run", "seed", "split"]
        return pd.DataFrame(self.study["entries"], columns=columns).astype({"seed": "Int64"})

    @cached_property
    def runs(self) -> dict[str, Json]:
        """The manifests of the finished ones. A link may lead to a run with earlier settings."""
        links = {name: self.folder / "runs" / name / MANIFEST for name in self.study["runs"]}
        return {
            name: read_json(link)
            for name, link in links.items()
            if link.exists() and link.resolve().parent.name in (name, self.study["runs"][name])
        }

    @cached_property
    def metrics(self) -> pd.DataFrame:
        table = self._table("metrics.csv", "metrics.csv", intervals.COLUMNS)
        return table.astype({"seed": "Int64"})

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each entry's NRMSE over its `seeds`, as ratios take it. Its limits span all of theirs."""
        errors, diverged = (
            self.metrics[self.metrics["metric"] == each].groupby([*ENTRY, "horizon"], sort=False)
            for each in ("nrmse", "diverged")
        )
        pooling = {"value": "mean", "ci_low": "min", "ci_high": "max", "n": "max"}
        pooled = errors.agg(pooling).assign(seeds=errors.size())
        pooled["diverged"] = diverged["value"].mean().reindex(pooled.index)
        return pooled.fillna({"diverged": 0}).reset_index()

    def mean_of(self, *entry: Any) -> Any:
        """The row of `means` for an experiment, data set, model, variant and horizon."""
        return self._means_by_entry[entry]

    @cached_property
    def _means_by_entry(self) -> dict[tuple[Any, ...], Any]:
        return {row[: len(ENTRY) + 1]: row for row in self.means.itertuples(index=False)}

    @cached_property
    def swaps(self) -> pd.DataFrame:
        """IC-NPDE's `own` error, and what another trajectory's θ adds to it, with an interval."""
        by_metric = self.metrics.groupby("metric")
        if "swap_penalty" not in by_metric.groups:
            return pd.DataFrame(columns=[*intervals.LABELS, "own"])
        own = by_metric.get_group("nrmse")[[*intervals.LABELS, "value"]].rename(
            columns={"value": "own"}
        )
        names = {"value": "penalty", "ci_low": "penalty_low", "ci_high": "penalty_high"}
        return by_metric.get_group("swap_penalty").rename(columns=names).merge(own)

    def names_of(self, method: str) -> list[str]:
        """Its own name and its aliases, as far as the study has them."""
        aliases = self.study.get("aliases", {})
        return [name for name in self.study["models"] if aliases.get(name, name) == method]

    @cached_property
    def fixed_theta(self) -> list[str]:
        """The IC-NPDEs that have no hypernetwork."""
        models = self.study["models"]
        return [name for name in self.names_of("icnpde") if not models[name]["hypernetwork"]]

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        return self._table("comparisons.csv", "metrics.csv", tables.COLUMNS)

    @cached_property
    def llm(self) -> pd.DataFrame:
        return self._table("llm.csv", "llm.csv", summary.COLUMNS)

    @cached_property
    def llm_notes(self) -> list[Json]:
        return read_json(self.folder / "llm.json") if len(self.llm) else []

    @cached_property
    def speed(self) -> pd.DataFrame:
        return self._table("speed.csv", "speed.csv", [])

    @cached_property
    def searches(self) -> list[Json]:
        names = (f"tuning/{name}.json" for name in self.study["searches"])
        return [read_json(self.folder / name) for name in names if (self.folder / name).exists()]

    @cached_property
    def costs(self) -> pd.DataFrame:
        """`seconds_per_rollout` of each run that has been evaluated, on each of its tasks."""
        by_run = {run: self.of_run(run, "costs.csv") for run in self.entries["run"].unique()}
        known = [costs.assign(run=run) for run, costs in by_run.items() if costs is not None]
        return pd.concat(known) if known else pd.DataFrame(columns=["run", "seconds_per_rollout"])

    def curve(self, run: str) -> pd.DataFrame:
        return pd.read_csv(self.folder / "runs" / run / "curve.csv", converters=intervals.NAMES)

    def validation_error(self, run: str, dataset: str) -> float:
        """Of the weights that the run kept. NaN if it was not trained on that data set."""
        if run not in self.runs or (curve := self.of_run(run, "curve.csv")) is None:
            return math.nan
        kept = curve[(curve["step"] == self.runs[run]["best_step"]) & (curve["dataset"] == dataset)]
        return float(kept.loc[kept["split"] == "validation", "loss"].mean())

    def of_run(self, run: str, name: str) -> pd.DataFrame | None:
        """One of the tables in a run's folder, if it is there."""
        path = self.folder / "runs" / run / name
        return pd.read_csv(path, converters=intervals.NAMES) if path.exists() else None

    def samples(self, entries: pd.DataFrame) -> dict[str, xr.Dataset]:
        """The sample rollouts that are there, by model."""
        paths = {
            str(row.model): self.folder
            / f"runs/{row.run}/samples/{row.experiment}/{row.dataset}.nc"
            for row in entries.itertuples()
        }
        # To guess an engine, xarray would import Dedalus's, which takes over the logging.
        found = {model: path for model, path in paths.items() if path.exists()}
        return {model: xr.load_dataset(path, engine="netcdf4") for model, path in found.items()}

    def _has(self, table: str) -> bool:
        return is_current(self.folder / table, self.study["marks"][table])

    def _table(self, name: str, made_with: str, columns: list[str]) -> pd.DataFrame:
        if not self._has(made_with):
            return pd.DataFrame(columns=columns)
        names = intervals.NAMES | dict.fromkeys(["equation", "decoder"], str)
        return pd.read_csv(self.folder / name, converters=names)


def is_from_older_code(manifest: Json) -> bool:
    """A user's own model is retrained at every edit, and may not be importable from here."""
    if "own_code" in manifest.get("settings", {}):
        return False
    return manifest["code"] != _fingerprint(tuple(manifest["modules"]))
