"""What `auto` promises beyond accuracy: honest errors, and no harm where it knows little."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pdecast
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.solvers import Box
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.backtest import far_origins, structure_function
from pdecast.forecasters.base import Forecast
from pdecast.forecasters.icnpde_fit import shipped
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.trust.growth import continued
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid

TIMES = np.arange(48.0)[:, None]


def line(points, boundary="periodic", fields=("u",)):
    return Grid((Axis("x", points, boundary),), 1.0, fields)


def labelled(values, x):
    return xr.DataArray(values, {"time": np.arange(len(values)), "x": x}, name="u")


def errors_of(result, truth):
    return nrmse(result["u"].values[None, :, None], truth[None, :, None])[0]


def breaking_wave():
    box = Box(2 * np.pi, 64, finer=8)
    start, linear = {"u": np.sin(box.x[0]) + 0.3}, [-0.01 * box.k2]
    solution = box.solve(start, linear, lambda u: [-u * box.d(u)], interval=0.04, substeps=12)
    return solution.frames, solution.grid


def blow_up():
    x = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return 1 / (1.5 + 0.5 * np.sin(x) - 0.04 * TIMES[:16, None]), line(x)


def wandering():
    steps = np.random.default_rng(0).standard_normal((16, 1, 3)).cumsum(axis=0).cumsum(axis=0)
    x = np.linspace(0, 1, 24)
    return steps @ np.cos(np.outer([1, 3, 7], x)), line(x, "wall")


@pytest.mark.parametrize("case", [breaking_wave, blow_up, wandering])
def test_the_first_frames_do_not_depend_on_the_steps(case):
    frames, grid = case()
    long, *shorter = (
        Auto(intervals=True).forecast(frames[None, :16], steps, grid) for steps in (32, 9, 1)
    )
    for short in shorter:
        for name in ("values", "expected_error", "low"):
            first = getattr(short, name)
            np.testing.assert_allclose(getattr(long, name)[:, : first.shape[1]], first, 1e-6, 1e-9)


def test_the_expected_error_rises_as_a_shock_forms():
    frames, grid = breaking_wave()
    forecast = Auto().forecast(frames[None, :16], 32, grid)
    true, expected = nrmse(forecast.values, frames[None, 16:])[0], forecast.expected_error[0]
    assert true[-1] > 100 * true[0]
    assert 1 / 5 < true[-1] / expected[-1] < 5


def test_the_expected_error_follows_chaos():
    box = Box(50, 96)
    flame = box.solve(
        {"u": box.random(3, 5)},
        [box.k2 - box.k2**2],
        lambda u: [-u * box.d(u)],
        interval=1.5,
        substeps=30,
        skip=60,
    )
    frames = with_noise(flame.frames[None], 0.02)
    forecast = Auto().forecast(frames[:, :16], 32, flame.grid)
    true, expected = nrmse(forecast.values, frames[:, 16:])[0], forecast.expected_error[0]
    assert true[-1] > 4 * true[0]
    assert np.abs(np.log(true / expected))[[0, 7, 31]].max() < np.log(3)


def plucked(x):
    def pulses(at):
        return sum(np.exp(-(((x - at + way * 0.02 * TIMES) / 0.04) ** 2)) for way in (-1, 1))

    return pulses(0.5) - pulses(-0.5) - pulses(1.5)


def test_a_wave_that_reaches_a_guessed_end_is_doubted():
    x = np.linspace(0, 1, 151)
    frames = plucked(x)
    result = pdecast.forecast(labelled(frames[:16], x), 32)
    true, expected = errors_of(result, frames[16:]), result["expected_error"].values
    held = nrmse(np.repeat(frames[None, 15:16, None], 32, 1), frames[None, 16:, None])[0]
    assert max(true[0], expected[0]) < 1e-4
    assert np.abs(np.log(true / expected))[[15, 31]].max() < np.log(3)
    assert true[31] < 1.2 * held[31]
    assert "reaches the ends of x" in result.attrs["warnings"]


@pytest.mark.parametrize("speed", [-0.015, 0.015])
def test_a_pulse_leaves_a_grid_that_spans_a_round_length(speed):
    x = np.linspace(0, 1, 161)
    frames = 1 + np.exp(-(((x - 0.5 - speed * (TIMES - 8)) / 0.04) ** 2))
    result = pdecast.forecast(labelled(frames[:16], x), 32)
    assert errors_of(result, frames[16:]).max() < 1e-3


def test_waves_that_mostly_go_one_way_are_not_cut_off_upstream():
    x = np.linspace(0, 1, 161)
    right, left = (np.exp(-(((x - 0.5 - v * TIMES) / 0.04) ** 2)) for v in (0.012, -0.012))
    frames = 0.7 * right + 0.3 * left
    result = pdecast.forecast(labelled(frames[:16], x), 20)
    assert (errors_of(result, frames[16:36]) < 10 * result["expected_error"] + 1e-4).all()


def test_stating_that_an_axis_is_periodic_removes_the_doubt():
    x = np.linspace(0, 1, 128, endpoint=False)
    frames = np.exp(-((((x - 0.3 - 0.02 * TIMES + 0.5) % 1 - 0.5) / 0.04) ** 2))
    guessed, stated = (
        pdecast.forecast(labelled(frames[:16], x), 32, **told) for told in ({}, {"periodic": "x"})
    )
    assert max(errors_of(each, frames[16:]).max() for each in (guessed, stated)) < 1e-5
    assert guessed["expected_error"][-1] > 0.1
    assert "--periodic x" in guessed.attrs["warnings"]
    assert stated["expected_error"][-1] < 1e-4
    assert not stated.attrs["warnings"]


def test_a_method_fades_where_its_error_passes_that_of_persistence():
    random = np.random.default_rng(2)
    frames, bias = random.standard_normal((1, 48, 1, 200)).cumsum(axis=1), random.normal(size=200)

    class Drifting:
        def forecast(self, context, steps, grid):
            later = frames[:, context.shape[1] :][:, :steps]
            return Forecast(later + 0.02 * bias * np.arange(1, steps + 1)[:, None, None] ** 2)

    grid = line(np.arange(200.0))
    forecast = Auto({"drifting": Drifting()}).forecast(frames[:, :16], 32, grid)
    ours, held = (nrmse(each, frames[:, 16:])[0] for each in (forecast.values, frames[:, 15:16]))
    assert forecast.shares[0]["drifting"][[0, 3, 31]] == pytest.approx([1, 1, 0])
    assert (ours < 1.2 * held).all()


@pytest.mark.parametrize("wet", [np.s_[:0], np.s_[:15], np.s_[15:]])
def test_rain_that_is_absent_or_stops_or_starts_has_a_sensible_estimate(wet):
    x, rain = np.arange(40.0), np.zeros((24, 40))
    rain[wet] = np.maximum(8 * np.exp(-((x - 9 - 0.7 * TIMES[:24]) ** 2) / 20) - 1, 0)[wet]
    forecast = Auto(intervals=True).forecast(rain[None, :16, None], 8, line(x, "open"))
    assert forecast.low.min() >= 0
    np.testing.assert_array_equal(forecast.values[0, 0, 0], rain[15])
    if rain.any():
        assert 0.1 < forecast.expected_error.min() <= forecast.expected_error.max() < 2
    else:
        assert not forecast.expected_error.any()


def test_a_field_that_an_exact_equation_takes_below_zero_goes_there():
    x = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    frames = 3 + np.sin(x - 0.2 * TIMES) + 0.3 * np.cos(2 * x - 0.4 * TIMES) - 0.08 * TIMES
    assert frames[:16].min() > 0 > frames.min()
    forecast = Auto().forecast(frames[None, :16, None], 32, line(x))
    assert np.abs(forecast.values[0, :, 0] - frames[16:]).max() < 1e-4


def test_each_field_has_an_estimate_and_bounds_that_hold_nine_values_in_ten():
    x, random = np.linspace(0, 2 * np.pi, 128, endpoint=False), np.random.default_rng(1)
    wave = np.sin(x - 0.2 * TIMES) + 0.5 * np.cos(3 * x - 0.6 * TIMES)
    noise = {"u": 0.01, "v": 0.1}
    data = xr.Dataset(
        {
            k: labelled(wave + size * random.standard_normal(wave.shape), x)
            for k, size in noise.items()
        }
    )
    result = pdecast.forecast(data, 8, frames=slice(16), intervals=True)
    for name, size in noise.items():
        truth = data[name].values[16:24]
        assert result[f"{name}_expected_error"].values == pytest.approx(size / wave.std(), rel=0.6)
        inside = (result[f"{name}_low"] <= truth) & (truth <= result[f"{name}_high"])
        assert 0.8 < inside.mean() < 0.98


def test_a_few_frames_of_a_vibration_are_continued_exactly():
    squares, shapes = np.linalg.eigh([[3.0, -1, 0], [-1, 2, -1], [0, -1, 2]])
    frames = ([5, 2, 3] * np.cos(0.1 * np.sqrt(squares) * (100 + TIMES)) @ shapes.T)[None, :, None]
    forecast = Auto().forecast(frames[:, :16], 32, line(np.arange(3.0), "wall"))
    assert nrmse(forecast.values, frames[:, 16:]).max() < 1e-6


def test_a_resolved_solution_has_next_to_no_spread(exact):
    assert Terms(ensemble=True).forecast(exact.context, 8, exact.grid).spread.max() < 1e-5


@pytest.mark.parametrize("power", [0, 1, 2])
def test_errors_go_on_growing_as_they_did(power):
    errors = 1e-3 * np.arange(1.0, 33)[:, None] ** power
    assert continued(errors[:4], 32) == pytest.approx(errors)


def test_the_structure_function_of_a_ramp_is_its_lead():
    ramp = np.arange(20.0)[:, None, None] * np.ones((1, 5))
    assert structure_function(ramp)[:, 0] == pytest.approx(np.arange(1, 20))


@settings(max_examples=50)
@given(st.integers(3, 600), st.integers(1, 20))
def test_far_origins_leave_each_method_the_frames_that_it_needs(frames, needed):
    origins = far_origins(frames, needed)
    assert all(frames - origin >= needed for origin in origins)
    assert bool(origins) == (frames >= max(needed, 8) + 16)


RING = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def travelling(distances):
    return np.sin(RING - distances) + 0.4 * np.cos(3 * (RING - distances))


def true_and_expected(frames, grid, count=16, steps=32):
    forecast = Auto().forecast(frames[None, :count, None], steps, grid)
    truth = frames[None, count : count + steps, None]
    return nrmse(forecast.values, truth)[0], forecast.expected_error[0]


@pytest.mark.parametrize("frame", [13, 14])
def test_a_law_that_changes_in_the_last_frames_is_not_trusted(frame):
    frames = travelling(0.1 * TIMES) + 0.1 * np.maximum(TIMES - frame, 0) * np.cos(RING) ** 8
    true, expected = true_and_expected(frames, line(RING), steps=4)
    assert (true < 5 * expected).all()


def test_a_wave_that_has_just_changed_its_speed_is_not_trusted():
    frames = travelling(0.1 * TIMES + 0.05 * np.maximum(TIMES - 13, 0))
    true, expected = true_and_expected(frames, line(RING), steps=4)
    assert (true < 5 * expected).all()


def test_a_field_that_has_just_begun_to_move_is_expected_to_go_on():
    true, expected = true_and_expected(travelling(0.1 * np.maximum(TIMES - 14, 0)), line(RING))
    assert (true < 3 * expected)[:8].all()


def test_a_field_that_outgrows_its_context_is_followed():
    start = 1e-3 * (1.2 + np.sin(RING))
    growth = np.exp(0.15 * TIMES)
    frames = start * growth / (1 + start * (growth - 1))
    true, _ = true_and_expected(frames, line(RING))
    assert true.max() < 0.01


def test_four_masses_need_nearly_all_of_their_frames():
    squares, shapes = np.linalg.eigh(2.2 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1))
    frames = [5, 2, 3, 1] * np.cos(0.3 * np.sqrt(squares) * (7 + TIMES)) @ shapes.T
    assert true_and_expected(frames, line(np.arange(4.0), "wall"), count=14)[0].max() < 1e-6


def dated(values, calendar, step):
    times = xr.date_range(
        "2000", periods=len(values), freq=step, calendar=calendar, use_cftime=True
    )
    return xr.DataArray(values, {"time": times, "x": np.arange(values.shape[1])}, name="u")


@pytest.mark.parametrize(
    ("months", "calendar", "method"),
    [(14, "standard", "seasonal"), (120, "360_day", "seasonal"), (20, "standard", "auto")],
)
def test_a_year_is_as_well_forecast_as_by_its_climatology(months, calendar, method):
    random, phase = np.random.default_rng(0), np.pi / 6 * np.arange(months + 12)[:, None]
    cycle = 3 * np.sin(phase + RING) + np.cos(2 * phase)
    frames = 20 + cycle + 0.3 * random.standard_normal(cycle.shape)
    result = pdecast.forecast(dated(frames[:months], calendar, "MS"), 12, method=method)
    climatology = [
        frames[lead % 12 : months : 12].mean(axis=0) for lead in range(months, months + 12)
    ]
    assert np.std(result["u"].values - frames[months:]) < np.std(climatology - frames[months:])


def test_sunshine_returns_by_day_and_is_zero_at_night():
    height = np.maximum(np.sin(np.pi / 12 * (np.arange(120)[:, None] - 6.5)), 0)
    frames = height * np.random.default_rng(0).uniform(0.8, 1.2, (120, 6))
    forecast = pdecast.forecast(dated(frames[:96], "standard", "h"), 24)["u"].values
    np.testing.assert_array_equal(forecast == 0, frames[96:] == 0)
    assert np.abs(forecast - frames[96:]).max() < 0.4


def test_a_pulse_in_doubt_fades_to_the_quiet_level_and_not_to_where_it_was():
    x = np.linspace(0, 1, 129)
    string = 2 + sum(np.exp(-(((x - 0.5 + way * TIMES / 56) / 0.04) ** 2)) for way in (-1, 1))
    result = pdecast.forecast(labelled(string[:16], x), 32)
    where_it_was = string[15] > 2.5
    assert "reaches the ends" in result.attrs["warnings"]
    assert result["u"].values[8:, where_it_was].max() < 2.3


def test_the_network_is_not_tried_where_nothing_local_beats_persistence(monkeypatch):
    monkeypatch.setattr(shipped, "shipped_model", lambda: pytest.fail("it was loaded"))
    walk = np.random.default_rng(0).standard_normal((1, 16, 1, 2000)).cumsum(axis=1)
    assert Auto().forecast(walk, 4, line(np.arange(2000.0))).method == ["persistence"]
