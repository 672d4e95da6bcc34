"""The IC-NPDE paper's claims. The published figures are ratios of those in its tables."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from pdecast.report.estimate import Estimate, Source
from pdecast.report.findings.pairs import Pairs, few, ignored_context
from pdecast.report.findings.verdicts import Finding, Test
from pdecast.report.results import Results

OTHER_BASELINES = ("unet", "fno", "diffusion")
# Errors within this ratio count as equal, where a claim says that something makes no difference.
SAME = 1.05
# The paper's 55 and 158 million weights are a little over a third.
A_THIRD = 0.4


@dataclass(frozen=True)
class Duel:
    """An IC-NPDE and an AViT, by the names that a study gives them."""

    results: Results
    model: str
    rival: str

    @classmethod
    def of(cls, results: Results, *, as_published: bool) -> Self:
        """A name is blank if the study has no such model."""
        published = results.study.get("as_published", [])

        def name_of(method: str) -> str:
            names = (n for n in results.names_of(method) if (n in published) == as_published)
            return next((name for name in names if name not in results.fixed_theta), "")

        return cls(results, name_of("icnpde"), name_of("avit"))

    def pairs(self, experiment: str) -> Pairs:
        return Pairs(self.results, experiment, needs_context=True)


def findings(results: Results) -> list[Finding]:
    """Judged on the architectures as published. Our improved ones stand beside them."""
    judged, improved = (_findings(Duel.of(results, as_published=each)) for each in (True, False))
    besides = (replace(each, setting="our improved models") for each in improved)
    return [replace(one, beside=other) for one, other in zip(judged, besides, strict=True)]


def _findings(duel: Duel) -> list[Finding]:
    # The paper's tables have four sets for joint training, five for single, and three with both.
    is_broad = any(
        duel.pairs(name).between(duel.rival, duel.model)["dataset"].nunique() >= 4
        for name in ("joint", "single")
    )
    return [
        Finding(
            "IC-NPDE beats AViT one frame ahead",
            "3.6 to 20 times when trained jointly; 0.83 to 5.1 when trained on one set",
            "AViT's error over IC-NPDE's",
            next_frame := _one_frame_ahead(duel),
            "most",
            is_broad,
        ),
        Finding(
            "It beats AViT in most rollouts",
            "in 24 of 36 cases, by 0.63 to 3.0 times",
            "AViT's error over IC-NPDE's",
            list(_against_avit(duel, [4, 8, 16, 32])),
            "most",
            is_broad,
        ),
        _with_fewer_weights(duel, next_frame, is_broad),
        Finding(
            "It learns from fewer samples",
            "1 epoch to reach 1% error on diffusion-reaction, where AViT needs 50",
            "the samples that it needs to match AViT's best validation error, over those that "
            "AViT needs; the limits are the validations on either side, not a 95% interval",
            list(_samples_needed(duel)),
        ),
        Finding(
            "It suffers less under translation",
            "AViT degrades faster; shown in a figure only",
            "the growth of AViT's error at its worst shift, over that of IC-NPDE's",
            list(_translation(duel)),
        ),
        Finding(
            "θ clusters by physics, and not by the start",
            "two clusters form, one for each viscosity; shown in a figure only",
            "the share of contexts whose nearest θ has the same parameter",
            list(_clusters(duel)),
        ),
        _finetuned(duel),
        _substeps(duel),
        _sizes(duel),
        Finding(
            "Joint training beats training on one set",
            "0.56, 0.65 and 0.95: the paper's own tables contradict it",
            "its error when trained alone over that when trained jointly",
            _variants(duel, "joint_vs_single", "trained_in=single", "trained_in=joint", above=1),
            "most",
            duel.pairs("joint_vs_single").covers(3),
        ),
        Finding(
            "AdamW is no better than Adan",
            "stated without a figure",
            "its error with AdamW over that with Adan",
            _variants(duel, "optimizer", "optimizer=adamw", "optimizer=adan", above=1 / SAME),
        ),
    ]


def _against_avit(duel: Duel, horizons: list[int], seeds: int = 1) -> Iterator[Test]:
    for pairs in map(duel.pairs, ("joint", "single")):
        rows = pairs.between(duel.rival, duel.model)
        yield from pairs.tests(rows[rows["seeds"] >= seeds], horizons, pairs.experiment, above=1)


def _one_frame_ahead(duel: Duel) -> list[Test]:
    """The paper's main claim is not left to the luck of one seed."""
    repeated = list(_against_avit(duel, [1], seeds=2))
    return repeated or [test.doubted("one seed") for test in _against_avit(duel, [1])]


def _variants(duel: Duel, name: str, one: str, other: str, **bounds: float) -> list[Test]:
    pairs = duel.pairs(name)
    rows = pairs.within(duel.model, one, other)
    return list(pairs.tests(rows, [1], f"{one} / {other}", **bounds))


def _runs(duel: Duel, experiment: str, dataset: str) -> list[str]:
    """The finished runs of IC-NPDE and of AViT, or none."""
    entries, names = duel.results.entries, [duel.model, duel.rival]
    entries = entries[
        entries["run"].isin(duel.results.runs) & (entries["experiment"] == experiment)
    ]
    entries = entries[entries["dataset"] == dataset]
    firsts = entries.drop_duplicates("model").set_index("model")["run"]
    return firsts[names].tolist() if set(names) <= set(firsts.index) else []


