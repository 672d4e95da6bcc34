"""Layouts that particular programs write, and arrays that can be read in more than one way."""

import json
import re
import zipfile
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr

import pdecast
from pdecast import PdecastError

SOLVERS = Path(__file__).parents[4] / "shared/data/solvers"
T, Y, X = 0.1 * np.arange(18), np.arange(20) * np.pi / 10, np.arange(24) * np.pi / 12
U = np.sin(X + Y[:, None] - T[:, None, None]) + np.cos(2 * Y[:, None] + T[:, None, None] - X) / 2
LINE = U[:, 0]


def assert_holds(data, **fields):
    assert list(data) == list(fields)
    for name, values in fields.items():
        np.testing.assert_array_equal(data[name][0], values)


def save_v5(path, variables):
    def converted(value):
        if not isinstance(value, list):
            return value
        if isinstance(value[0], dict):
            return np.array([tuple(each.values()) for each in value], [(k, "O") for k in value[0]])
        cells = np.empty(len(value), object)
        for place, each in enumerate(value):
            cells[place] = converted(each)
        return cells

    scipy.io.savemat(path, {name: converted(value) for name, value in variables.items()})


def save_v73(path, variables):
    def write(name, value):
        if isinstance(value, list) and isinstance(value[0], dict):
            return [write(f"{name}/{key}", [each[key] for each in value]) for key in value[0]]
        if isinstance(value, list):
            links = [[write(f"#refs#/{next(numbers)}", each).ref] for each in value]
            return file.create_dataset(name, data=links, dtype=h5py.ref_dtype)
        if np.size(value) == 0:
            file.create_dataset(name, data=np.uint64([0, 0])).attrs["MATLAB_empty"] = 1
            return file[name]
        return file.create_dataset(name, data=np.atleast_2d(value).T)

    numbers = iter(range(1000))
    with h5py.File(path, "w", userblock_size=512) as file:
        for each in variables.items():
            write(*each)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize("save", [save_v5, save_v73])
@pytest.mark.parametrize(
    ("variables", "fields"),
    [
        ({"u": list(U), "t": T}, {"u": U}),
        ({"u": list(U[:4]), "t": list(T[:4])}, {"u": U[:4]}),
        ({"u": [U, -U], "t": T}, {"u_1": U, "u_2": -U}),
        ({"u": [[each, -each] for each in U], "t": T}, {"u_1": U, "u_2": -U}),
        ({"u": [U], "t": T}, {"u": U}),
        ({"out": [{"t": t, "u": u} for t, u in zip(T[:5], U, strict=False)]}, {"u": U[:5]}),
        ({"u": [*U[:16], np.zeros(0), np.zeros(0)], "t": T[:16]}, {"u": U[:16]}),
    ],
    ids=["frames", "times too", "fields", "nested", "one", "struct array", "empty cells"],
)
def test_matlab_cells(tmp_path, save, variables, fields):
    save(tmp_path / "a.mat", variables | {"x": X, "y": Y})
    data = pdecast.open(tmp_path / "a.mat")
    assert_holds(data, **fields)
    np.testing.assert_array_equal(data["time"], T[: data.sizes["time"]])


def test_py_pde_storage_as_py_pde_wrote_it():
    if not (path := SOLVERS / "pypde_brusselator.h5").exists():
        pytest.skip(f"{path} is absent")
    data = pdecast.open(path)
    with h5py.File(path) as file:
        assert_holds(data, u=file["data"][:, 0], v=file["data"][:, 1])
    np.testing.assert_allclose(data["y"], np.arange(48) + 0.5)
    assert (data["x"].boundary, data.assumed) == ("wall", [])
    assert list(pdecast.open(path, axes="time,field,x,y")) == ["data_0", "data_1"]


def test_py_pde_vectors_bounds_and_spare_room(tmp_path):
    def encoded(about):
        return {key: json.dumps(value) for key, value in about.items()}

    grid = {"class": "CartesianGrid", "bounds": [[-1, 1], [0, 6]], "shape": [20, 24]}
    grid["periodic"] = [False, True]
    kinds = {"c": "ScalarField", "flow": "VectorField"}
    fields = [encoded({"class": kind, "label": name, "grid": grid}) for name, kind in kinds.items()]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"data": np.stack([U, 2 * U, 3 * U], axis=1), "times": T})
        file.attrs["field_attributes"] = json.dumps(encoded({"fields": fields}))
        file.attrs["data_length"] = "12"
    data = pdecast.open(tmp_path / "a.h5")
    assert_holds(data, c=U[:12], flow_x=2 * U[:12], flow_y=3 * U[:12])
    assert (data["x"][0], data["y"][0], data["y"].boundary) == (
        pytest.approx(-0.95),
        0.125,
        "periodic",
    )


