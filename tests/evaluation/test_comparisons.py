import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pdecast.evaluation.intervals import bootstrap_interval
from pdecast.evaluation.tables import compare

HARDNESS = np.random.default_rng(0).lognormal(size=40)


def rows(model, errors, variant="", seed=0):
    task = {"experiment": "e", "dataset": "d", "split": "test", "horizon": 1}
    trajectories = {"trajectory": range(len(errors)), "start_id": range(len(errors))}
    labels = {"model": model, "variant": variant, "seed": seed}
    return pd.DataFrame(task | labels | trajectories | {"nrmse": errors})


def test_pairing_shows_a_small_steady_gain_that_separate_intervals_hide():
    better = 0.9 * HARDNESS * np.random.default_rng(1).normal(1, 0.02, 40)
    assert bootstrap_interval(better, np.arange(40))[1] > HARDNESS.mean()
    shuffled = rows("a", better).sample(frac=1, random_state=0)
    row = compare(pd.concat([shuffled, rows("b", HARDNESS)])).iloc[0]
    assert (row["model"], row["against_model"], row["wins"], row["n"]) == ("a", "b", 1, 40)
    assert row["ratio"] == pytest.approx(better.mean() / HARDNESS.mean())
    theirs = stats.bootstrap(
        (better, HARDNESS),
        lambda a, b, axis: a.mean(axis) / b.mean(axis),
        paired=True,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(theirs, abs=1e-3)


def test_seeds_that_disagree_leave_the_comparison_open():
    seeds = [rows("a", f * HARDNESS, seed=n) for n, f in enumerate([0.5, 0.8, 1.3])]
    row = compare(pd.concat([*seeds, rows("b", HARDNESS, seed=None)])).iloc[0]
    assert (row["seeds"], row["ratio"]) == (3, pytest.approx(2.6 / 3))
    assert row["ci_low"] < 0.7 < 1 < row["ci_high"]


def test_models_meet_under_the_same_conditions_only():
    entries = [(model, f"shift={n}") for model in "ab" for n in (0, 4)] + [("c", "")]
    table = compare(pd.concat(rows(model, HARDNESS, variant) for model, variant in entries))
    met = table.query("model == 'a' and variant == 'shift=4'")
    assert list(zip(met["against_model"], met["against_variant"], strict=True)) == [
        ("a", "shift=0"), ("b", "shift=4"), ("c", ""),
    ]  # fmt: skip
