"""One file per frame, stretches of one run, and runs side by side."""

import json
import os
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import pdecast
from pdecast import PdecastError
from pdecast.api.preprocess.own_files import OwnFiles
from pdecast.cli import app
from pdecast.sources.readers import series
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.numbering import in_natural_order, times_in_names

T, X, Y = 0.25 * np.arange(12), np.arange(12) * np.pi / 6, np.linspace(0, 1, 7)
U = np.sin(X[:, None] - T[:, None, None]) * (2 + Y**2)
RUN = xr.Dataset({"u": (("time", "x", "y"), U)}, {"time": T, "x": X, "y": Y})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()


def command(*arguments):
    app(list(map(str, arguments)), exit_on_error=False, result_action="return_value")


def save_steps(name="run/step_{}.npy", numbers=range(12), values=U):
    for number in numbers:
        Path(name).parent.mkdir(exist_ok=True)
        np.save(name.format(number), values[number])


def save_hdf5(path, i):
    with h5py.File(path, "w") as file:
        file.update({"fields/u": U[i], "grid/x": X, "grid/y": Y})
        file.attrs["time"] = T[i]


TIMED = {
    "npz": lambda path, i: np.savez(path, u=U[i], x=X, y=Y, t=T[i], nt=12, T=3.0),
    "mat": lambda path, i: scipy.io.savemat(path, {"u": U[i], "x": X, "y": Y, "t": T[i]}),
    "h5": save_hdf5,
    "scalar.nc": lambda path, i: RUN.isel(time=i).to_netcdf(path),
    "axis.nc": lambda path, i: RUN.isel(time=[i]).to_netcdf(path),
    "zarr": lambda path, i: RUN.isel(time=i).to_zarr(path, consolidated=False),
    "txt": lambda path, i: np.savetxt(
        path, RUN.isel(time=i, drop=True).to_dataframe().reset_index(), header=f"t = {T[i]}\nx y u"
    ),
    "csv": lambda path, i: RUN.isel(time=[i]).to_dataframe().to_csv(path),
}
UNTIMED = {
    "npy": lambda path, i: np.save(path, U[i]),
    "txt": lambda path, i: np.savetxt(path, U[i]),
    "tif": lambda path, i: tifffile.imwrite(path, U[i]),
    "pt": lambda path, i: torch.save(torch.tensor(U[i]), path),
    "nc": lambda path, i: RUN.isel(time=i, drop=True).to_netcdf(path),
    "axis.nc": lambda path, i: RUN.isel(time=[i]).drop_vars("time").to_netcdf(path),
    "csv": lambda path, i: RUN.isel(time=i, drop=True).to_dataframe().to_csv(path),
}


@pytest.mark.parametrize("suffix", TIMED)
def test_times_come_from_the_files_whatever_their_names(suffix):
    for i in range(4):
        TIMED[suffix](f"run/step_{10 - i}.{suffix}", i)
    data = pdecast.open("run")
    xr.testing.assert_allclose(data.isel(trajectory=0), RUN.isel(time=slice(4)))
    assert data.attrs["assumed"] == []


@pytest.mark.parametrize("suffix", UNTIMED)
def test_other_times_come_from_the_names(suffix):
    for i in range(4):
        UNTIMED[suffix](f"run/step_{5 * i}.{suffix}", i)
    data = pdecast.open("run")
    np.testing.assert_allclose(data["u"][0], U[:4])
    assert data["time"].values.tolist() == [0, 5, 10, 15]


