"""A field that is linear in time is forecast exactly by `linear`, however it was stored."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pdecast
from pdecast import PdecastError
from pdecast.api.preprocess.context import prepare
from pdecast.api.verification import verify
from pdecast.sources.readers.arrange import arrange
from pdecast.sources.readers.choices import Choices

X, T = np.arange(32) * 2 * np.pi / 32, 0.1 * np.arange(20)


def field(formula, t=T, x=X):
    t, x = (xr.DataArray(v, {name: v}, name) for name, v in {"time": t, "x": x}.items())
    return formula(t, x).transpose("time", "x").copy().rename("u")


def ramp(t, x):
    return np.sin(x + 1) + t * np.cos(2 * x)


def wave(t, x):
    return np.sin(x - t)


def context_of(data, **window):
    return prepare(arrange(data.to_dataset(), Choices()), **window)


def assert_continues_the_ramp(result, times):
    np.testing.assert_allclose(result["time"], times)
    np.testing.assert_allclose(result["u"], field(ramp, times, result["x"].values), atol=1e-9)


def test_importing_the_package_or_the_command_loads_no_array_library():
    code = "import pdecast.cli, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@given(st.integers(12, 70), st.booleans(), st.booleans(), st.integers(0, 11), st.integers(2, 20))
def test_any_order_of_points_comes_back_as_it_was(cells, repeated, descending, shift, frames):
    x = np.roll(np.linspace(0, 2 * np.pi, cells, endpoint=repeated), shift)[:: 1 - 2 * descending]
    data = field(ramp, T[:frames], x)
    (axis,) = context_of(data).grid.axes
    assert axis.periodic
    np.testing.assert_allclose(axis.points, np.sort(x)[: cells - repeated])
    result = pdecast.forecast(data.T, 3, method="linear")
    np.testing.assert_array_equal(result["x"], x)
    assert_continues_the_ramp(result, 0.1 * (frames + np.arange(3)))


def test_a_stretched_axis_keeps_its_points():
    x = np.pi * (1 - np.cos(np.linspace(0, np.pi, 24)))
    (axis,) = context_of(field(ramp, x=x)).grid.axes
    np.testing.assert_array_equal(axis.points, x)
    assert not axis.periodic


@pytest.mark.parametrize(
    ("window", "times"),
    [
        ({"frames": slice(2, 8)}, [0.8, 0.9]),
        ({"frames": slice(None, -5)}, [1.5, 1.6]),
        ({"frames": slice(1, 12, 3)}, [1.3, 1.6]),
        ({"frames": slice(1, 12), "every": 3}, [1.3, 1.6]),
        ({"every": 4}, [2.3, 2.7]),
    ],
)
def test_frames_and_every_pick_the_context(window, times):
    assert_continues_the_ramp(pdecast.forecast(field(ramp), 2, method="linear", **window), times)


@pytest.mark.parametrize("restart", [14, 11])
def test_a_restart_gives_the_context_of_an_unbroken_run(restart):
    broken = field(wave, np.concatenate([T[:15], T[restart:]]))
    np.testing.assert_array_equal(context_of(broken).frames, context_of(field(wave)).frames)


def test_slightly_uneven_times_are_interpolated_to_high_order():
    times = T + np.random.default_rng(0).uniform(-0.015, 0.015, len(T))
    context = context_of(field(wave, times), frames=slice(12))
    even = times[11] + context.grid.interval * np.arange(-11, 6)
    np.testing.assert_allclose(context.frames[:, 0], field(wave, even[:12]), atol=1e-9)
    errors = verify(context, field(wave, even[12:]).values[None, :, None])
    assert len(errors.forecast) == 5
    assert errors.forecast.max() < 1e-8 < 0.09 < errors.persistence.min()


def test_even_times_that_were_saved_to_three_decimals_are_not_interpolated():
    data = field(wave, T / 3).assign_coords(time=np.round(T / 3, 3))
    context = context_of(data, frames=slice(12))
    np.testing.assert_array_equal(context.frames[:, 0], data[:12])
    assert verify(context, data.values[None, 12:, None]).forecast.tolist() == [0] * 8


def test_times_rounded_to_float32_are_not_interpolated():
    data = field(wave).assign_coords(time=(500 + T).astype(np.float32))
    np.testing.assert_array_equal(context_of(data).frames[:, 0], data[-16:])


@pytest.mark.parametrize("frequency", ["6h", "D", "30D", "MS", "ME", "3MS", "YS", "YE"])
@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_calendars_are_continued(frequency, calendar):
    dates = xr.date_range("1999-01-01", periods=34, freq=frequency, calendar=calendar)
    result = pdecast.forecast(field(ramp).assign_coords(time=dates[:20]), 14, method="linear")
    assert list(result.indexes["time"]) == list(dates[20:])
    np.testing.assert_allclose(result["u"], field(ramp, 0.1 * np.arange(20, 34)), atol=1e-9)


def test_durations_are_continued():
    data = field(ramp).assign_coords(time=pd.to_timedelta(np.arange(20) * 90, "min"))
    assert pdecast.forecast(data, 1, method="linear")["time"] == np.timedelta64(30, "h")


def test_a_region_across_the_date_line_is_one_piece():
    data = field(ramp).rename(x="lon").assign_coords(lon=(165 + np.arange(32) + 180) % 360 - 180)
    np.testing.assert_array_equal(context_of(data).grid.axes[0].points, 165 + np.arange(32))


def test_complex_fields_are_split_unless_the_imaginary_part_is_round_off():
    u = field(ramp).assign_attrs(units="V")
    result = pdecast.forecast(u.copy(data=u * (1 - 2j)), 1, method="linear")
    np.testing.assert_allclose(result["u_imag"], -2 * result["u_real"])
    assert result["u_imag"].units == "V"
    assert_continues_the_ramp(pdecast.forecast(u + 1e-9j, 1, method="linear"), [2.0])


def test_a_mask_constant_fields_and_a_large_mean_survive_auto():
    u = field(wave)
    data = xr.Dataset({"sea": u.where(u.x > 1), "zero": 0 * u, "p": (1e4 + u).astype("f4")})
    result = pdecast.forecast(data, 4)
    assert (result["sea"].isnull() == (u.x <= 1)).all()
    assert (result["zero"] == 0).all()
    assert abs(result["p"] - 1e4 - field(wave, result["time"].values)).max() < 0.05


@pytest.mark.parametrize("spoil", [np.nan, np.inf, 1j, X], ids=["nan", "inf", "complex", "slope"])
def test_later_frames_and_their_times_never_influence_the_forecast(spoil):
    clean = field(wave) + 0j
    spoiled = clean.assign_coords(time=np.concatenate([T[:12], T[4:12] ** 2]))
    spoiled = spoiled.copy(data=np.concatenate([clean[:12], clean[12:] + spoil]))
    first, second = (pdecast.forecast(data, 3, frames=slice(12)) for data in (clean, spoiled))
    xr.testing.assert_identical(first, second)


def test_true_errors_stop_where_the_file_stops_making_sense():
    data = field(ramp)
    data[15, 3] = np.nan
    context = context_of(data, frames=slice(12))
    errors = verify(context, field(ramp, T[12:]).values[None, :, None])
    assert errors.forecast.tolist() == [0, 0, 0]


def test_a_trajectory_is_picked_and_the_default_is_noted():
    data = xr.concat([field(wave), field(ramp)], "member")
    assert_continues_the_ramp(pdecast.forecast(data, 1, method="linear", trajectory=1), [2.0])
    assert "trajectory 0 of 2" in pdecast.forecast(data, 1, method="linear").assumed[0]


def test_explain_uses_the_names_and_units_of_the_data():
    data = field(lambda t, x: np.exp(np.sin(x - 2 * t)), T / 4).rename("dye").rename(x="s")
    equations = pdecast.explain(data.assign_coords(s=10 * X)).equations
    assert equations == {"dye": {"dye_s": pytest.approx(-20, rel=1e-3)}}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (field(wave)[:1], {}, "too few frames"),
        (field(wave), {"frames": slice(30, 40)}, "too few frames"),
        (field(wave, 15 * T).drop_isel(time=12), {}, "too uneven in time: the step after t = 16.5"),
        (field(wave).where(lambda u: u > -0.9), {}, "gaps that move"),
        (field(wave).where(lambda u: u.time < 1.85, np.inf), {}, "infinite in frame 19"),
        (field(wave) * np.nan, {}, "all NaN"),
        (field(wave, x=X // 1), {}, "not a box"),
        (field(wave), {"steps": 0}, "--steps"),
        (field(wave), {"every": 0}, "--every"),
        (field(wave), {"frames": slice(None, None, -1)}, "step of --frames"),
        (field(wave), {"trajectory": 1}, "no trajectory 1"),
        (field(wave), {"method": "magic"}, "unknown method"),
        (field(wave), {"method": "icnpde"}, "--checkpoint"),
        (field(wave), {"method": "linear", "checkpoint": "run"}, "no --checkpoint"),
    ],
)
def test_refusals_name_their_cause(data, options, cause):
    with pytest.raises(PdecastError, match=cause):
        pdecast.forecast(data, **options)


def test_a_path_gives_what_its_opened_data_gives_and_a_trained_run_is_a_checkpoint(tmp_path):
    axes = {"time": 0.1 * np.arange(64), "x": np.arange(16) * np.pi / 8}
    wave = xr.Dataset({"u": (list(axes), np.sin(axes["x"] - axes["time"][:, None]))}, axes)
    wave.to_netcdf(path := tmp_path / "wave.nc")
    found = pdecast.inspect(path, frames=slice(8))
    assert (found["context"]["frames"], found["axes"]["x"]["periodic"]) == (list(range(8)), True)
    assert pdecast.inspect(wave, frames=slice(8))["axes"] == found["axes"]
    xr.testing.assert_identical(pdecast.forecast(path, 2), pdecast.forecast(pdecast.open(path), 2))

    trained = pdecast.train(str(path), tmp_path / "run", method="unet", minutes=0.03)
    assert list(trained.errors) == ["unet", "persistence", "linear", "terms"]
    assert "NRMSE" in str(trained)
    forecast = pdecast.forecast(path, 2, method="unet", checkpoint=trained.run)
    assert forecast.attrs["method"] == "unet"
