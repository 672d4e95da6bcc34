"""Without `--frames`, the methods that gain from a long record get one."""

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pdecast
from pdecast.api import summary
from pdecast.api.forecasting import predict
from pdecast.api.opening import context_of
from pdecast.api.preprocess.earlier import lengthened

T, X = 0.1 * np.arange(100), np.arange(32) * np.pi / 16


def wave(t=T, x=X):
    return xr.Dataset({"u": (("time", "x"), np.sin(x - t[:, None]))}, {"time": t, "x": x})


def spoiled(place, value):
    data = wave()
    data["u"][place] = value
    return data


@pytest.mark.parametrize(
    ("data", "options", "frames"),
    [
        (wave(), {}, range(100)),
        (wave(), {"every": 4}, range(3, 100, 4)),
        (wave(), {"frames": slice(-16, None)}, range(84, 100)),
        (wave(T[:9]), {}, range(9)),
        (wave(0.1 * np.arange(600)), {}, range(88, 600)),
        (wave(np.delete(T, 30)), {}, range(30, 99)),
        (wave(np.append(0.9 * T[:40] + 0.4, T[40:])), {}, range(40, 100)),
        (wave(np.append(T[:50], T[40:])), {}, [*range(40), *range(50, 110)]),
        (wave().assign_coords(time=(500 + T).astype("f4")), {}, range(100)),
        (wave().assign_coords(time=xr.date_range("1990", periods=100, freq="MS")), {}, range(100)),
        (wave(T / 3).assign_coords(time=np.round(T / 3, 3)), {}, range(100)),
        (spoiled(np.s_[20, 3], np.nan), {}, range(21, 100)),
        (spoiled(np.s_[20:, 3], np.nan), {}, range(20, 100)),
        (spoiled(np.s_[83, 3], np.inf), {}, range(84, 100)),
        (spoiled(np.s_[10:13], 0), {}, range(13, 100)),
    ],
)
def test_the_record_goes_back_as_far_as_it_is_usable(data, options, frames):
    short = context_of(data, **options)
    long = lengthened(short)
    assert long.selection.context.tolist() == list(frames)
    np.testing.assert_array_equal(long.frames[:, 0], data["u"][list(frames)])
    np.testing.assert_array_equal(long.clock.at(np.arange(9)), short.clock.at(np.arange(9)))
    assert lengthened(long) is long


def test_large_frames_are_fewer():
    axes = {"time": T, "x": np.arange(512.0), "y": np.arange(512.0)}
    values = np.broadcast_to(np.sin(axes["x"]), (100, 512, 512))
    data = xr.Dataset({"u": (list(axes), values)}, axes)
    assert lengthened(context_of(data, periodic="none")).frames.size == 2**23


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_uneven_frames_are_put_on_the_clock_of_the_last_ones(seed):
    short = context_of(wave(T + np.random.default_rng(seed).uniform(-0.015, 0.015, len(T))))
    frames = lengthened(short).frames[:, 0]
    assert len(frames) > 95
    times = short.clock.at(np.arange(1 - len(frames), 1))
    np.testing.assert_allclose(frames, wave(times)["u"], atol=1e-8)


def test_an_unreadable_early_frame_ends_the_record(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update({"t": T, "x": X})
        u = file.create_dataset("u", data=wave()["u"], chunks=(1, 32), compression="gzip")
        u.id.write_direct_chunk((5, 0), b"not compressed")
    assert 5 < lengthened(context_of(path)).selection.context[0] < 50


def test_given_and_static_fields_go_with_it():
    data = wave().assign(v=2 * wave()["u"], H=("x", np.cos(X)))
    data["v"][9, 0] = np.nan
    long = lengthened(context_of(data, 6, given="v"))
    np.testing.assert_array_equal(long.frames[:, 0], data["u"][10:94])
    np.testing.assert_array_equal(long.grid.given["v"], data["v"][10:])
    np.testing.assert_array_equal(long.grid.static["H"], data["H"])


@pytest.mark.parametrize("periodic", [True, False])
def test_a_guessed_boundary_is_judged_again(periodic):
    """A pulse that came through the left end, or was turned over there, and is now far inside."""
    x, t = (np.arange(128) + 0.5) / 128, np.linspace(-0.3, 0.55, 60)[:, None]

    def pulse(offset):
        return np.exp(-((offset / 0.04) ** 2))

    u = pulse(x - t) + (pulse(x - 1 - t) if periodic else -pulse(x + t))
    short = context_of(xr.Dataset({"u": (("t", "x"), u)}, {"t": t[:, 0], "x": x}))
    (before,), (after,) = short.layout.alignments, lengthened(short).layout.alignments
    assert (before.guessed, after.guessed, after.axis.periodic) == (True, False, periodic)


def test_the_printout_shows_the_frames_that_each_method_read():
    context = context_of(wave())
    assert "100 frames, numbers 0 to 99" in summary.of_forecast(predict(context, 2, "dmd", None))
    assert "16 frames, numbers 84" in summary.of_forecast(predict(context, 2, "linear", None))
    assert len(pdecast.inspect(wave())["context"]["frames"]) == 16
