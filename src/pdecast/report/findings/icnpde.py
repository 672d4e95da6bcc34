"""The IC-NPDE paper's claims. The published figures are ratios of those in its tables."""

import math
from collections.abc import Iterator

import pandas as pd

from pdecast.report.findings.pairs import Pairs, few
from pdecast.report.findings.verdicts import Estimate, Finding, Test
from pdecast.report.results import Results

MODEL, RIVAL = "icnpde", "avit"
BASELINES = (RIVAL, "unet", "fno", "diffusion")
# Errors within this ratio count as equal, where a claim says that something makes no difference.
SAME = 1.05
# The paper's 55 and 158 million weights are a little over a third.
A_THIRD = 0.4


def findings(results: Results) -> list[Finding]:
    # The paper's tables have four sets for joint training, five for single, and three with both.
    is_broad = Pairs(results, "joint").covers(4) or Pairs(results, "single").covers(4)
    return [
        Finding(
            "IC-NPDE beats AViT one frame ahead",
            "3.6 to 20 times when trained jointly; 0.83 to 5.1 when trained on one set",
            "AViT's error over IC-NPDE's",
            next_frame := list(_against_avit(results, [1])),
            "most",
            is_broad,
        ),
        Finding(
            "It beats AViT in most rollouts",
            "in 24 of 36 cases, by 0.63 to 3.0 times",
            "AViT's error over IC-NPDE's",
            list(_against_avit(results, [4, 8, 16, 32])),
            "most",
            is_broad,
        ),
        _with_fewer_weights(results, next_frame, is_broad),
        Finding(
            "It learns from fewer samples",
            "1 epoch to reach 1% error on diffusion-reaction, where AViT needs 50",
            "the samples that it needs to match AViT's best validation error, over those that "
            "AViT needs; the interval is the gap between validations",
            list(_samples_needed(results)),
        ),
        Finding(
            "It suffers less under translation",
            "AViT degrades faster; shown in a figure only",
            "the growth of AViT's error at its worst shift, over that of IC-NPDE's",
            list(_translation(Pairs(results, "translation"))),
        ),
        Finding(
            "θ clusters by physics, and not by the start",
            "two clusters form, one for each viscosity; shown in a figure only",
            "how often the nearest θ has the same parameter",
            list(_clusters(results)),
        ),
        _finetuned(Pairs(results, "finetune")),
        _substeps(Pairs(results, "substeps")),
        _sizes(Pairs(results, "size")),
        Finding(
            "Joint training beats training on one set",
            "0.56, 0.65 and 0.95: the paper's own tables contradict it",
            "its error when trained alone over that when trained jointly",
            _variants(results, "joint_vs_single", "trained_in=single", "trained_in=joint", above=1),
            "most",
            Pairs(results, "joint_vs_single").covers(3),
        ),
        Finding(
            "AdamW is no better than Adan",
            "stated without a figure",
            "its error with AdamW over that with Adan",
            _variants(results, "optimizer", "optimizer=adamw", "optimizer=adan", above=1 / SAME),
        ),
    ]


def _against_avit(results: Results, horizons: list[int]) -> Iterator[Test]:
    for pairs in (Pairs(results, name) for name in ("joint", "single")):
        yield from pairs.tests(pairs.between(RIVAL, MODEL), horizons, pairs.experiment, above=1)


def _variants(results: Results, name: str, one: str, other: str, **bounds: float) -> list[Test]:
    pairs = Pairs(results, name)
    return list(pairs.tests(pairs.within(MODEL, one, other), [1], f"{one} / {other}", **bounds))


def _runs(results: Results, experiment: str, dataset: str | None = None) -> list[str]:
    """The finished runs of IC-NPDE and of AViT, or none."""
    entries = results.entries[results.entries["run"].isin(results.runs)]
    entries = entries[entries["experiment"] == experiment]
    entries = entries[entries["dataset"] == dataset] if dataset else entries
    firsts = entries.drop_duplicates("model").set_index("model")["run"]
    return [firsts[MODEL], firsts[RIVAL]] if {MODEL, RIVAL} <= set(firsts.index) else []


def _with_fewer_weights(results: Results, next_frame: list[Test], is_broad: bool) -> Finding:
    measure, tests = "AViT's error over IC-NPDE's", []
    # The paper counts the weights for one data set.
    if runs := _runs(results, "single") or _runs(results, "joint"):
        ours, theirs = (results.runs[run]["weights"] for run in runs)
        measure += f", which has {ours / theirs:.2f} times AViT's weights here"
        doubt = "IC-NPDE is not that much smaller here" * (ours / theirs > A_THIRD)
        tests = [test.doubted(doubt) for test in next_frame]
    claim = "It does so with a third of the weights"
    return Finding(claim, "55 million against 158", measure, tests, "most", is_broad)


