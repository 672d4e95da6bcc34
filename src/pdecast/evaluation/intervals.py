"""From per-trajectory errors to the rows of metrics.csv."""

from functools import lru_cache

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

LABELS = ["experiment", "dataset", "model", "variant", "run", "seed", "split", "horizon"]
COLUMNS = [*LABELS, "metric", "value", "ci_low", "ci_high", "n"]
# For reading the tables back: a name stays text even if it reads "1" or "NA".
NAMES = dict.fromkeys([*LABELS[:5], "against_model", "against_variant"], str)
RESAMPLES = 2000


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """Each metric's mean over trajectories, with its interval.

    `errors` has the labels, `trajectory`, `start_id` and a column per metric. A metric is NaN where
    it does not apply.
    """
    metrics = errors.columns.difference([*LABELS, "trajectory", "start_id"], sort=False)
    rows = []
    for where, group in errors.groupby(LABELS, sort=False, dropna=False):
        for metric in metrics:
            values = group[metric].to_numpy(float)
            if (known := ~np.isnan(values)).any():
                interval = bootstrap_interval(values[known], group["start_id"].to_numpy()[known])
                rows.append((*where, metric, values[known].mean(), *interval, known.sum()))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seed": "Int64"})


def bootstrap_interval(
    values: Float[np.ndarray, " trajectory"], starts: Int[np.ndarray, " trajectory"]
) -> tuple[float, float]:
    """The 95% percentile interval of the mean.

    Trajectories from one start are not independent, so starts are what is resampled. A lone start
    gives no interval.
    """
    if len(np.unique(starts)) < 2:
        return np.nan, np.nan
    return interval_of(resampled_means(values[None], starts))


def resampled_means(
    values: Float[np.ndarray, "seed trajectory"], starts: Int[np.ndarray, " trajectory"]
) -> Float[np.ndarray, " resample"]:
    """The mean of each resample of starts and seeds. Equal starts always get the same resamples."""
    group = np.unique(starts, return_inverse=True)[1]
    totals = np.stack([np.bincount(group, each) for each in values])
    of_starts, of_seeds = _draws(group.max() + 1, stream=0), _draws(len(values), stream=1)
    sums = (of_seeds * (of_starts @ totals.T)).mean(axis=1)
    return sums / (of_starts @ np.bincount(group))


def interval_of(resampled: Float[np.ndarray, " resample"]) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975], method="nearest")
    return float(low), float(high)


@lru_cache(maxsize=8)
def _draws(items: int, stream: int) -> Float[np.ndarray, "resample item"]:
    """How often each item is drawn."""
    rng = np.random.default_rng(stream)
    return rng.multinomial(items, np.full(items, 1 / items), RESAMPLES).astype(float)
