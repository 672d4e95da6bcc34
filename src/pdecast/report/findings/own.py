"""What we hope for beyond the two papers: the targets of `icnpde_fit`, and a harder baseline."""

from collections.abc import Iterator

import numpy as np

from pdecast.report.findings.llm import ROLLOUT, Sweeps
from pdecast.report.findings.pairs import Pairs, few
from pdecast.report.findings.verdicts import Estimate, Finding, Test
from pdecast.report.results import Results

MODEL, HORIZONS = "icnpde_fit", (1, 16)
RIVALS = ("icnpde", "avit", "persistence", "linear")
# Errors below this count as equal.
FLOOR = 1e-4


def findings(results: Results) -> list[Finding]:
    fitted, unseen, sweeps = Pairs(results, "fitted"), Pairs(results, "unseen"), Sweeps(results)
    rivals = {name: fitted.between(MODEL, name) for name in RIVALS}
    return [
        Finding(
            "For the same training time, icnpde_fit beats IC-NPDE, AViT and the trivial methods",
            "",
            "its error over the other's",
            [t for name in rivals for t in fitted.tests(rivals[name], HORIZONS, name, below=1)],
            complete=all(map(len, rivals.values())),
        ),
        Finding(
            "Its error is typically a third of IC-NPDE's, or less",
            "",
            "the median over the data sets of the ratio, with errors floored at 10⁻⁴; the "
            "interval is between the medians of the sets' limits",
            list(_median_ratios(fitted)),
        ),
        Finding(
            "It is never more than 1.5 times worse than terms",
            "",
            "its error over that of terms, with errors floored at 10⁻⁴",
            [
                Test(f"{dataset}, t+{horizon}", ratio, below=1.5)
                for horizon in HORIZONS
                for dataset, ratio in _floored(fitted, "terms", horizon).items()
            ],
        ),
        Finding(
            "It is twice as good as terms on three data sets or more",
            "",
            "its error over that of terms, at the worse of t+1 and t+16",
            list(_worse_horizon(fitted)),
            needs=3,
        ),
        Finding(
            "Fewer than 1 of its rollouts in 100 diverge",
            "",
            "the share that diverge, with Wilson's interval over trajectories",
            list(_divergence(results)),
        ),
        Finding(
            "It beats linear extrapolation on equations that it was not trained on",
            "",
            "its error over that of linear",
            list(unseen.tests(unseen.between(MODEL, "linear"), [16], below=1)),
        ),
        Finding(
            "A language model beats linear extrapolation",
            "",
            "its error over that of linear, at the longest context and at a rollout's last step",
            sweeps.against("linear", vary="N_T") + sweeps.against("linear", **ROLLOUT),
        ),
    ]


def _floored(pairs: Pairs, rival: str, horizon: int) -> dict[str, Estimate]:
    """The paired ratio on each data set, as it would be if neither error were below the floor."""
    errors = pairs.results.metrics.query(
        "experiment == @pairs.experiment and metric == 'nrmse' and horizon == @horizon"
    )
    means = errors.groupby(["dataset", "model", "variant"])["value"].mean()
    ratios = {}
    for row in pairs.between(MODEL, rival).query("horizon == @horizon").itertuples():
        ours = means[row.dataset, MODEL, row.variant]
        theirs = means[row.dataset, rival, row.against_variant]
        lift, ratio = max(1, FLOOR / theirs), pairs.estimate(row)
        least = FLOOR / max(theirs, FLOOR)
        low, high = (max(each / lift, least) for each in (ratio.low, ratio.high))
        ratios[row.dataset] = Estimate(
            max(ours, FLOOR) / max(theirs, FLOOR), low, high, ratio.doubt
        )
    return ratios


def _median_ratios(pairs: Pairs) -> Iterator[Test]:
    for horizon in HORIZONS:
        if ratios := list(_floored(pairs, "icnpde", horizon).values()):
            value, low, high = np.median([(r.value, r.low, r.high) for r in ratios], axis=0)
            doubt = max(each.doubt for each in ratios)
            yield Test(f"t+{horizon}", Estimate(value, low, high, doubt), below=1 / 3)


def _worse_horizon(pairs: Pairs) -> Iterator[Test]:
    near, far = (_floored(pairs, "terms", horizon) for horizon in HORIZONS)
    for dataset in filter(far.__contains__, near):
        worse = max(near[dataset], far[dataset], key=lambda ratio: ratio.high)
        yield Test(dataset, worse, below=0.5)


def _divergence(results: Results) -> Iterator[Test]:
    """A bootstrap of zeros would give an interval of no width."""
    from scipy.stats import binomtest

    rows = results.metrics.query(
        "experiment == 'fitted' and model == @MODEL and metric == 'diverged'"
    )
    last = rows.sort_values("horizon", ascending=False, kind="stable").drop_duplicates("dataset")
    if total := int(last["n"].sum()):
        share = (last["value"] * last["n"]).sum() / total
        low, high = binomtest(round(share * total), total).proportion_ci(method="wilson")
        yield Test(f"{total} trajectories", Estimate(share, low, high, few(total)), below=0.01)