def test_wrf(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "wrfout_d01", "w") as file:
        sizes = {"Time": None, "south_north": 20, "west_east": 24}
        for each in (sizes | {"DateStrLen": 19, "west_east_stag": 25}).items():
            file.createDimension(*each)
        file.DX, file.DY = 3000.0, 2000.0
        stamps = [list(f"2020-01-01_{hour:02}:00:00") for hour in range(18)]
        file.createVariable("Times", "S1", ("Time", "DateStrLen"))[:] = np.array(stamps, "S1")
        for name, values in {"XLAT": 45 + U[0], "XLONG": 8 + U[1]}.items():
            file.createVariable(name, "f4", tuple(sizes))[:] = values + 0 * U
        file.createVariable("T2", "f8", tuple(sizes))[:] = U
        file["T2"].coordinates = "XLONG XLAT"
        file.createVariable("U", "f8", ("Time", "south_north", "west_east_stag"))[:] = 1
    for source in (path, xr.load_dataset(path, engine="netcdf4")):
        result = pdecast.forecast(source, 1, method="persistence", fields="T2")
        assert result["time"] == np.datetime64("2020-01-01T18")
        assert (result["west_east"][1], result["south_north"][1]) == (3000, 2000)
    assert pdecast.open(path, fields="U")["west_east_stag"][0] == -1500
    with pytest.raises(PdecastError, match=r"different grids.*--fields"):
        pdecast.open(path)


@pytest.mark.parametrize(
    ("frequency", "pattern"),
    [("MS", "%Y%m%d"), ("D", "%Y%m%d"), ("MS", "%Y%m"), ("6h", "%Y%m%d%H"), ("D", "%Y%m%d.5")],
)
def test_dates_as_digits(frequency, pattern):
    dates = xr.date_range("1999-12-20", periods=20, freq=frequency)
    digits = dates.strftime(pattern).astype(float if "." in pattern else int)
    data = xr.Dataset({"u": (("date", "x"), LINE)}, {"date": digits[:18]})
    noon = np.timedelta64(12 * ("." in pattern), "h")
    assert list(pdecast.forecast(data, 2, method="linear")["time"].values) == list(
        dates[18:] + noon
    )


@pytest.mark.parametrize("steps", [200001 + np.arange(12), 20000000 + 100 * np.arange(12)])
def test_a_count_of_steps_is_no_date(steps):
    data = xr.Dataset({"u": (("time", "x"), LINE[:12])}, {"time": steps})
    assert pdecast.forecast(data, 1, method="linear")["time"] == 2 * steps[-1] - steps[-2]


def test_era5_versions_are_one_field(tmp_path):
    both = np.stack([U, U], axis=1)
    both[12:, 0] = both[:12, 1] = np.nan
    dims = ("time", "expver", "latitude", "longitude")
    xr.Dataset({"t2m": (dims, both)}, {"time": T, "expver": [1, 5]}).to_netcdf(tmp_path / "a.nc")
    assert_holds(pdecast.open(tmp_path / "a.nc"), t2m=U)


@pytest.mark.parametrize("names", [("t", "x"), ("t-coordinate", "x-coordinate")])
@pytest.mark.parametrize("place", range(4))
def test_axes_of_length_one_are_passed_over(tmp_path, names, place):
    runs = np.expand_dims(np.stack([LINE] * 10), place)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"u": runs, names[0]: T, names[1]: X})
    data = pdecast.open(tmp_path / "a.h5")
    assert_holds(data, u=LINE)
    assert data.sizes["trajectory"] == 10


def test_pdebench_names_with_time_last(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"u": LINE.T, "t-coordinate": T, "x-coordinate": X})
    assert_holds(pdecast.open(tmp_path / "a.h5"), u=LINE)


@pytest.mark.parametrize("pattern", ["{}_input", "input_{}", "{}Train", "{} (s)"])
@pytest.mark.parametrize("suffix", ["npz", "nc"])
def test_coordinates_with_longer_names(tmp_path, pattern, suffix):
    u, path = U[:, :, :20], tmp_path / f"a.{suffix}"
    axes = {pattern.format(name): each for name, each in {"t": T, "x": X[:20], "y": Y}.items()}
    if suffix == "npz":
        np.savez(path, u=u, **axes)
    else:
        vectors = {name: each for name, *each in zip(axes, "abc", axes.values(), strict=True)}
        xr.Dataset({"u": (list("abc"), u), **{k: tuple(v) for k, v in vectors.items()}}).to_netcdf(
            path
        )
    data = pdecast.open(path)
    assert_holds(data, u=u)
    for dim, points in zip(data["u"].dims[1:], axes.values(), strict=True):
        np.testing.assert_array_equal(data[dim], points)


def test_a_lone_short_axis_is_space(tmp_path):
    np.savez(tmp_path / "a.npz", u=LINE[:, :3].T, t=T)
    assert_holds(pdecast.open(tmp_path / "a.npz"), u=LINE[:, :3])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("suffix", ["npz", "mat"])
