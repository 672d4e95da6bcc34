"""Our solvers, codes and scores against the numbers that the authors published."""

import pytest

from pdecast.experiments.llm.baselines import classical
from pdecast.experiments.llm.journal import read_journal, run_sweep
from pdecast.experiments.llm.published import published, published_for
from pdecast.experiments.llm.summary import COLUMNS, scores_of, summarise
from pdecast.experiments.llm.sweeps import PRESETS, Design

CHEAP = published()[~published()["model"].str.match("Llama|Phi|SmolLM")]


def design_of(experiment, **changes):
    preset = {k: v for k, v in PRESETS[experiment].items() if k not in ("repeats", "equations")}
    return Design(**preset | changes)


def classical_table(folder, design, equation):
    run_sweep(folder, design, equation, "authors", classical, design.starts)
    scores = scores_of(read_journal(folder), design.vary)
    return summarise(scores.assign(experiment="", equation=equation, protocol="authors"))


@pytest.mark.parametrize(
    ("experiment", "equation"), sorted(CHEAP.groupby(["experiment", "equation"]).groups)
)
def test_every_published_floor_and_baseline_is_matched_within_1_percent(
    tmp_path, experiment, equation
):
    theirs = CHEAP.query("experiment == @experiment and equation == @equation")
    theirs = theirs.assign(model=theirs["model"].str.removesuffix("_recomputed"))
    ours = classical_table(tmp_path, design_of(experiment), equation)
    both = theirs.merge(ours, how="left", on=[*COLUMNS[1:6], "n_ic"])
    assert (both["value_y"] / both["value_x"]).between(0.99, 1.01).all()
    limits = both.dropna(subset="ci_low_x")
    assert (limits["ci_low_y"] / limits["ci_low_x"]).between(0.99, 1.01).all()


def test_the_slopes_of_ftcs_and_persistence_are_those_of_the_published_means(tmp_path):
    table = classical_table(tmp_path, design_of("nt_sweep"), "allen_cahn")
    slopes = table.query("metric == 'slope'").set_index("model")["value"]
    assert slopes[["FTCS", "persistence"]].tolist() == pytest.approx([-0.78, -1.0], abs=0.006)


@pytest.mark.parametrize(
    ("design", "experiments"),
    [
        (design_of("nt_sweep", values=(4, 6), starts=2), {"nt_sweep", "entropy"}),
        (design_of("rollout", steps=3), {"rollout", "rollout_entropy"}),
        (design_of("rollout_single_ic"), {"rollout_single_ic"}),
        (design_of("rollout15"), {"rollout15"}),
        (design_of("nt_sweep", n_x=10), set()),
        (design_of("rollout", shown=8), set()),
        (design_of("fixed_step"), set()),
    ],
)
def test_published_curves_are_offered_only_for_the_same_tasks(design, experiments):
    assert set(published_for(design, "allen_cahn")["experiment"]) == experiments
