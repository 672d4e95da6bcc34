"""Unwritten frames, uneven times and imaginary rounding are mended, and true data is not."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pdecast
from pdecast import PdecastError
from pdecast.api.opening import context_of
from pdecast.api.preprocess.earlier import lengthened
from pdecast.api.preprocess.own_files import OwnFiles
from pdecast.sources.readers.choices import Choices

T, X = 0.1 * np.arange(48), np.arange(64) * np.pi / 32
NOISE = np.random.default_rng(0).normal(size=(48, 64))


def exact(t=T):
    """Of u_t = -0.7 u_x + 0.02 u_xx."""
    t = np.asarray(t)[:, None]
    return sum(np.exp(-0.02 * k**2 * t) * np.sin(k * (X - 0.7 * t) + k**2) / k for k in range(1, 6))


def run(u, t=T, **others):
    fields = {name: (("time", "x"), values) for name, values in {"u": u, **others}.items()}
    return xr.Dataset(fields, {"time": t, "x": X})


def blank(values, start, fill=0.0):
    values = values.copy()
    values[start:] = fill
    return values


RAIN = np.maximum(exact() - 0.5, 0)


@settings(max_examples=30)
@given(
    st.integers(2, 47),
    st.sampled_from([np.nan, 0, -999, 1e20, 9.969209968386869e36]),
    st.booleans(),
)
def test_the_last_written_frames_are_used(written, fill, masked):
    u = np.where(masked & (X < 1), np.nan, exact())
    context = lengthened(context_of(run(blank(u, written, fill))))
    np.testing.assert_array_equal(context.frames[:, 0], u[:written])
    assert "never written" in context.notes[0]


@pytest.mark.parametrize(
    "data",
    [
        run(blank(NOISE, 40)),
        run(blank(300 + exact(), 40)),
        run(blank(blank(exact(), 40), 44, np.nan)),
        run(blank(RAIN, 40), v=blank(exact(), 40)),
        run(exact(), v=blank(exact(), 40, np.nan)),
        run(blank(exact(), 40), v=0 * exact()),
    ],
    ids=["noise", "large mean", "zeros then NaN", "with rain", "one field", "with a zero field"],
)
def test_other_unwritten_ends(data):
    assert context_of(data).selection.context[-1] == 39


def test_a_short_run_from_rest_in_a_long_file():
    u = blank(np.resize(exact() * T[:, None], (1000, 64)), 20)
    assert context_of(run(u, np.arange(1000.0))).selection.context[-1] == 19


@pytest.mark.parametrize("fill", [0, -1, np.nan])
@pytest.mark.parametrize("written", [10, 47])
@pytest.mark.parametrize("options", [{}, {"dt": 0.1}])
def test_times_may_be_unwritten_too(tmp_path, fill, written, options):
    np.savez(tmp_path / "a.npz", u=blank(exact(), written).T, t=blank(T, written, fill), x=X)
    result = pdecast.forecast(tmp_path / "a.npz", 1, method="persistence", **options)
    np.testing.assert_array_equal(result["u"][0], exact()[written - 1])
    assert result["time"].item() == pytest.approx(T[written])


def test_a_netcdf_file_whose_writer_stopped(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(*each) for each in {"time": 48, "x": 64}.items()]
        file.createVariable("time", "i4", dims[:1])[:21] = np.arange(21)
        file.createVariable("u", "f4", dims)[:20] = exact()[:20]
    assert context_of(path).selection.context[-1] == 19


def test_unwritten_frames_are_not_trained_on(tmp_path):
    run(blank(exact(), 40)).to_netcdf(tmp_path / "a.nc")
    as_stored = {"skip": 0, "every": 1, "frames": None, "shape": None, "join": None}
    (stream,) = OwnFiles(name="a", choices=Choices(), **as_stored).streams([tmp_path / "a.nc"])
    assert stream.frames == 40


@pytest.mark.parametrize(
    "data",
    [
        run(0 * RAIN),
        run(np.maximum(exact() + 1 - T[:, None], 0)),
        run(np.maximum(4 - T[:, None], 0) * (2 + np.sin(X))),
        run((T[-1] - T[:, None]) * np.sin(X + 1)),
        run(np.round(np.exp(-2 * T[:, None]) * np.sin(X), 3)),
        run((300 + np.exp(-4 * T[:, None]) * np.sin(X)).astype("f4")),
        run(blank(np.maximum(NOISE, 0), 45)),
        run(blank(RAIN, 40), v=exact()),
        run(T[:, None] + 0 * X),
    ],
    ids=["dry", "dries up", "drains", "swings", "rounded", "settles", "showers", "one", "uniform"],
)
def test_a_field_may_truly_become_uniform(data):
    context = context_of(data)
    assert (context.selection.context[-1], context.notes) == (47, ())


def test_rain_that_stops_at_once_is_asked_about_unless_its_frames_are_picked():
    data = run(blank(RAIN, 40))
    with pytest.raises(PdecastError, match=r"never written, give --frames 24:40; .* 32:48"):
        context_of(data)
    assert not pdecast.forecast(data, 2, method="persistence", frames=slice(32, 48))["u"].any()


def test_picked_frames_are_never_moved():
    picked = {"frames": slice(32, 48)}
    assert context_of(run(blank(exact(), 45)), **picked).selection.context[-1] == 47
    with pytest.raises(PdecastError, match="all NaN in frame 45, as if that was never written"):
        context_of(run(blank(exact(), 45, np.nan)), **picked)


@pytest.mark.parametrize(
    "times",
    [
        *(np.delete(T / 2, dropped) for dropped in (32, 42, 46, [38, 39], [36, 43])),
        np.cumsum(0.005 * 1.08 ** np.arange(40)),
        np.cumsum(0.5 * 0.9 ** np.arange(30)),
        np.append(T[:40], T[40] + T[:8] / 2),
        np.delete(500 + T / 2, 42).astype("f4"),
    ],
)
def test_uneven_frames_are_interpolated_where_that_is_accurate(times):
    context = lengthened(context_of(run(exact(times - times[0]), times)))
    even = context.clock.at(np.arange(1 - len(context.frames), 1))
    assert even[-1] == times[-1]
    np.testing.assert_allclose(context.frames[:, 0], exact(even - times[0]), atol=1e-4)
    assert "interpolated" in context.notes[0]


def test_a_dropped_frame_leaves_the_forecast_on_the_files_own_clock():
    data = run(exact()).drop_isel(time=42)
    result = pdecast.forecast(data, 32, method="terms")
    np.testing.assert_allclose(result["time"], 0.1 * np.arange(48, 80))
    np.testing.assert_allclose(result["u"], exact(result["time"]), atol=1e-4)
    monthly = run(exact(), xr.date_range("2000", periods=48, freq="MS")).drop_isel(time=42)
    result = pdecast.forecast(monthly.copy(data={"u": 0 * monthly["u"]}), 2, method="linear")
    assert list(result["time"].values) == list(np.array(["2004-01", "2004-02"], "M8[ns]"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (run(NOISE).drop_isel(time=42), "interpolation errs by"),
        (run(exact(10 * T)).drop_isel(time=42), "interpolation errs by"),
        (run(exact(), v=1e-9 * NOISE).drop_isel(time=42), "interpolation errs by"),
        (run(exact()).drop_isel(time=range(36, 42)), "too far to interpolate"),
        (run(exact()).isel(time=[0, 1, 2, 5]), "too few to interpolate"),
    ],
)
def test_uneven_frames_are_refused_where_it_is_not(data, cause):
    with pytest.raises(PdecastError, match=f"too uneven in time: .*{cause}"):
        context_of(data)


@pytest.mark.parametrize(
    ("u", "fields"),
    [
        (exact() + 1e-4j * NOISE, 1),
        (exact() + 1e-4j * np.cos(32 * X + 50 * T[:, None]), 1),
        (1e4 + exact() + 1e-2j * NOISE, 1),
        (np.where(X < 1, np.nan, exact() + 1e-5j * NOISE), 1),
        (exact() + 1e-5j * exact(T + 1), 2),
        (exact() + 1e-5j * np.sin(X - 30 * T[:, None]), 2),
        (exact() + 0.1j * NOISE, 2),
        (NOISE + 1e-4j * NOISE[::-1], 2),
    ],
    ids=["white", "sawtooth", "mean", "masked", "small", "fast", "large", "rough like the real"],
)
def test_an_imaginary_part_is_rounding_if_it_is_small_and_has_no_structure(u, fields):
    assert len(context_of(run(u)).grid.fields) == fields


@pytest.mark.parametrize(("fill", "frames"), [(np.nan, 41), (np.nan, 48), (0.0, 48)])
def test_a_frame_that_was_begun_and_not_finished(fill, frames):
    u = blank(exact(), 41, fill)[:frames]
    u[40, 20:] = fill
    assert context_of(run(u, T[:frames])).selection.context[-1] == 39


def test_unwritten_frames_between_boundary_values():
    u = blank(exact(), 40)
    u[:, [0, -1]] = 5, 1
    assert context_of(run(u)).selection.context[-1] == 39