@pytest.mark.parametrize("coordinates", ["none", "vectors", "points"])
def test_flattened_snapshots_get_their_shape_in_either_order(tmp_path, order, suffix, coordinates):
    points = {k: v.ravel(order) for k, v in zip("xy", np.meshgrid(X, Y), strict=True)}
    arrays = {"none": {}, "vectors": {"x": X, "y": Y}, "points": points}[coordinates]
    arrays |= {"u": np.stack([frame.ravel(order) for frame in U], axis=1)}
    path = tmp_path / f"a.{suffix}"
    np.savez(path, **arrays) if suffix == "npz" else scipy.io.savemat(path, arrays)
    data = pdecast.open(path, shape="20,24")
    assert_holds(data, u=U)
    np.testing.assert_array_equal(data["u"][0, 3, 2:9, -1], U[3, 2:9, -1])
    if coordinates != "none":
        assert data["u"].dims[2:] == ("y", "x")
        np.testing.assert_array_equal(data["x"], X)


def test_a_square_grid_is_in_its_formats_order(tmp_path):
    square = U[:, :, :20]
    scipy.io.savemat(tmp_path / "a.mat", {"u": square.T.reshape(400, -1)})
    np.save(tmp_path / "a.npy", square.reshape(-1, 400))
    for name in ("a.mat", "a.npy"):
        assert_holds(pdecast.open(tmp_path / name, shape=(20, 20)), u=square)


@pytest.mark.parametrize(
    ("u", "hint"),
    [
        (U.reshape(18, -1), ["20,24"]),
        (np.sin(np.arange(480) * np.pi / 12 - T[:, None]), []),
        (np.sin(np.arange(480) / 30 - T[:, None]), []),
        (np.random.default_rng(0).normal(size=(18, 480)), []),
    ],
    ids=["flattened", "short waves", "long waves", "noise"],
)
def test_a_line_that_looks_flattened_is_noted(u, hint):
    notes = pdecast.inspect(xr.DataArray(u), time_axis=0)["notes"]
    assert re.findall(r"--shape (\S+)", " ".join(notes)) == hint


@pytest.mark.parametrize("shape", ["20,25", "480", "20x24", "-20,-24", (20.5, 24)])
def test_a_shape_that_cannot_be_is_refused(shape):
    with pytest.raises(PdecastError, match=r"^--shape"):
        pdecast.inspect(xr.DataArray(U.reshape(18, -1)), shape=shape)


PHASES = np.random.default_rng(0).uniform(0, 2 * np.pi, (12, 8, 1, 1))
BATCH = np.sin(X[:, None] - T + PHASES)


@pytest.mark.parametrize("stored", [BATCH[:, :1], BATCH[:, :2], BATCH, BATCH[:, 0], U.T[:, None]])
def test_a_batch_is_asked_about_and_each_answer_works(tmp_path, stored):
    np.save(path := tmp_path / "a.npy", stored)
    with pytest.raises(PdecastError, match="ambiguous") as refusal:
        pdecast.open(path, time_axis=-1)
    answers = re.findall(r"--axes (\S+)", str(refusal.value))
    counts = {pdecast.open(path, axes=each).sizes["trajectory"] for each in answers}
    assert counts == {1, len(stored)}


@pytest.mark.parametrize(
    "stored",
    [U.T, U.T[None], U.T[:, :, None], np.sin(X[:, None, None] - T) + 1e-3 * BATCH[:, 0, 0]],
    ids=["plane", "leading one", "trailing one", "noisy stripes"],
)
def test_a_plane_is_not_asked_about(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    assert pdecast.open(tmp_path / "a.npy", time_axis=-1)["u"].dims[2:] == ("x", "y")


def with_a_missing_filter(path):
    with h5py.File(path, "w") as file:
        u = file.create_dataset(
            "u", (18, 24), "f8", chunks=(18, 24), compression=32999, allow_unknown_filter=True
        )
        u.id.write_direct_chunk((0, 0), b"packed")
        file["t"] = T


def like_the_well(path):
    with h5py.File(path, "w") as file:
        file.update({"dimensions/time": T, "t0_fields/u": U})


def with_text(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "no arrays")


def with_unequal_groups(path):
    xr.Dataset(coords={"x": Y}).to_netcdf(path)
    xr.Dataset({"u": (("time", "x"), LINE)}, {"x": X}).to_netcdf(path, "a", group="run")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (with_a_missing_filter, "plugin that is not installed"),
        (like_the_well, "layout is not understood"),
        (with_text, "zip archive without NumPy arrays"),
        (with_unequal_groups, "layout is not understood"),
    ],
)
def test_a_valid_file_is_never_called_damaged(tmp_path, write, cause):
    write(tmp_path / "a")
    with pytest.raises(PdecastError, match=cause) as refusal:
        pdecast.forecast(tmp_path / "a")
    assert not re.search("damaged|truncated", str(refusal.value).replace(str(tmp_path), ""))


def test_frames_with_mere_labels_are_numbered():
    data = xr.Dataset({"u": (("time", "x"), LINE)}, {"time": [f"step {n}" for n in range(18)]})
    assert pdecast.forecast(data, 1, method="linear")["time"] == 18


def test_a_short_wave_is_no_batch():
    t, x, y = np.ogrid[:8, :32, :24]
    waves = np.sin(np.pi * x / 2 + 0.3) * np.cos(0.25 * y - 0.1 * t)
    assert dict(pdecast.open(waves).sizes) == {"trajectory": 1, "time": 8, "x": 32, "y": 24}