def _with_fewer_weights(duel: Duel, next_frame: list[Test], is_broad: bool) -> Finding:
    """Each test is held to the weights of the two runs that it compares."""
    tests = []
    for test in next_frame:
        (source,) = test.estimate.sources
        if runs := _runs(duel, source.section, *source.detail):
            ours, theirs = (duel.results.runs[run]["weights"] for run in runs)
            label = f"{test.label}, with {ours / theirs:.2f} times AViT's weights"
            doubt = "IC-NPDE is not that much smaller here" if ours / theirs > A_THIRD else ""
            tests.append(replace(test, label=label).doubted(doubt))
    claim, measure = "It does so with a third of the weights", "AViT's error over IC-NPDE's"
    return Finding(claim, "55 million against 158", measure, tests, "most", is_broad)


def _samples_needed(duel: Duel) -> Iterator[Test]:
    results, single = duel.results, duel.pairs("single")
    curves = results.entries.query("experiment == 'learning_curves'")
    for dataset in curves["dataset"].unique():
        if not (runs := _runs(duel, "learning_curves", dataset)):
            continue
        ours, theirs = (_validation(results, run, dataset) for run in runs)
        needed, enough = theirs.idxmin(), ours.index[ours <= theirs.min()]
        first = min(enough, default=math.inf)
        before = max(ours.index[ours.index < first], default=0)
        tested = single.between(duel.rival, duel.model).query("dataset == @dataset")
        doubt = next((single.estimate(row).doubt for row in tested.itertuples()), "not evaluated")
        label, seen = (f"{dataset}, not yet matched", before) if enough.empty else (dataset, first)
        ratios = seen / needed, before / needed, first / needed
        sources = (Source("learning_curves", "learning"),)
        yield Test(label, Estimate(*ratios, doubt, sources, (seen, needed)), below=1)


def _validation(results: Results, run: str, dataset: str) -> pd.Series:
    curve = results.curve(run).query("split == 'validation' and dataset == @dataset")
    return curve.set_index("samples")["loss"]


def _translation(duel: Duel) -> Iterator[Test]:
    pairs = duel.pairs("translation")
    still = pairs.rows.query("model == against_model and against_variant == 'shift=0'")
    worst = still.query("horizon == 1").sort_values("ratio").groupby(["dataset", "model"]).tail(1)
    for dataset, rows in worst.groupby("dataset"):
        growth = {row.model: pairs.estimate(row) for row in rows.itertuples()}
        if {duel.model, duel.rival} <= growth.keys():
            yield Test(dataset, growth[duel.rival] / growth[duel.model], above=1)


def _clusters(duel: Duel) -> Iterator[Test]:
    results = duel.results
    scores = results.metrics.query("metric == 'neighbour_agreement' and model == @duel.model")
    for (run, dataset), rows in scores.groupby(["run", "dataset"]):
        if (contexts := results.of_run(run, f"embedding-{dataset}.csv")) is None:
            continue
        source = Source(rows["experiment"].iloc[0], "readout", (dataset, run))
        by_step = {
            int(row.variant.rpartition("=")[2]): Estimate.of(
                row, few(row.n) or ignored_context(results, run), source
            )
            for row in rows.itertuples()
        }
        trained = by_step[max(by_step)]
        chance = (contexts["parameter"].value_counts(normalize=True) ** 2).sum()
        yield Test(f"{run}, {dataset}, against chance", trained, above=chance)
        if 0 in by_step and len(by_step) > 1:
            measure = "that share after training, over that of the untrained network"
            gain = Test(f"{run}, {dataset}", trained / by_step[0], above=1, measure=measure)
            yield gain.doubted("that is perfect already" if by_step[0].value == 1 else "")


def _finetuned(duel: Duel) -> Finding:
    pairs = duel.pairs("finetune")
    rows = {name: pairs.between(name, duel.model) for name in (duel.rival, *OTHER_BASELINES)}
    return Finding(
        "Fine-tuned, it beats all four baselines",
        "by 1.2 to 2.3 times at t+1, and 1.1 to 1.4 at t+16",
        "the baseline's error over IC-NPDE's",
        [test for name in rows for test in pairs.tests(rows[name], [1, 16], name, above=1)],
        complete=all(map(len, rows.values())),
    )


def _substeps(duel: Duel) -> Finding:
    counts = [
        int(each.partition("=")[2])
        for each in duel.pairs("substeps").variants(duel.model, "substeps=")
        if ";" not in each
    ]
    once = _variants(duel, "substeps", "substeps=0", "substeps=6", above=1)
    more = _variants(duel, "substeps", "substeps=6", f"substeps={max([7, *counts])}", below=SAME)
    return Finding(
        "Integrating beats a single application, and six substeps suffice",
        "0 against 6: 1.8; 6 against 62: 1.00",
        "the validation error with fewer substeps over that with more",
        once + more,
        complete=bool(once and more),
    )


def _sizes(duel: Duel) -> Finding:
    pairs = duel.pairs("size")

    def smallest_over_largest(key: str, **bounds: float) -> list[Test]:
        runs, entries = duel.results.runs, duel.results.entries
        entries = entries[(entries["experiment"] == "size") & (entries["model"] == duel.model)]
        weights = {e.variant: runs[e.run]["weights"] for e in entries.itertuples() if e.run in runs}
        sizes = sorted(
            set(pairs.variants(duel.model, key)) & weights.keys(), key=weights.__getitem__
        )
        return _variants(duel, "size", sizes[0], sizes[-1], **bounds) if sizes else []

    operator = smallest_over_largest("operator", above=1)
    hypernetwork = smallest_over_largest("hypernetwork", below=SAME)
    return Finding(
        "A larger operator helps, and a larger hypernetwork does not",
        "operator: 1.26; hypernetwork: 0.96",
        "the validation error of the smallest over that of the largest",
        operator + hypernetwork,
        complete=bool(operator and hypernetwork),
    )
