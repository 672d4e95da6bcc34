"""From per-trajectory errors to the rows of metrics.csv."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import stats

from pdecast.experiments.evaluation import METRICS

COLUMNS = (
    "experiment", "dataset", "model", "variant", "run", "seed", "split",
    "horizon", "metric", "value", "ci_low", "ci_high", "n",
)  # fmt: skip
RESAMPLES = 2000


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """Each metric's mean over trajectories, with its interval, per data set, split and horizon."""
    keys = ["dataset", "split", "horizon"]
    rows = []
    for where, group in errors.groupby(keys, sort=False):
        for metric in METRICS:
            values, starts = group[metric].to_numpy(), group["start_id"].to_numpy()
            interval = bootstrap_interval(values, starts)
            rows.append((*where, metric, values.mean(), *interval, len(values)))
    return pd.DataFrame(rows, columns=[*keys, "metric", "value", "ci_low", "ci_high", "n"])


def bootstrap_interval(
    values: Float[np.ndarray, " trajectory"], starts: Int[np.ndarray, " trajectory"]
) -> tuple[float, float]:
    """The 95% percentile interval of the mean.

    Trajectories from one start are not independent, so starts are what is resampled. A lone start
    gives no interval.
    """
    group = np.unique(starts, return_inverse=True)[1]
    if not group.any():
        return np.nan, np.nan
    interval = stats.bootstrap(
        (np.bincount(group, values), np.bincount(group)),
        lambda totals, counts, axis: totals.sum(axis) / counts.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        rng=0,
    ).confidence_interval
    return float(interval.low), float(interval.high)