def test_a_folder_a_pattern_and_a_list_are_the_same_and_strays_are_passed_over():
    save_steps()
    strays = {"README": "12 steps", "run.log": "1 2\n3 4", ".DS_Store": "\0", "notes.txt": "1 2"}
    strays |= {"._step_1.npy": "\0", "step_1.png": "\0", "step_2.png": "\0", "in.csv": "nu,0.1"}
    for name, text in strays.items():
        Path("run", name).write_text(text)
    Path("run/plots").mkdir()
    pdecast.forecast("run", method="linear").to_netcdf("run/next.nc")
    everything = sorted(Path("run").iterdir())
    for source in ("run", "run/step_*.npy", "run/*", everything, Path("run").glob("*.npy")):
        np.testing.assert_array_equal(pdecast.open(source, dt=0.25)["u"][0], U)
    np.testing.assert_array_equal(pdecast.open("run", dt=0.25)["time"], T)


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("t_0.25 t_0.5 t_1 t_1.25", [0.25, 0.5, 1, 1.25]),
        ("t=-1 t=-0.5 t=0 t=1e-01", [-1, -0.5, 0, 0.1]),
        ("u-1 u-2 u-10", [1, 2, 10]),
        ("re100_0p5 re100_1p0", [0.5, 1]),
        ("out2.0009 out2.0010", [9, 10]),
        ("run_2.1 run_2.9 run_2.10", [1, 9, 10]),
        ("step2_t0.5 step10_t2.5", [0.5, 2.5]),
        ("0.1/u 0.15/u 0.2/u", [0.1, 0.15, 0.2]),
        ("sst20240228 sst20240229 sst20240301", [0, 1, 2]),
        ("2023-12-31_18 2024-01-01_00", [0, 6]),
    ],
)
def test_numbers_and_dates_in_names(names, times):
    paths = [Path(f"{name}.npy") for name in names.split()]
    assert in_natural_order(paths[::-1]) == paths
    assert times_in_names(paths).values.tolist() == times


@given(st.lists(st.integers(0, 10**6), min_size=2, unique=True), st.sampled_from(["", "04"]))
def test_any_step_numbers_are_put_in_order(numbers, padding):
    paths = in_natural_order([Path(f"2d/u_{n:{padding}d}.h5") for n in numbers])
    assert times_in_names(paths).values.tolist() == sorted(numbers)


def test_a_missing_file_leaves_a_gap_even_with_dt():
    save_steps(numbers=[0, 1, 2, 3, 9, 10, 11])
    assert pdecast.open("run", dt=2)["time"].values.tolist() == [0, 2, 4, 6, 18, 20, 22]
    with pytest.raises(PdecastError, match="uneven"):
        pdecast.forecast("run", method="linear")


def test_what_is_the_same_in_each_file_is_static():
    for i in range(12):
        np.savez(f"run/{i}.npz", u=U[i, :, 0], v=T[i] * X, H=np.cos(X), x=X)
    data = pdecast.open("run")
    assert (list(data), data["H"].dims, data["u"].dims[2:]) == (["u", "v"], ("x",), ("x",))
    np.testing.assert_array_equal(data["v"][0], T[:, None] * X)


def test_named_columns_are_fields_and_a_tiffs_pages_are_slices():
    volumes = U[..., None] * np.cos(np.arange(6))
    for i in range(3):
        RUN.isel(time=i, y=0).assign(v=("x", i * X)).to_pandas()[["u", "v"]].to_csv(
            f"{i}.csv", index=False
        )
        tifffile.imwrite(f"{i}.tif", volumes[i])
    np.testing.assert_array_equal(pdecast.open("*.csv")["v"][0], np.arange(3)[:, None] * X)
    np.testing.assert_array_equal(pdecast.open("*.tif")["u"][0], volumes[:3])


def test_axes_may_be_named_with_or_without_time():
    save_steps(values=np.stack([U, -U], 1))
    with pytest.raises(PdecastError, match="ambiguous"):
        pdecast.open("run")
    for axes in ("field,x,y", "time,field,x,y"):
        np.testing.assert_array_equal(pdecast.open("run", axes=axes)["u_1"][0], -U)


def test_files_that_count_from_their_own_date_and_pack_their_own_way():
    for i in range(4):
        dated = RUN.isel(time=i).assign_coords(time=np.datetime64(f"2024-01-0{i + 1}", "ns"))
        packing = {"dtype": "int16", "scale_factor": 1e-4 * (i + 1), "_FillValue": -32768}
        dated.to_netcdf(f"run/{i}.nc", encoding={"u": packing})
    data = pdecast.open("run")
    assert data["time"].values.tolist() == [0, 1, 2, 3]
    assert data["time"].attrs["units"].startswith("days since 2024-01-01")
    np.testing.assert_allclose(data["u"][0], U[:4], atol=3e-4)


