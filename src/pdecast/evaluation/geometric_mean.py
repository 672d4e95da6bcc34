"""APEBench's score of a whole rollout.

NRMSE is summed over fields and averaged over trajectories, and only then are the leads joined, by
their geometric mean. So it is no mean of trajectories' scores, and needs the error at every lead.
"""

import numpy as np
import pandas as pd
from jaxtyping import Float

from pdecast.evaluation.intervals import COLUMNS, LABELS, interval_of, resampled_means
from pdecast.evaluation.rollouts import SUMMED

GMEAN = "nrmse_gmean"


def geometric_means(errors: pd.DataFrame) -> pd.DataFrame:
    """Rows of metrics.csv, at the last lead, from rows that have `SUMMED` at every lead."""
    rows = []
    for where, group in errors.groupby(LABELS[:-1], sort=False, dropna=False):
        curves = group.pivot(index=["trajectory", "start_id"], columns="horizon", values=SUMMED)
        starts, interval = curves.index.get_level_values("start_id").to_numpy(), (np.nan, np.nan)
        if len(set(starts)) > 1:
            means = [resampled_means(lead[None], starts) for lead in curves.to_numpy().T]
            interval = interval_of(_over_leads(np.stack(means)))
        value = float(_over_leads(curves.to_numpy().mean(axis=0)))
        rows.append((*where, curves.columns[-1], GMEAN, value, *interval, len(curves)))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seed": "Int64"})


def _over_leads(errors: Float[np.ndarray, "lead *rest"]) -> Float[np.ndarray, "*rest"]:
    return np.prod(errors ** (1 / len(errors)), axis=0)
