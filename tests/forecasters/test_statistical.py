from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdecast.errors import PdecastError
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.statistical.dmd import Dmd
from pdecast.forecasters.statistical.seasonal import Seasonal
from pdecast.trajectories.grid import Axis, Grid


def on_cells(count, interval=1.0, unit="", fields=("u",)):
    return Grid((Axis("x", np.arange(count), "wall"),), interval, fields, time_unit=unit)


def springs(count):
    """Three masses: six modes in three numbers, so only delays can hold them."""
    squares, shapes = np.linalg.eigh([[2.0, -1, 0], [-1, 3, -1], [0, -1, 2.5]])
    waves = np.cos(0.1 * np.sqrt(squares) * np.arange(count)[:, None] + [1, 2, 4])
    return (waves @ shapes.T)[None, :, None]


def test_dmd_with_delays_continues_masses_on_springs():
    frames = springs(48)
    values = Dmd().forecast(frames[:, :16], 32, on_cells(3)).values
    np.testing.assert_allclose(values, frames[:, 16:], atol=1e-5)


def test_auto_chooses_dmd_for_a_long_record():
    frames = springs(72)
    forecast = Auto().forecast(frames[:, :40], 32, on_cells(3))
    assert forecast.method == ["dmd"]
    np.testing.assert_allclose(forecast.values, frames[:, 40:], atol=1e-5)


def test_dmd_chooses_a_rank_that_leaves_noise_out():
    random, t = np.random.default_rng(0), np.arange(132)[:, None]
    frames = (5 + np.cos(0.3 * t + random.uniform(0, 6, 200)))[None, :, None]
    noisy = frames + 0.1 * random.standard_normal(frames.shape)
    values = Dmd().forecast(noisy[:, :100], 32, on_cells(200)).values
    assert np.std(values - frames[:, 100:]) < 0.1 / 2


def test_no_mode_of_dmd_runs_away():
    t, x = np.arange(20)[:, None], np.arange(8)
    frames = (1.2**t * np.cos(0.5 * t + x))[None, :, None]
    assert np.abs(Dmd().forecast(frames, 500, on_cells(8)).values).max() < 2 * np.abs(frames).max()


def test_seasonal_knows_the_year_from_the_frames_dates():
    t, x = np.arange(72)[:, None], np.arange(5)
    frames = (np.sin(np.pi * t / 6 + x) + 0.3 * np.cos(np.pi * t / 3) + 0.01 * x * t)[None, :, None]
    values = Seasonal().forecast(frames[:, :60], 12, on_cells(5, 30.42, "days")).values
    np.testing.assert_allclose(values, frames[:, 60:], atol=1e-9)


def test_seasonal_finds_a_period_that_is_no_whole_number_of_frames():
    phase = 2 * np.pi * np.arange(100)[:, None] / 17.3 + np.arange(5)
    frames = (np.sin(phase) + 0.4 * np.cos(2 * phase))[None, :, None]
    values = Seasonal().forecast(frames[:, :80], 20, on_cells(5)).values
    np.testing.assert_allclose(values, frames[:, 80:], atol=1e-4)


def test_an_anomaly_decays_as_it_has_before():
    random, anomalies = np.random.default_rng(0), [np.zeros(300)]
    for _ in range(479):
        anomalies.append(0.8 * anomalies[-1] + random.standard_normal(300))
    cycle = 9 * np.sin(np.pi * np.arange(482) / 6)[:, None]
    frames = (cycle[:480] + anomalies)[None, :, None]
    values = Seasonal().forecast(frames, 2, on_cells(300, 30.44, "days")).values[0, :, 0]
    shares = (values - cycle[480:]) @ anomalies[-1] / (anomalies[-1] @ anomalies[-1])
    assert shares == pytest.approx([0.8, 0.64], abs=0.04)


@given(
    st.sampled_from([Dmd, Seasonal]), st.integers(3, 30), st.integers(1, 4), st.integers(-30, 30)
)
def test_masks_units_and_the_number_of_steps_change_nothing_else(method, count, cells, power):
    frames = np.random.default_rng(count).standard_normal((1, count, 2, cells + 1)).cumsum(axis=1)
    frames[..., 0] = np.nan
    grid = replace(on_cells(cells + 1, fields=("u", "v")), mask=np.isnan(frames[0, 0]))
    values, units = method().forecast(frames, 6, grid).values, np.array([[1], [2.0**power]])
    assert (np.isnan(values) == grid.mask).all()
    np.testing.assert_allclose(
        method().forecast(frames * units, 2, grid).values / units, values[:, :2], atol=1e-9
    )


@pytest.mark.parametrize("method", [Dmd, Seasonal])
def test_frames_that_never_change_are_held_and_two_are_too_few(method):
    frames = np.full((1, 5, 1, 4), 3.0)
    assert (method().forecast(frames, 2, on_cells(4)).values == 3).all()
    with pytest.raises(PdecastError, match="too few frames"):
        method().forecast(frames[:, :2], 2, on_cells(4))