@pytest.mark.parametrize("timed", [False, True])
def test_only_the_files_that_are_used_are_opened(monkeypatch, timed):
    for i in range(1000):
        np.savez(f"run/step_{i}.npz", u=np.sin(X - i), **({"t": 0.1 * i} if timed else {}))
    opened, as_stored = set(), series.as_stored
    monkeypatch.setattr(series, "as_stored", lambda p, *a: opened.add(p) or as_stored(p, *a))
    data = pdecast.open("run")
    np.testing.assert_allclose(data["time"], np.arange(1000) * (0.1 if timed else 1))
    np.testing.assert_array_equal(data["u"][0, 500], np.sin(X - 500))
    assert len(opened) <= (20 if timed else 4)


def test_a_series_past_the_limit_is_refused_unread():
    for i in range(3):
        with h5py.File(f"run/{i}.h5", "w") as file:
            for name in "uv":
                file.create_dataset(name, (2**13, 2**13), float, chunks=True)
    tracemalloc.start()
    with pytest.raises(PdecastError, match="past the limit"):
        pdecast.forecast("run")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**26


def test_a_time_that_was_taken_on_trust_is_checked_when_its_frame_is_read():
    for i in range(24):
        np.savez(f"run/{i}.npz", u=np.sin(X - i), t=i + 0.3 * (i == 3))
    with pytest.raises(PdecastError, match=r"3\.npz has other times"):
        pdecast.open("run").load()
    np.savez("run/20.npz", u=np.sin(X - 20), t=20.3)
    assert pdecast.open("run").load()["time"][3] == 3.3


def test_stretches_are_joined_and_runs_are_trajectories():
    RUN.isel(time=slice(5)).to_netcdf("run/start.nc")
    RUN.isel(time=slice(5, None)).to_netcdf("run/restart.nc")
    xr.testing.assert_equal(pdecast.open("run").isel(trajectory=0), RUN)
    for size in (1, 2):
        (size * RUN).assign(H=("x", size * np.cos(X))).to_netcdf(f"wake{size}.nc")
    data = pdecast.open("wake*.nc")
    np.testing.assert_array_equal(data["u"], [U, 2 * U])
    np.testing.assert_array_equal(data["H"], [np.cos(X), 2 * np.cos(X)])
    with pytest.raises(PdecastError, match="with the same times"):
        pdecast.open(["wake1.nc", "run/start.nc"])


def test_join_settles_files_without_times():
    save_steps(numbers=range(2), values=np.split(U, 2))
    assert pdecast.open("run", time_axis=0).sizes["trajectory"] == 2
    data = pdecast.open("run", time_axis=0, join="time", dt=0.25)
    np.testing.assert_array_equal(data["u"][0], U)
    np.testing.assert_array_equal(data["time"], T)


def test_folders_of_frames_are_trajectories():
    save_steps("run/a/{}.npy")
    save_steps("run/b/{}.npy", values=-U)
    for source in ("run", ["run/a", "run/b"], "run/*/*.npy"):
        np.testing.assert_array_equal(pdecast.open(source)["u"], [U, -U])


