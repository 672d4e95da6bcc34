"""From scores per start to the rows of llm.csv: means, slopes and the three stages."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import stdtrit

from pdecast.experiments.llm.journal import GAP, read_journal
from pdecast.storage.layout import entry_at, read_json

CURVE = ["experiment", "equation", "model", "protocol", "decoder", "x_name", "metric"]
COLUMNS = [
    *("experiment", "equation", "model", "x_name", "x_value", "metric"),
    *("value", "ci_low", "ci_high", "n_ic", "protocol", "decoder"),
]
# The authors take their intervals on the log scale.
ERRORS = ("rmse", "maxae", "percent")
# Slopes are fitted from here on, where the authors say that their power laws hold.
FIT_FROM = {"N_T": 10, "context": 10, "N_X": 20, "step": 4}
# The contexts at which the exploratory stage is said to have begun and to be over.
SYNTAX_ONLY, CONSOLIDATED = 2, 10

type Row = dict[str, Any]


def tabulate(shards: Mapping[str, dict[str, str]]) -> tuple[pd.DataFrame, list[Row]]:
    """From the shards' outputs and labels: llm.csv, and their gaps, hardware and pictures."""
    scores, notes = [], []
    for link, shard in shards.items():
        manifest = read_json(link)
        if GAP not in manifest:
            journal = read_journal(entry_at(link))
            labels = {key: shard[key] for key in ("equation", "protocol")}
            table = scores_of(journal, manifest.pop("settings")["design"]["vary"])
            scores.append(table.assign(experiment=shard["sweep"], **labels))
            manifest["pictures"] = [
                {
                    "x": line["x"],
                    "start": line["start"],
                    "model": r["model"],
                    "decoder": r["decoder"],
                }
                | r["picture"]
                for line in journal
                for r in line["results"]
                if "picture" in r
            ]
        notes.append(shard | manifest)
    return summarise(pd.concat(scores)), notes


def scores_of(journal: list[dict[str, Any]], x_name: str) -> pd.DataFrame:
    rows = (
        (each["model"], each["decoder"], x, line["start"], metric, value)
        for line in journal
        for each in line["results"]
        for metric, by_step in each["scores"].items()
        for x, value in enumerate(by_step, start=1 if x_name == "step" else line["x"])
    )
    columns = ["model", "decoder", "x_value", "start", "metric", "value"]
    return pd.DataFrame(rows, columns=columns).assign(x_name=x_name)


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    rows: list[Row] = []
    for labels, curve in scores.groupby(CURVE, sort=False):
        named = dict(zip(CURVE, labels, strict=True))
        table = curve.pivot(index="x_value", columns="start", values="value")
        found = _rows(table.index.to_numpy(), table.to_numpy(), named["x_name"], named["metric"])
        rows += [named | {"n_ic": table.shape[1]} | row for row in found]
    return pd.DataFrame(rows, columns=COLUMNS)


def mean_interval(
    values: Float[np.ndarray, "... start"], logarithmic: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean and its 95% limits, by Student's t. One start gives no limits."""
    count, mean = values.shape[-1], values.mean(axis=-1)
    with np.errstate(all="ignore"):
        variance = ((values - mean[..., None]) ** 2).sum(axis=-1) / (count - 1)
        reach = stdtrit(count - 1, 0.975) * np.sqrt(variance / count)
        if logarithmic:
            return mean, mean * np.exp(-reach / mean), mean * np.exp(reach / mean)
    return mean, mean - reach, mean + reach


def slope(x: Float[np.ndarray, " x"], errors: Float[np.ndarray, "x start"]) -> Row:
    """The log-log slope of the mean. Its interval is the jackknife's, leaving out each start."""
    centred, count = np.log(x) - np.log(x).mean(), errors.shape[1]
    with np.errstate(all="ignore"):
        value = centred @ np.log(errors.mean(axis=1)) / (centred @ centred)
        others = (errors.sum(axis=1, keepdims=True) - errors) / (count - 1)
        pseudovalues = (count - 1) * (centred @ np.log(others) / (centred @ centred))
    middle, _, high = mean_interval(pseudovalues)
    return _estimate(value, value - (high - middle), value + (high - middle))


def _rows(
    x: Float[np.ndarray, " x"], values: Float[np.ndarray, "x start"], x_name: str, metric: str
) -> Iterator[Row]:
    for at, *estimate in zip(x, *mean_interval(values, metric in ERRORS), strict=True):
        yield {"x_value": at} | _estimate(*estimate)
    fitted = x >= FIT_FROM[x_name]
    if metric == "rmse" and fitted.sum() > 1:
        yield {"metric": "slope", "x_value": x[fitted][0]} | slope(x[fitted], values[fitted])
    if metric.startswith("nats_") and x_name in ("N_T", "context"):
        yield from _stages(x, values, metric.removeprefix("nats_"))


def _stages(
    x: Float[np.ndarray, " x"], nats: Float[np.ndarray, "x start"], kind: str
) -> Iterator[Row]:
    """The three stages appear if the entropy is highest between the first and the last."""
    between = np.flatnonzero((x > SYNTAX_ONLY) & (x < CONSOLIDATED))
    if x[0] != SYNTAX_ONLY or x[-1] < CONSOLIDATED or not between.size:
        return
    means = nats.mean(axis=1)
    peak = between[means[between].argmax()]
    rise = _estimate(*mean_interval(nats[peak] - nats[0]))
    yield {"metric": f"rise_{kind}", "x_value": x[peak]} | rise
    appear = float(means.argmax() == peak)
    yield {"metric": f"stages_{kind}", "x_value": x[means.argmax()], "value": appear}


def _estimate(value: Any, low: Any, high: Any) -> Row:
    return {"value": float(value), "ci_low": float(low), "ci_high": float(high)}
