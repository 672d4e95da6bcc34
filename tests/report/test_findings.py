"""Verdicts follow the data. The papers' own tables are the data here."""

import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdecast.report.estimate import Estimate
from pdecast.report.experiment import ExperimentSection
from pdecast.report.findings import icnpde, llm, own, verdicts
from pdecast.report.findings.evidence import scoreboard
from pdecast.report.findings.verdicts import OPEN, REFUTED, SUPPORTED, Finding
from pdecast.report.gallery import Gallery
from pdecast.report.results import Results


def verdicts_of(claims, folder):
    return dict(enumerate((each.verdict for each in claims.findings(Results(folder))), start=1))


def test_the_papers_tables_support_its_claims_but_for_joint_training(as_published):
    found = verdicts_of(icnpde, as_published())
    assert [n for n in found if found[n] == SUPPORTED] == [1, 2, 7, 8]
    assert [n for n in found if found[n] == REFUTED] == [10]


def test_with_the_models_swapped_they_do_not(as_published):
    swapped = {"model": {"icnpde": "avit", "avit": "icnpde"}}
    found = verdicts_of(icnpde, as_published(change=lambda table: table.replace(swapped)))
    assert {found[n] for n in (1, 2, 7)} == {REFUTED}


def test_a_few_trajectories_decide_nothing(as_published):
    assert set(verdicts_of(icnpde, as_published(trajectories=3)).values()) == {OPEN}


def test_a_theta_that_ignores_its_context_decides_nothing(as_published):
    assert set(verdicts_of(icnpde, as_published(swap=0.01)).values()) == {OPEN}


def test_one_seed_does_not_decide_the_first_claim(as_published):
    found = verdicts_of(icnpde, as_published(seeds=1))
    assert (found[1], found[2]) == (OPEN, SUPPORTED)


def test_improved_models_stand_beside_a_verdict_and_do_not_make_it(as_published, description):
    folder = as_published()
    (folder / "study.json").write_text(json.dumps(description | {"as_published": []}))
    first = icnpde.findings(Results(folder))[0]
    assert (first.verdict, first.beside.verdict) == (OPEN, SUPPORTED)


def test_models_that_lose_to_persistence_decide_nothing(as_published):
    def with_persistence(table):
        first = table.drop_duplicates(["experiment", "dataset", "horizon"])
        return pd.concat([table, first.assign(model="persistence", variant="", nrmse=1e-5)])

    assert set(verdicts_of(icnpde, as_published(change=with_persistence)).values()) == {OPEN}


def test_a_claim_against_four_baselines_is_not_supported_by_three(as_published):
    folder = as_published(change=lambda table: table[table["model"] != "fno"])
    assert verdicts_of(icnpde, folder)[7] == OPEN


def test_one_data_set_decides_no_claim_about_most(as_published):
    found = verdicts_of(icnpde, as_published(change=lambda t: t[t["dataset"] == "burgers"]))
    assert {found[n] for n in (1, 2, 10)} == {OPEN}


def test_losing_to_a_trivial_method_counts_even_if_both_lose_to_persistence(as_published):
    errors = {"model": ["persistence", "linear", "icnpde_fit"], "nrmse": [0.1, 0.5, 4]}
    task = pd.DataFrame({"experiment": "unseen", "dataset": "euler", "variant": ""} | errors)
    table = task.merge(pd.DataFrame({"horizon": [1, 16]}), how="cross")
    assert verdicts_of(own, as_published(change=lambda _: table))[6] == REFUTED


def test_an_entropy_that_peaks_late_is_not_the_three_stages(llm_as_published):
    table = pd.read_csv(llm_as_published / "llm.csv")
    late = (table["metric"] == "nats_truncated") & (table["x_value"] == 20)
    table.loc[late, ["value", "ci_low", "ci_high"]] += 2
    table.to_csv(llm_as_published / "llm.csv", index=False)
    assert verdicts_of(llm, llm_as_published)[5] == REFUTED


def test_the_stages_name_each_measure_and_say_if_a_fixed_step_shows_the_opposite(llm_as_published):
    table = pd.read_csv(llm_as_published / "llm.csv")
    fixed = table.query("experiment == 'nt_sweep'").assign(experiment="fixed_step")
    rise = fixed["metric"] == "rise_truncated"
    fixed.loc[rise, ["value", "ci_low", "ci_high"]] = -1, -2, -0.5
    pd.concat([table, fixed]).to_csv(llm_as_published / "llm.csv", index=False)
    stages = llm.findings(Results(llm_as_published))[4]
    assert (stages.verdict, stages.reversals) == (SUPPORTED, 1)
    difference, ratio = stages.by_measure
    assert "less that at 2" in difference
    assert "over the highest" in ratio