def test_two_series_are_fields_only_if_that_is_said():
    save_steps("run/u_{}.npy")
    save_steps("run/v_{}.npy", values=-U)
    with pytest.raises(PdecastError, match=r"u_\*.npy, v_\*.npy are mixed.* --fields u,v"):
        pdecast.open("run")
    np.testing.assert_array_equal(pdecast.open("run", fields="u,v")["v"][0], -U)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda: np.save("run/step_11.npy", U[0, :9]),
            r"step_11.npy: its grid .* 9×7 against 12×7",
        ),
        (lambda: np.save("run/step_6.npy", U[0, :9]), r"step_6.npy: its grid"),
        (lambda: Path("run/step_11.npy").write_text(""), "step_11.npy is empty"),
        (lambda: os.truncate("run/step_9.npy", 200), "step_9.npy.* truncated"),
        (lambda: save_steps("run/old_{}.npy"), "are mixed"),
        (lambda: [each.unlink() for each in Path("run").iterdir()], "run holds no file"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(spoil, message):
    save_steps()
    spoil()
    with pytest.raises(PdecastError, match=message):
        pdecast.forecast("run", method="linear")


def test_runs_that_share_a_pattern_are_not_taken_for_one():
    for run in (1, 2):
        save_steps(f"run/re{run}_{{}}.npy")
        for i in range(3):
            TIMED["npz"](f"re{run}_{i}.npz", i)
    for source, message in [("run", "no one number"), ("*.npz", "same time"), ("*.h5", "matches")]:
        with pytest.raises(PdecastError, match=message):
            pdecast.open(source)


def test_commands_take_a_series_and_write_beside_it(capsys):
    for i in range(12):
        RUN.isel(time=i).to_netcdf(f"wake_{i}.nc")
    before = {path: path.read_bytes() for path in Path().glob("*.nc")}
    for _ in range(2):
        command("forecast", *sorted(Path().glob("*.nc")), "--method", "persistence", "--steps", 1)
    np.testing.assert_array_equal(xr.load_dataset("wake_forecast.nc")["u"], U[-1:])
    with pytest.raises(PdecastError, match="would overwrite"):
        command("forecast", "wake_*.nc", "--method", "linear", "--out", "wake_3.nc")
    assert before == {path: path.read_bytes() for path in before}
    capsys.readouterr()
    command("inspect", "wake_*.nc", "--json")
    assert json.loads(capsys.readouterr().out)["time"]["size"] == 12
    save_steps("run/{}.npy")
    command("forecast", "run/*.npy", "--method", "linear")
    assert Path("run_forecast.nc").exists()


def test_training_takes_frames_and_stretches_as_one_run():
    source = OwnFiles(
        name="", choices=Choices(), skip=0, every=1, frames=None, shape=None, join=None,
        in_config=False,
    )  # fmt: skip
    save_steps()
    save_steps("other/{}.npy")
    RUN.isel(time=slice(5)).to_netcdf("a.nc")
    RUN.isel(time=slice(5, None)).to_netcdf("b.nc")
    frames = list(Path("run").iterdir())
    for paths, runs in [(frames, 1), (["run", "other"], 2), (["?.nc"], 1)]:
        streams = list(source.streams(list(map(Path, paths))))
        assert len(streams) == runs
        np.testing.assert_array_equal(streams[-1].read(slice(0, 12))["u"][0], U)


def test_arrays_in_python_have_time_first():
    for data in (U, list(U), torch.tensor(U)):
        np.testing.assert_array_equal(pdecast.open(data)["u"][0], U)
    np.testing.assert_array_equal(pdecast.open(U.T, time_axis=2)["u"][0], U.swapaxes(1, 2))
    named = pdecast.open({"h": U[:9].T, "t": T[:9], "x": X, "y": Y})
    xr.testing.assert_equal(named["h"][0].transpose("time", "x", "y"), RUN["u"][:9].rename("h"))
    masked = pdecast.open(np.ma.masked_where(np.broadcast_to(Y > 0.9, U.shape), U))
    assert np.isnan(masked["u"].values).sum() == 12 * 12
    made = pdecast.forecast(U[:, :, 0], 1, method="linear", dt=0.25)
    np.testing.assert_allclose(made["u"][0], 2 * U[-1, :, 0] - U[-2, :, 0], atol=1e-12)
    assert made["time"] == 3
    frames = [RUN.isel(time=i) for i in range(12)]
    xr.testing.assert_equal(pdecast.open(frames).isel(trajectory=0), RUN)
    with pytest.raises(PdecastError, match="differ in shape"):
        pdecast.open([U[0], U[1, :9]])


@pytest.mark.parametrize("save", [np.save, lambda path, values: np.savetxt(f"{path}.txt", values)])
def test_coordinates_in_files_of_their_own(save):
    save_steps()
    for name, values in {"t": T, "x": X, "y": Y}.items():
        save(f"run/{name}", values)
    xr.testing.assert_allclose(pdecast.open("run")["u"][0], RUN["u"])
    save("run/t", T[:-1])
    with pytest.raises(PdecastError, match="11 times, and there are 12 frames"):
        pdecast.open("run")


def test_a_file_for_each_array():
    for name, values in {"u": U[:, 0], "t": T, "y": Y}.items():
        np.save(f"run/{name}", values)
    wanted = RUN["u"].isel(x=0, drop=True)
    xr.testing.assert_allclose(pdecast.open("run")["u"][0], wanted)
    np.save("run/v", 2 * U[:, 0])
    assert "--fields u,v" in pdecast.open("run").attrs["assumed"][-1]
    xr.testing.assert_allclose(pdecast.open("run", fields="u,v")["v"][0], 2 * wanted)


def test_files_that_share_no_field_are_one_run():
    both = RUN.assign(p=2 * RUN["u"])
    for name, part in {"wind": both[["u"]], "pressure": both[["p"]]}.items():
        for year in (0, 1):
            part.isel(time=slice(6 * year, 6 * year + 6)).to_netcdf(f"run/{name}_{year}.nc")
    xr.testing.assert_allclose(pdecast.open("run").isel(trajectory=0), both)
    assert list(pdecast.open("run", fields="p")) == ["p"]
    assert len(series.separate_runs([Path("run")], Choices(), None)) == 1
    Path("run/wind_1.nc").unlink()
    with pytest.raises(PdecastError, match="differ in their times"):
        pdecast.open("run")


def test_a_rising_field_beside_its_points_is_kept():
    front = np.tanh(X - 3 - T[:, None])
    for number, u in enumerate(front):
        np.savetxt(f"run/{number}.dat", np.c_[X, u, u**2])
    opened = pdecast.open("run")
    np.testing.assert_allclose(opened["u0"][0], front)
    np.testing.assert_allclose(opened["x"], X)


@pytest.mark.parametrize("pattern", ["%Y%m", "%Y_%m"])
def test_months_in_the_names(pattern):
    months = xr.date_range("2023-07", periods=12, freq="MS")
    for month, u in zip(months, U, strict=True):
        np.save(f"run/sst_{month:{pattern}}.npy", u)
    np.testing.assert_array_equal(xr.decode_cf(pdecast.open("run"))["time"], months)


def test_a_time_that_is_an_attribute_of_length_one():
    for number in range(12):
        with h5py.File(f"run/{number}.h5", "w") as file:
            file["u"], file.attrs["time"] = U[number], T[[number]]
    np.testing.assert_allclose(pdecast.open("run")["time"], T)


def test_paraviews_list_of_a_series():
    save_steps()
    files = [{"name": f"step_{number}.npy", "time": t} for number, t in enumerate(T)]
    Path("run/step.series").write_text(json.dumps({"file-series-version": "1.0", "files": files}))
    np.testing.assert_allclose(pdecast.open("run")["time"], T)


@pytest.mark.parametrize(
    "save",
    [
        lambda n, u: tifffile.imwrite(f"run/{n}.tif", u, extratags=[(42113, "s", 0, "-9999")]),
        lambda n, u: np.savetxt(f"run/{n}.asc", u, header="NODATA_value -9999", comments=""),
    ],
    ids=["GeoTIFF", "ESRI"],
)
def test_a_rasters_missing_cells_are_masked(save):
    masked = np.where(X[:, None] * Y > 5, np.nan, U)
    for number, u in enumerate(masked):
        save(number, np.nan_to_num(u, nan=-9999))
    np.testing.assert_allclose(pdecast.open("run")["u"][0], masked)


def test_dicts_and_tensors_as_libraries_give_them():
    scipy.io.savemat("run.mat", {"u": U[:, 0].T, "t": T, "y": Y})
    opened = pdecast.open(scipy.io.loadmat("run.mat"))
    xr.testing.assert_allclose(opened["u"][0], RUN["u"].isel(x=0, drop=True))
    np.testing.assert_allclose(pdecast.open(torch.tensor(U, requires_grad=True))["u"][0], U)