def _samples_needed(results: Results) -> Iterator[Test]:
    single = Pairs(results, "single")
    curves = results.entries.query("experiment == 'learning_curves'")
    for dataset in curves["dataset"].unique():
        if not (runs := _runs(results, "learning_curves", dataset)):
            continue
        ours, theirs = (_validation(results, run, dataset) for run in runs)
        needed, enough = theirs.idxmin(), ours.index[ours <= theirs.min()]
        first = min(enough, default=math.inf)
        before = max(ours.index[ours.index < first], default=0)
        tested = single.between(RIVAL, MODEL).query("dataset == @dataset")
        doubt = next((single.estimate(row).doubt for row in tested.itertuples()), "not evaluated")
        value = (before if math.isinf(first) else first) / needed
        yield Test(dataset, Estimate(value, before / needed, first / needed, doubt), below=1)


def _validation(results: Results, run: str, dataset: str) -> pd.Series:
    curve = results.curve(run).query("split == 'validation' and dataset == @dataset")
    return curve.set_index("samples")["loss"]


def _translation(pairs: Pairs) -> Iterator[Test]:
    still = pairs.rows.query("model == against_model and against_variant == 'shift=0'")
    worst = still.query("horizon == 1").sort_values("ratio").groupby(["dataset", "model"]).tail(1)
    for dataset, rows in worst.groupby("dataset"):
        growth = {row.model: pairs.estimate(row) for row in rows.itertuples()}
        if {MODEL, RIVAL} <= growth.keys():
            yield Test(dataset, growth[RIVAL] / growth[MODEL], above=1)


def _clusters(results: Results) -> Iterator[Test]:
    scores = results.metrics.query("metric == 'neighbour_agreement' and model == @MODEL")
    for (run, dataset), rows in scores.groupby(["run", "dataset"]):
        if (contexts := results.of_run(run, f"embedding-{dataset}.csv")) is None:
            continue
        by_step = {
            int(row.variant.rpartition("=")[2]): Estimate.of(row, few(row.n))
            for row in rows.itertuples()
        }
        trained = by_step[max(by_step)]
        chance = (contexts["parameter"].value_counts(normalize=True) ** 2).sum()
        yield Test(f"{dataset}, against chance", trained, above=chance)
        if 0 in by_step and len(by_step) > 1:
            gain = Test(f"{dataset}, over the untrained network's", trained / by_step[0], above=1)
            yield gain.doubted("that is perfect already" * int(by_step[0].value == 1))


def _finetuned(pairs: Pairs) -> Finding:
    rows = {name: pairs.between(name, MODEL) for name in BASELINES}
    return Finding(
        "Fine-tuned, it beats all four baselines",
        "by 1.2 to 2.3 times at t+1, and 1.1 to 1.4 at t+16",
        "the baseline's error over IC-NPDE's",
        [test for name in rows for test in pairs.tests(rows[name], [1, 16], name, above=1)],
        complete=all(map(len, rows.values())),
    )


def _substeps(pairs: Pairs) -> Finding:
    counts = [
        int(each.partition("=")[2])
        for each in pairs.variants(MODEL, "substeps=")
        if ";" not in each
    ]
    variants = pairs.results, pairs.experiment
    once = _variants(*variants, "substeps=0", "substeps=6", above=1)
    more = _variants(*variants, "substeps=6", f"substeps={max([7, *counts])}", below=SAME)
    return Finding(
        "Integrating beats a single application, and six substeps suffice",
        "0 against 6: 1.8; 6 against 62: 1.00",
        "the ratio of validation errors",
        once + more,
        complete=bool(once and more),
    )


def _sizes(pairs: Pairs) -> Finding:
    def smallest_over_largest(key: str, **bounds: float) -> list[Test]:
        runs, entries = pairs.results.runs, pairs.results.entries.query("experiment == 'size'")
        weights = {e.variant: runs[e.run]["weights"] for e in entries.itertuples() if e.run in runs}
        sizes = sorted(set(pairs.variants(MODEL, key)) & weights.keys(), key=weights.__getitem__)
        return _variants(pairs.results, "size", sizes[0], sizes[-1], **bounds) if sizes else []

    operator = smallest_over_largest("operator", above=1)
    hypernetwork = smallest_over_largest("hypernetwork", below=SAME)
    return Finding(
        "A larger operator helps, and a larger hypernetwork does not",
        "operator: 1.26; hypernetwork: 0.96",
        "the validation error of the smallest over that of the largest",
        operator + hypernetwork,
        complete=bool(operator and hypernetwork),
    )
