"""A study's two tables: mean errors, and paired ratios of NRMSE on the same trajectories."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from pdecast.evaluation.geometric_mean import geometric_means
from pdecast.evaluation.intervals import LABELS, NAMES, interval_of, resampled_means, summarise
from pdecast.evaluation.rollouts import SUMMED

TASK = ["experiment", "dataset", "split", "horizon"]
COLUMNS = [
    *TASK, "model", "variant", "against_model", "against_variant",
    "ratio", "ci_low", "ci_high", "wins", "n", "seeds",
]  # fmt: skip
READOUTS = ["readout_r2", "neighbour_agreement"]


@dataclass(frozen=True)
class _Contestant:
    model: str
    variant: str
    errors: Float[np.ndarray, "seed trajectory"]
    resampled: Float[np.ndarray, " resample"]

    @classmethod
    def of(cls, model: str, variant: str, rows: pd.DataFrame) -> Self:
        by_seed = rows.sort_values(["seed", "trajectory"])
        count = rows["trajectory"].nunique()
        errors = by_seed["nrmse"].to_numpy().reshape(-1, count)
        starts = by_seed["start_id"].to_numpy()[:count]
        return cls(model, variant, errors, resampled_means(errors, starts))

    def meets(self, other: Self) -> bool:
        """Variants of one model meet, and so do models whose variants do not disagree."""
        ours, theirs = settings_of(self.variant), settings_of(other.variant)
        return self.model == other.model or all(ours[k] == theirs[k] for k in ours.keys() & theirs)


def settings_of(variant: str) -> dict[str, str]:
    return {pair.partition("=")[0]: pair.partition("=")[2] for pair in variant.split(";") if pair}


def compare(errors: pd.DataFrame) -> pd.DataFrame:
    """A row for each ordered pair that meets. `wins` is the share of trajectories that it wins."""
    rows = []
    for task, group in errors.groupby(TASK, sort=False):
        contestants = [
            _Contestant.of(model, variant, each)
            for (model, variant), each in group.groupby(["model", "variant"], sort=False)
        ]
        certain = group["start_id"].nunique() > 1
        for one, other in permutations(contestants, 2):
            if not one.meets(other):
                continue
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio, ratios = (
                    one.errors.mean() / other.errors.mean(),
                    one.resampled / other.resampled,
                )
            interval = interval_of(ratios) if certain else (np.nan, np.nan)
            wins = one.errors.mean(0) < other.errors.mean(0)
            seeds = max(len(one.errors), len(other.errors))
            pair = one.model, one.variant, other.model, other.variant
            rows.append((*task, *pair, ratio, *interval, wins.mean(), len(wins), seeds))
    return pd.DataFrame(rows, columns=COLUMNS)


def tables(
    entries: Sequence[dict[str, Any]], errors: Sequence[str], embeddings: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each entry has the labels of its rows. Each file lies in the folder of its run."""
    rows = pd.DataFrame(columns=[*LABELS, "trajectory", "start_id"])
    if errors:
        runs = (pd.read_csv(f, converters=NAMES).assign(run=Path(f).parent.name) for f in errors)
        rows = pd.DataFrame(entries).drop(columns="show").merge(pd.concat(runs))
    readouts = [
        _readouts(pd.read_csv(file.with_suffix(".csv")), each)
        for each, file in product(entries, map(Path, embeddings))
        if "embedding" in each["show"]
        and (file.parent.name, file.stem) == (each["run"], f"embedding-{each['dataset']}")
    ]
    whole = []
    if SUMMED in rows:
        whole = [geometric_means(rows.dropna(subset=SUMMED))]
        rows = rows.dropna(subset="nrmse").drop(columns=SUMMED)
    return pd.concat([*map(summarise, [rows, *readouts]), *whole]), compare(rows)


def _readouts(contexts: pd.DataFrame, entry: dict[str, Any]) -> pd.DataFrame:
    """θ is read from the context alone, which the table calls horizon 0."""
    scores = contexts.groupby(["step", "trajectory", "start_id"], as_index=False)[READOUTS].mean()
    variant = (f"{entry['variant']};step=" + scores.pop("step").astype(str)).str.lstrip(";")
    return scores.assign(**{key: entry.get(key, 0) for key in LABELS} | {"variant": variant})