def test_each_test_of_the_weights_counts_those_of_its_own_runs(as_published):
    results = Results(as_published())
    entries = results.entries.query("experiment in ['joint', 'single']")
    weights = {("joint", "icnpde"): 200, ("single", "icnpde"): 30}
    for each in entries.itertuples():
        results.runs[each.run] = {"weights": weights.get((each.experiment, each.model), 100)}
    duel = icnpde.Duel.of(results, as_published=True)
    tests = icnpde._with_fewer_weights(duel, icnpde._one_frame_ahead(duel), True).tests
    assert {(t.label.split()[0], t.label.split()[4], t.estimate.doubt) for t in tests} == {
        ("joint,", "2.00", "IC-NPDE is not that much smaller here"),
        ("single,", "0.30", ""),
    }


def test_a_tests_figure_stands_the_same_way_round_in_the_table_that_it_links_to(as_published):
    results = Results(as_published())
    results.study["experiments"]["substeps"]["show"] = ["errors"]
    untouched, substeps = Finding("", "", "", []), icnpde.findings(results)[7]
    cited = [source for test in substeps.tests for source in test.estimate.sources]
    with Gallery(results.folder) as gallery:
        section = ExperimentSection(results, gallery, "substeps", cited, {}).content()
        board = scoreboard({"IC-NPDE": [untouched, substeps]}, gallery)
    ((claim,),), ratios = board["groups"].values(), section["datasets"]["euler"]["tables"][1]
    assert (claim["number"], board["left_out"]) == (2, 1)
    (evidence,) = claim["evidence"].values()
    assert len(evidence.table.rows) == 2
    for ours, _, _, parts, _ in evidence.table.rows.values():
        top, bottom = map(float, parts.value.split(" / "))
        assert top / bottom == pytest.approx(float(ours.value), rel=0.01)
        assert ours.links == ((ratios.anchor, ours.value),)
        assert (ours.value, ours.low) in [
            (r[0].value, r[0].low) for r in ratios.table.rows.values()
        ]
    assert (results.folder / "tables/study/findings-all.tex").read_text("utf-8").isascii()


def test_the_authors_language_models_bear_out_their_claims(llm_as_published):
    found = llm.findings(Results(llm_as_published))
    # They publish no persistence on the Chebyshev grid.
    assert [n for n, each in enumerate(found, start=1) if each.verdict != SUPPORTED] == [11]
    slopes = [found[n].tests[0].estimate.value for n in (0, 1, 3)]
    assert slopes == pytest.approx([-0.77, 0.55, 1.34], abs=0.02)


@pytest.mark.parametrize(
    ("ours", "rival", "ratio"), [(1e-3, 1e-2, 0.1), (1e-6, 1e-3, 0.1), (1e-5, 1e-9, 1)]
)
def test_errors_below_the_floor_count_as_equal(as_published, ours, rival, ratio):
    task = {"experiment": "fitted", "dataset": "burgers", "variant": "", "horizon": 1}
    table = pd.DataFrame(task | {"model": ["icnpde_fit", "terms"], "nrmse": [ours, rival]})
    (test,) = own.findings(Results(as_published(change=lambda _: table)))[2].tests
    assert (test.estimate.low, test.estimate.high) == pytest.approx((ratio, ratio), rel=0.01)
    # Unless both are at the floor, the ratio is as unsure as the one that is above it.
    assert (test.estimate.low < test.estimate.high) == (ratio != 1)


@pytest.mark.parametrize(
    ("outcomes", "needs", "verdict"),
    [
        ("", "all", OPEN),
        ("++", "all", SUPPORTED),
        ("+?", "all", OPEN),
        ("++-", "all", REFUTED),
        ("++-", "most", SUPPORTED),
        ("+?-", "most", OPEN),
        ("+-", "most", REFUTED),
        ("++", 3, OPEN),
        ("+++-", 3, SUPPORTED),
    ],
)
def test_a_verdict_counts_the_tests_that_hold(outcomes, needs, verdict):
    estimates = {"+": Estimate(3, 2, 4), "?": Estimate(3, 0.9, 4), "-": Estimate(0.5, 0.4, 0.6)}
    tests = [verdicts.Test("", estimates[each], above=1) for each in outcomes]
    assert Finding("", "", "", tests, needs).verdict == verdict


@given(st.floats(1e-9, 1e9), st.floats(1e-9, 1e9), st.floats(1, 10), st.floats(1, 10))
def test_a_ratio_is_no_surer_than_either_part(top, bottom, one, other):
    ratio = Estimate(top, top / one, top * one) / Estimate(bottom, bottom / other, bottom * other)
    assert max(one, other) * 0.999 < ratio.high / ratio.value < one * other * 1.001
    assert math.isnan((Estimate(top) / Estimate(bottom, bottom, bottom)).low)
