import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import unit_grid
from pdecast.evaluation.rollouts import score_rollouts
from pdecast.scores import nrmse, vrmse


def frames(seed, space=(6, 5)):
    return np.random.default_rng(seed).normal(size=(2, 3, 4, *space))


@given(st.integers(0, 999), st.lists(st.integers(2, 5), min_size=1, max_size=3))
def test_a_zero_forecast_scores_one_and_the_truth_zero(seed, space):
    truth = frames(seed, space) + 3
    assert nrmse(np.zeros_like(truth), truth) == pytest.approx(1, abs=1e-6)
    assert not nrmse(truth, truth).any()


def test_fields_count_equally_whatever_their_size():
    truth = np.ones((1, 1, 2, 4)) * [[1], [1000]]
    assert nrmse(truth + 0.5, truth).item() == pytest.approx((0.5 + 0.0005) / 2)


def test_vrmse_ignores_the_mean_and_uses_the_sample_variance():
    truth = np.array([1.0, 2, 3, 4, 5]).reshape(1, 1, 1, 5) + 1000
    assert vrmse(truth + 1, truth).item() == pytest.approx(1 / np.sqrt(2.5))


def test_masked_cells_are_left_out_but_a_nan_forecast_is_not():
    truth = np.array([2.0, np.nan, 2.0]).reshape(1, 1, 1, 3)
    assert nrmse(truth + 1, truth).item() == pytest.approx(0.5)
    assert np.isnan(nrmse(np.roll(truth, 1), truth).item())


@given(st.integers(0, 999), st.lists(st.integers(-30, 30), min_size=4, max_size=4))
def test_no_score_depends_on_the_units_of_any_field(seed, powers):
    rng, grid = np.random.default_rng(seed), unit_grid((16,), "abcd")
    waves = np.sin(2 * np.pi * (grid.axes[0].points + rng.uniform(size=(2, 6, 4, 1))))
    stretches = np.split(waves, 3, axis=1)
    expected = score_rollouts(*stretches, grid)
    units = 10.0 ** np.array(powers)[:, None]
    for name, found in score_rollouts(*(units * each for each in stretches), grid).items():
        np.testing.assert_allclose(found, expected[name], rtol=1e-9, atol=1e-12, err_msg=name)
    assert expected["nrmse"].min() > 0.1


@pytest.mark.parametrize("round_off", [0, 1e-17])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_field_of_zeros_or_round_off_counts_for_nothing(round_off, unit):
    truth, forecast = frames(0)[:, :, :2], frames(1)[:, :, :2]
    truth[:, :, 0], forecast[:, :, 0] = 2, 3
    truth[:, :, 1] *= round_off
    forecast[:, :, 1] *= 1e-17
    assert nrmse(unit * forecast, unit * truth) == pytest.approx(0.25)
