"""Files that look like something that they are not."""

import h5py
import numpy as np
import pytest
import xarray as xr

import pdecast
from pdecast import PdecastError
from pdecast.api.opening import context_of

T, X = 0.01 * np.arange(20), np.arange(32) / 32
U = np.sin(2 * np.pi * (X - T[:, None]))


def opened(tmp_path, dataset, **options):
    dataset.to_netcdf(tmp_path / "a.nc")
    return pdecast.open(tmp_path / "a.nc", **options)


def wave(**attrs):
    return xr.Dataset({"u": (("time", "x"), U.copy(), attrs)}, {"time": T, "x": X})


def test_two_components_are_not_a_complex_number(tmp_path):
    pair = wave().assign(u=(("time", "x", "comp"), np.stack([U, 2 * U], axis=-1)))
    np.testing.assert_array_equal(opened(tmp_path, pair)["u_1"][0], 2 * U)


@pytest.mark.parametrize("depth", [2 + X**2, 2 + np.cos(9 * X)])
def test_a_profile_saved_beside_x_is_not_its_coordinate(tmp_path, depth):
    np.savez(tmp_path / "a.npz", u=U, t=T, x=X, depth=depth)
    np.testing.assert_array_equal(pdecast.open(tmp_path / "a.npz")["x"], X)
    np.testing.assert_array_equal(pdecast.open(tmp_path / "a.npz")["depth"], depth)


def test_what_describes_the_grid_is_no_static_field(tmp_path):
    z, waves = np.arange(6.0), np.fft.fftfreq(32)
    plane = wave().expand_dims(z=z, axis=2)
    mesh = dict(zip("XZ", np.meshgrid(X, z, indexing="ij"), strict=True))
    extras = {name: (("x", "z"), values) for name, values in mesh.items()} | {
        "x_centers": ("x", X + 1 / 64),
        "edges": (("x", "component"), np.stack([X, X + 1 / 32], axis=1)),
        "east": ("x", X, {"units": "degrees_east"}),
        "kx": ("x", waves),
        "K2": (("x", "z"), np.fft.fftshift(waves[:, None] ** 2 + np.fft.fftfreq(6) ** 2)),
        "k": ("x", 2 + np.sin(X)),
    }
    plane["x"].attrs["bounds"] = "edges"
    assert list(opened(tmp_path, plane.assign(extras)).coords) == ["time", "x", "z", "k"]


def test_given_spacings_keep_the_files_direction_and_restarts(tmp_path):
    saved = wave().isel(x=slice(None, None, -1), time=np.r_[0:12, 9:20])
    found = pdecast.explain(opened(tmp_path, saved, dt=0.01, dx=1 / 32))
    assert found.equations == {"u": {"u_x": pytest.approx(-1, rel=1e-3)}}


def test_a_gap_in_numbered_frames_is_noticed(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"x": X, **{f"step_{n}/u": U[n] for n in [*range(12), *range(15, 20)]}})
    context = context_of(tmp_path / "a.h5")
    np.testing.assert_allclose(context.frames[:, 0], U[1:], atol=1e-7)


def test_an_unknown_axis_is_never_silently_space(tmp_path):
    members = wave().expand_dims(nu=np.arange(8.0))
    with pytest.raises(PdecastError, match=r"nu of u .* is ambiguous"):
        opened(tmp_path, members)
    members.transpose("time", ...).to_netcdf(tmp_path / "b.nc")
    assert "nu is taken as a space axis" in pdecast.open(tmp_path / "b.nc").attrs["assumed"][0]


def test_k_beside_i_is_a_grid_index(tmp_path):
    indexed = xr.Dataset({"u": (("time", "k", "i"), np.ones((20, 6, 7)))}, {"time": T})
    assert opened(tmp_path, indexed)["u"].dims[2:] == ("k", "i")


@pytest.mark.parametrize(
    "attrs",
    [
        {"valid_range": [-1.0, 0.99]},
        {"valid_min": -2.0},
        {"valid_range": np.int16([-100, 100]), "scale_factor": 0.01},
    ],
)
def test_values_outside_the_valid_range_are_masked(tmp_path, attrs):
    land = wave(**attrs)
    land["u"][:, 3] = -999
    masked = np.isnan(opened(tmp_path, land)["u"][0])
    assert np.array_equal(masked, land["u"] == -999)


def test_tiny_units_do_not_make_noise_look_predictable():
    noise = wave().assign(u=(("time", "x"), np.random.default_rng(0).normal(size=U.shape)))
    usual, tiny = (pdecast.forecast(size * noise, 4)["expected_error"] for size in (1, 1e-12))
    assert usual.min() > 0.5
    np.testing.assert_allclose(tiny, usual, rtol=1e-3)


def test_keywords_that_cannot_work_say_what_does(tmp_path):
    data = opened(tmp_path, wave())
    with pytest.raises(PdecastError, match=r"slice\(33, 49\)"):
        pdecast.forecast(data, frames="0:16")
    with pytest.raises(PdecastError, match=r"to pdecast\.open"):
        pdecast.forecast(data, time_axis=0)
