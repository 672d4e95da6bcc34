from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from builders import tiny_model
from pdecast.experiments.llm.baselines import classical, of_trained
from pdecast.experiments.llm.journal import JOURNAL, read_journal, run_sweep
from pdecast.experiments.llm.summary import mean_interval, slope, summarise
from pdecast.experiments.llm.sweeps import Design
from pdecast.experiments.llm.tasks import Posed
from pdecast.forecasters.llm.hub import PromptTooLongError

SWEEP = Design(vary="N_T", values=(2, 4), starts=3)
TASK = Design(vary="step").tasks("heat")[10]
SOLUTION = TASK.solve([0, 1])


def errors(posed):
    return {entry.model: entry.scores["rmse"] for entry in classical(posed)}


@given(st.integers(0, 999), st.booleans())
def test_under_causal_the_future_changes_nothing_in_the_prompt(seed, words):
    altered = SOLUTION.copy()
    altered[:, TASK.hidden] += np.random.default_rng(seed).normal(size=(2, 10, 14))

    def prompts(protocol, solution):
        return Posed(TASK, protocol, [0, 1], solution).prompts(words)

    assert prompts("causal", altered) == prompts("causal", SOLUTION)
    assert prompts("authors", altered) != prompts("authors", SOLUTION)


def test_causal_scores_against_the_unquantised_truth_so_the_floor_is_a_bound():
    posed = Posed(TASK, "causal", [0, 1], SOLUTION)
    assert (posed.truth == SOLUTION[:, 16:]).all()
    found = errors(posed)
    assert (found["floor"] > 0).all()
    assert (found["floor"] <= found["persistence"]).all()


def test_a_prompt_in_words_states_the_equation_before_the_same_numbers():
    posed = Posed(TASK, "causal", [0, 1], SOLUTION)
    words, numbers = posed.prompts(words=True)[0].split("\n")
    assert "u_t = 0.01 u_xx" in words
    assert numbers == posed.prompts()[0]


def test_at_a_fixed_step_a_longer_context_does_not_help_persistence():
    tasks = Design(vary="context", values=(2, 40), n_t=40).tasks("allen_cahn").values()
    short, long = (errors(Posed(task, "causal", [0], task.solve([0]))) for task in tasks)
    assert short["persistence"] == pytest.approx(long["persistence"], rel=0.1)


def test_in_2d_the_classical_schemes_beat_persistence():
    task = Design(vary="N_T", values=(10,), n_x=4).tasks("allen_cahn_2d")[10]
    found = errors(Posed(task, "causal", [0], task.solve([0])))
    assert max(found["FTCS"], found["IMEX"]) < found["persistence"] / 3


def test_a_trained_network_competes_only_where_it_has_its_context():
    network = tiny_model(TASK.grid, context=16)
    for shown, entries in {16: 1, 8: 0}.items():
        posed = Posed(replace(TASK, shown=range(shown)), "causal", [0, 1], SOLUTION)
        found = list(of_trained("icnpde", network, 16, posed))
        assert [entry.scores["rmse"].shape for entry in found] == [(2, 10)] * entries


def test_finished_starts_survive_an_interruption(tmp_path):
    asked = []

    def contestant(posed, stop_at=None):
        if (posed.task.n_t, posed.starts) == stop_at:
            raise KeyboardInterrupt
        asked.extend((posed.task.n_t, start) for start in posed.starts)
        return classical(posed)

    with pytest.raises(KeyboardInterrupt):
        run_sweep(tmp_path, SWEEP, "heat", "causal", partial(contestant, stop_at=(4, [2])), 2)
    with (tmp_path / JOURNAL).open("a") as file:
        file.write('{"x": 4, "sta')
    run_sweep(tmp_path, SWEEP, "heat", "causal", contestant, 3)
    everything = [(x, start) for x in (2, 4) for start in range(3)]
    assert asked == [(line["x"], line["start"]) for line in read_journal(tmp_path)] == everything


def test_a_task_that_is_too_long_is_noted_and_the_others_are_run(tmp_path):
    def contestant(posed):
        if posed.task.n_t == 2:
            raise PromptTooLongError("too long")
        return classical(posed)

    assert run_sweep(tmp_path, SWEEP, "heat", "causal", contestant, 1) == ["N_T = 2: too long"]
    assert {line["x"] for line in read_journal(tmp_path)} == {4}


@given(st.integers(0, 99), st.integers(2, 9))
def test_intervals_are_students(seed, count):
    values = np.random.default_rng(seed).normal(size=count)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval(values)[1:] == pytest.approx(tuple(expected))


def test_a_slopes_interval_holds_the_true_slope_95_times_in_100():
    x, rng = np.array([10.0, 20, 40]), np.random.default_rng(0)
    fits = [slope(x, rng.lognormal(0, 0.3, (3, 6)) / x[:, None]) for _ in range(500)]
    assert np.mean([f["ci_low"] < -1 < f["ci_high"] for f in fits]) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(("nats", "appear"), [((1, 2, 0.5), 1), ((3, 2, 1), 0), ((1, 2, 3), 0)])
def test_the_three_stages_need_a_peak_between_the_first_and_the_last(nats, appear):
    labels = dict.fromkeys(["experiment", "equation", "model", "protocol", "decoder"], "")
    scores = pd.DataFrame({"x_value": [2, 4, 10], "value": nats, "start": 0} | labels)
    found = summarise(scores.assign(x_name="N_T", metric="nats_codes")).set_index("metric")["value"]
    assert (found["stages_codes"], found["rise_codes"]) == (appear, nats[1] - nats[0])
