import numpy as np
import pandas as pd
import pytest
from scipy import stats

from builders import distinct, noise, travelling_waves, unit_grid
from pdecast.errors import PdecastError
from pdecast.evaluation.intervals import LABELS, bootstrap_interval, summarise
from pdecast.evaluation.metrics import score_rollouts
from pdecast.evaluation.rollouts import JOURNAL, EvaluationSettings, evaluate
from pdecast.forecasters.trivial import Linear, Persistence
from pdecast.trajectories.contract import make_trajectories


def test_persistence_on_a_travelling_wave_scores_what_theory_says():
    result = evaluate(
        Persistence(), travelling_waves(3, frames=30), 16, EvaluationSettings(batch_size=5)
    )
    # Only these horizons fit into 30 frames.
    assert result.errors["horizon"].tolist() == [1, 4, 8] * 3
    expected = 2 * np.sin(np.pi * result.errors["horizon"] / 32)
    np.testing.assert_allclose(result.errors["nrmse"], expected, rtol=1e-5)
    np.testing.assert_allclose(result.errors["vrmse"], expected * np.sqrt(15 / 16), rtol=1e-5)
    assert result.sample["truth"].shape == (8, 1, 16)


def test_linear_extrapolation_is_exact_on_a_ramp():
    values = np.arange(20.0)[None, :, None, None] * [1, 2, 3, 4]
    ramp = make_trajectories(values, unit_grid((4,)), distinct(1))
    assert not evaluate(Linear(), ramp, 4, EvaluationSettings()).errors["nrmse"].any()


def test_a_forecaster_sees_the_context_and_no_later_frame():
    frame_numbers = np.arange(12.0)[None, :, None, None] * np.ones(4)
    seen = []

    class Spy(Persistence):
        def forecast(self, context, steps, grid):
            seen.extend(context[:, :, 0, 0].tolist())
            return super().forecast(context, steps, grid)

    data = make_trajectories(frame_numbers, unit_grid((4,)), distinct(1))
    result = evaluate(Spy(), data, 3, EvaluationSettings(horizons=(2,), windows=2))
    assert seen == [[2, 3, 4], [6, 7, 8]]
    assert result.errors["nrmse"].item() == pytest.approx((2 / 6 + 2 / 10) / 2)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30, 12.0])
def test_a_diverged_rollout_counts_as_ten_from_then_on(bad):
    truth = np.ones((2, 3, 1, 4), np.float32)
    forecast = 1.5 * truth
    forecast[0, 1] = bad
    scores = score_rollouts(forecast, truth, truth, unit_grid((4,)))
    np.testing.assert_allclose(scores["nrmse"], [[0.5, 10, 10], [0.5, 0.5, 0.5]], rtol=1e-6)
    assert scores["diverged"].tolist() == [[0, 1, 1], [0, 0, 0]]
    assert {each[0, 2] for name, each in scores.items() if name != "diverged"} == {10}


def test_a_shift_moves_context_and_truth_together_along_periodic_axes_only():
    data = noise(1, 6, unit_grid((8, 6), periodic=[False, True]))
    plain, shifted = (
        evaluate(Linear(), data, 4, EvaluationSettings(shift=cells)) for cells in (0, 2)
    )
    np.testing.assert_array_equal(shifted.sample["truth"], np.roll(plain.sample["truth"], 2, -1))
    pd.testing.assert_frame_equal(shifted.errors, plain.errors)
    with pytest.raises(PdecastError, match="needs a periodic axis"):
        evaluate(
            Linear(), noise(1, 6, unit_grid((8,), periodic=False)), 4, EvaluationSettings(shift=1)
        )


def test_diverged_rollouts_stay_in_the_mean_and_their_share_is_reported():
    errors = pd.DataFrame({"nrmse": [10, 0.1, 0.1, 0.2], "vrmse": 1.0, "diverged": [1, 0, 0, 0]})
    errors = errors.assign(**dict.fromkeys(LABELS, 1), start_id=range(4), drift=np.nan)
    table = summarise(errors).set_index("metric")
    assert table["value"].to_dict() == pytest.approx({"nrmse": 2.6, "vrmse": 1, "diverged": 0.25})
    assert set(table["n"]) == {4}


def test_the_interval_is_the_normal_one_for_a_large_sample():
    values = np.random.default_rng(0).normal(5, 2, size=400)
    half_width = 1.96 * values.std() / 20
    expected = (values.mean() - half_width, values.mean() + half_width)
    assert bootstrap_interval(values, np.arange(400)) == pytest.approx(
        expected, abs=0.08 * half_width
    )


def test_the_interval_of_a_skewed_sample_is_scipys():
    values = np.random.default_rng(0).lognormal(size=30)
    theirs = stats.bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap_interval(values, np.arange(30)) == pytest.approx(theirs, rel=0.03)


def test_more_trajectories_from_the_same_starts_do_not_narrow_the_interval():
    values, starts = np.random.default_rng(0).normal(size=12), np.arange(12)
    repeated = bootstrap_interval(np.tile(values, 9), np.tile(starts, 9))
    assert repeated == pytest.approx(bootstrap_interval(values, starts))


def test_one_start_gives_no_interval():
    assert np.isnan(bootstrap_interval(np.array([0.3, 0.4]), np.array([7, 7]))).all()


@pytest.mark.parametrize("count", [2, 3, 7])
def test_shards_add_up_to_the_whole_even_if_some_are_empty(count):
    data, settings = noise(5, 12, unit_grid((8,))), EvaluationSettings(windows=2, batch_size=3)
    whole = evaluate(Linear(), data, 4, settings)
    shards = [evaluate(Linear(), data, 4, settings, shard=(n, count)) for n in range(count)]
    joined = pd.concat((each.errors for each in shards if each.rollouts), ignore_index=True)
    pd.testing.assert_frame_equal(joined, whole.errors)
    assert [each.sample is not None for each in shards] == [True] + [False] * (count - 1)


def test_a_broken_off_evaluation_carries_on_and_ends_as_an_unbroken_one(tmp_path):
    data, settings = noise(5, 12, unit_grid((8,))), EvaluationSettings(windows=1, batch_size=2)
    asked = []

    class Killed(Linear):
        def forecast(self, context, steps, grid):
            asked.append(len(context))
            if len(asked) == 3:
                raise KeyboardInterrupt
            return super().forecast(context, steps, grid)

    with pytest.raises(KeyboardInterrupt):
        evaluate(Killed(), data, 4, settings, folder=tmp_path)
    with (tmp_path / JOURNAL).open("a") as journal:
        journal.write('{"rollout": [4, ')
    resumed = evaluate(Killed(), data, 4, settings, folder=tmp_path)
    unbroken = evaluate(Linear(), data, 4, settings)
    assert asked == [2, 2, 1, 1]
    pd.testing.assert_frame_equal(resumed.errors, unbroken.errors, check_exact=True)
    assert resumed.sample.identical(unbroken.sample)
