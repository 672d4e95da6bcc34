"""What we hope for beyond the two papers: the targets of `icnpde_fit`, and a harder baseline."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import binomtest

from pdecast.report.estimate import Estimate, Source
from pdecast.report.findings.llm import ROLLOUT, Sweeps
from pdecast.report.findings.pairs import Pairs, few
from pdecast.report.findings.verdicts import Finding, Test
from pdecast.report.results import Results

MODEL, HORIZONS = "icnpde_fit", (1, 16)
RIVALS = ("icnpde", "avit", "persistence", "linear")
# Errors below this count as equal.
FLOOR = 1e-4
# Training times within this ratio count as the same.
LONGER = 1.5


def findings(results: Results) -> list[Finding]:
    fitted, unseen, sweeps = Pairs(results, "fitted"), Pairs(results, "unseen"), Sweeps(results)
    rivals = {name: fitted.between(MODEL, name) for name in RIVALS}
    has_all_sets = fitted.covers(7)
    probes = sweeps.against("linear", vary="N_T") + sweeps.against("linear", **ROLLOUT)
    minutes = _minutes(results)
    times = ", ".join(f"{name} {each:.1f}" for name, each in minutes.items())
    is_fair = minutes.get(MODEL, 0) <= LONGER * min(minutes.values(), default=0)
    wins = [t for name in rivals for t in fitted.tests(rivals[name], HORIZONS, name, below=1)]
    return [
        Finding(
            "For the same training time, icnpde_fit beats IC-NPDE, AViT and the trivial methods",
            "",
            f"its error over the other's (minutes of training: {times})",
            [test.doubted("" if is_fair else "it trained for longer") for test in wins],
            complete=has_all_sets and all(map(len, rivals.values())),
        ),
        Finding(
            "Its error is typically a third of IC-NPDE's, or less",
            "",
            "the median over the data sets of the ratio, with errors floored at 0.0001; the "
            "interval is between the medians of the sets' limits",
            list(_median_ratios(fitted)) if has_all_sets else [],
        ),
        Finding(
            "It is never more than 1.5 times worse than terms",
            "",
            "its error over that of terms, with errors floored at 0.0001",
            [
                Test(f"{dataset}, t+{horizon}", ratio, below=1.5)
                for horizon in HORIZONS
                for dataset, ratio in _floored(fitted, "terms", horizon).items()
            ],
            complete=has_all_sets,
        ),
        Finding(
            "It is twice as good as terms on three data sets or more",
            "",
            "its error over that of terms, at the worse of t+1 and t+16",
            list(_worse_horizon(fitted)),
            needs=3,
            complete=has_all_sets,
        ),
        Finding(
            "Fewer than 1 of its rollouts in 100 diverge",
            "",
            "the share that diverge, with Wilson's interval, which needs 381 trajectories to be "
            f"that sure (in a share of {_at_the_end(results, 'fell_back')[0]:.2f}, its limiter had "
            "to hold some cell back)",
            list(_divergence(results)),
            complete=has_all_sets,
        ),
        Finding(
            "It beats linear extrapolation on equations that it was not trained on",
            "",
            "its error over that of linear",
            list(unseen.tests(unseen.between(MODEL, "linear"), [16], below=1)),
            complete=unseen.covers(3),
        ),
        Finding(
            "A language model beats linear extrapolation",
            "",
            "its error over that of linear, at the longest context and at a rollout's last step",
            probes,
            complete=len(probes) == 2,
        ),
    ]


def _floored(pairs: Pairs, rival: str, horizon: int) -> dict[str, Estimate]:
    """The ratio on each data set, with each error raised to the floor if it is below."""
    ratios = {}
    for row in pairs.between(MODEL, rival).query("horizon == @horizon").itertuples():
        paired, errors = pairs.estimate(row), pairs.errors(row)
        ours, theirs = (
            replace(e, value=max(e.value, FLOOR), low=max(e.low, FLOOR), high=max(e.high, FLOOR))
            for e in errors
        )
        is_above = all(each.value >= FLOOR for each in errors)
        ratios[row.dataset] = paired if is_above else replace(ours / theirs, doubt=paired.doubt)
    return ratios


def _median_ratios(pairs: Pairs) -> Iterator[Test]:
    for horizon in HORIZONS:
        if ratios := list(_floored(pairs, "icnpde", horizon).values()):
            value, low, high = np.median([(r.value, r.low, r.high) for r in ratios], axis=0)
            doubt = max(each.doubt for each in ratios)
            sources = tuple(source for each in ratios for source in each.sources)
            yield Test(f"t+{horizon}", Estimate(value, low, high, doubt, sources), below=1 / 3)


def _worse_horizon(pairs: Pairs) -> Iterator[Test]:
    near, far = (_floored(pairs, "terms", horizon) for horizon in HORIZONS)
    for dataset in filter(far.__contains__, near):
        worse = max(near[dataset], far[dataset], key=lambda ratio: ratio.high)
        yield Test(dataset, worse, below=0.5)


def _minutes(results: Results) -> dict[str, float]:
    entries, runs = results.entries.query("experiment == 'fitted'"), results.runs
    return {e.model: runs[e.run]["seconds"] / 60 for e in entries.itertuples() if e.run in runs}


def _at_the_end(results: Results, metric: str) -> tuple[float, int]:
    """The mean over all trajectories at their last horizon, and their number."""
    rows = results.metrics.query("experiment == 'fitted' and model == @MODEL and metric == @metric")
    last = rows.sort_values("horizon", ascending=False, kind="stable").drop_duplicates("dataset")
    total = int(last["n"].sum())
    return (last["value"] * last["n"]).sum() / max(total, 1), total


def _divergence(results: Results) -> Iterator[Test]:
    """A bootstrap of zeros would give an interval of no width."""
    share, total = _at_the_end(results, "diverged")
    if total:
        low, high = binomtest(round(share * total), total).proportion_ci(method="wilson")
        names = Pairs(results, "fitted").rows["dataset"].unique()
        sources = tuple(Source("fitted", "errors", (name,)) for name in names)
        estimate = Estimate(share, low, high, few(total), sources, (round(share * total), total))
        yield Test(f"{total} trajectories", estimate, below=0.01)
