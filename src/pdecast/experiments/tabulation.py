"""From the files of a study's runs to its tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pdecast.experiments.comparisons import compare
from pdecast.experiments.metrics import LABELS, NAMES, summarise

READOUTS = ["readout_r2", "neighbour_agreement"]


def tables(
    folder: Path, entries: Sequence[dict[str, Any]], evaluated: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The metrics and the paired comparisons. Each entry has the labels of its rows."""
    errors = pd.DataFrame(columns=[*LABELS, "trajectory", "start_id"])
    if evaluated:
        by_run = (
            pd.read_csv(folder / run / "errors.csv", converters=NAMES).assign(run=run)
            for run in evaluated
        )
        errors = pd.DataFrame(entries).drop(columns="show").merge(pd.concat(by_run))
    embedded = [
        each for each in entries if "embedding" in each["show"] and each["seed"] is not None
    ]
    scores = [errors, *(_readouts(folder, entry) for entry in embedded)]
    return pd.concat(map(summarise, scores)), compare(errors)


def _readouts(folder: Path, entry: dict[str, Any]) -> pd.DataFrame:
    """θ is read from the context alone, which the table calls horizon 0."""
    contexts = pd.read_csv(folder / entry["run"] / f"embedding-{entry['dataset']}.csv")
    scores = contexts.groupby(["step", "trajectory", "start_id"], as_index=False)[READOUTS].mean()
    variant = (f"{entry['variant']};step=" + scores.pop("step").astype(str)).str.lstrip(";")
    return scores.assign(**{key: entry.get(key, 0) for key in LABELS} | {"variant": variant})
