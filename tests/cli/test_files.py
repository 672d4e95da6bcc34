"""`inspect`, `forecast` and `explain`, from the arguments to the files that they leave."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import xarray as xr
from PIL import Image

from pdecast import PdecastError
from pdecast.api import plots
from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.forecasters.icnpde.settings import (
    HypernetworkSettings,
    IcnpdeSettings,
    OperatorSettings,
)
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature
from pdecast.forecasters.weights import save_weights
from pdecast.trajectories.grid import Axis, Grid

THIRD_PARTY = Path(__file__).parents[3] / "shared/data/real"


@pytest.fixture
def real():
    if not THIRD_PARTY.is_dir():
        pytest.skip(f"the third-party sample files are not in {THIRD_PARTY}")
    return THIRD_PARTY


def travelling(ndim=1, name="u"):
    axes = {"time": 0.1 * np.arange(24)} | {a: np.arange(16) * np.pi / 8 for a in "xyz"[:ndim]}
    t, *space = np.meshgrid(*axes.values(), indexing="ij")
    return xr.Dataset({name: (list(axes), np.sin(sum(space) - t), {"units": "m"})}, axes)


@pytest.fixture
def wave(tmp_path):
    travelling().to_netcdf(tmp_path / "wave.nc")
    return "wave.nc"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def nrmse(forecast, truth):
    return np.sqrt(np.nanmean((forecast - truth) ** 2) / np.nanmean(truth**2))


def test_forecast_reports_and_writes_the_predicted_frames(pdecast, wave):
    printed = pdecast("forecast", wave, "--frames", "-20:-4", "--steps", 6)
    result = xr.load_dataset("wave_forecast.nc")
    assert (result["u"].dims, result["u"].units, result.method) == (("time", "x"), "m", "terms")
    np.testing.assert_allclose(result["time"], 0.1 * np.arange(20, 26))
    assert abs(result["u"] - np.sin(result["x"] - result["time"])).max() < 1e-4
    assert result["expected_error"].shape == (6,)
    rows = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line}
    assert rows["NRMSE"] == ["expected", "true", "persistence"]
    assert float(rows["t+4"][2]) == pytest.approx(2 * np.sin(0.2), rel=1e-2)
    assert rows["t+6"][1:] == ["-", "-"]


def test_forecast_says_when_nothing_beats_persistence(pdecast):
    (0 * travelling()).to_netcdf("still.nc")
    assert "nothing beats persistence" in pdecast("forecast", "still.nc")


@pytest.mark.parametrize("out", ["next.nc", "deep/next.zarr"])
def test_an_earlier_forecast_is_replaced_and_can_be_read(pdecast, wave, out):
    for steps in (3, 5):
        pdecast("forecast", wave, "--method", "linear", "--steps", steps, "--out", out)
    found = json.loads(pdecast("inspect", out, "--json"))
    assert (found["time"]["size"], list(found["fields"])) == (5, ["u"])
    assert not list(Path().rglob(".partial*"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("wave.nc --out wave.nc", "the input"),
        ("wave.nc --out link.nc", "the input"),
        ("link.nc --out wave.nc", "the input"),
        ("wave.nc --out hard.nc", "the input"),
        ("wave_forecast.nc --out wave_forecast.nc", "the input"),
        ("all.zarr/a.zarr --out all.zarr/a.zarr/u/next.nc", "the input"),
        ("all.zarr/a.zarr --out all.zarr", "the input"),
        ("wave.nc --out all.zarr/a.zarr", "no earlier forecast"),
        ("wave_forecast.nc --out wave.nc", "no earlier forecast"),
        ("wave.nc --plot photo.png", "no earlier forecast"),
        ("wave.nc --out next.csv", "must end in"),
        ("wave.nc --out next.nc --plot photo.png/next.png", "cannot write"),
        ("wave.nc --out next.nc --frames 3", "takes a slice"),
        ("wave.nc --out next.nc --frames 3:4", "too few frames"),
        ("missing.nc", "does not exist"),
        ("photo.png", "none of the formats"),
    ],
)
def test_a_refusal_is_one_line_and_changes_no_file(pdecast, wave, tmp_path, arguments, cause):
    Path("link.nc").symlink_to(wave)
    Path("hard.nc").hardlink_to(wave)
    travelling().to_zarr("all.zarr/a.zarr", consolidated=False)
    Image.new("L", (1, 1)).save("photo.png")
    pdecast("forecast", wave, "--method", "linear")
    before = contents(tmp_path)
    with pytest.raises(PdecastError, match=rf"^[^\n]*{cause}[^\n]*$"):
        pdecast("forecast", *arguments.split(), "--method", "linear")
    assert contents(tmp_path) == before


def test_the_command_exits_with_one_line_for_a_truncated_file(tmp_path):
    path = tmp_path / "wave.nc"
    travelling().to_netcdf(path, format="NETCDF3_64BIT")
    path.write_bytes(path.read_bytes()[:-20])
    command = [Path(sys.executable).with_name("pdecast"), "forecast", path]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "truncated" in done.stderr


def test_a_failure_while_plotting_leaves_no_forecast(pdecast, wave, monkeypatch):
    def disk_full(*_):
        raise OSError("no space left")

    monkeypatch.setattr(plots, "plot", disk_full)
    with pytest.raises(PdecastError, match="no space left"):
        pdecast("forecast", wave, "--method", "linear", "--plot", "next.png")
    assert [path.name for path in Path().iterdir()] == [wave]


@pytest.mark.parametrize(
    ("ndim", "plot", "pictures"),
    [(1, "a.png", 1), (1, "a.gif", 4), (2, "a.gif", 4), (3, "a.png", 1)],
)
def test_plots_take_names_as_plain_text(pdecast, ndim, plot, pictures):
    name = r"u[red] $\frac$"
    travelling(ndim, name).to_netcdf("wave.nc")
    for _ in range(2 if ndim == 1 else 1):
        printed = pdecast("forecast", "wave.nc", "--method", "linear", "--steps", 3, "--plot", plot)
    assert name in printed
    with Image.open(plot) as image:
        assert image.n_frames == pictures
        assert len(image.convert("RGB").getcolors(10**6)) > 50


def test_a_checkpoint_forecasts_alone_or_as_a_candidate(pdecast, wave):
    small = IcnpdeSettings(
        operator=OperatorSettings(width=8, blocks=1),
        hypernetwork=HypernetworkSettings(width=24, blocks=1, head_width=8),
    )
    model = Icnpde(small, [Signature("waves", ("h",), (True,))], context=4)
    save_weights(METHODS["icnpde"], model, Path("run/weights.safetensors"))
    pdecast("forecast", wave, "--checkpoint", "run", "--method", "icnpde", "--steps", 1)
    frames = travelling()["u"].values[None, :, None]
    grid = Grid((Axis("x", travelling()["x"].values, "periodic"),), 0.1, ("u",))
    expected = model.forecast(frames, 1, grid).values[0, :, 0]
    np.testing.assert_allclose(xr.load_dataset("wave_forecast.nc")["u"], expected)
    assert "terms; skill" in pdecast("forecast", wave, "--checkpoint", "run", "--steps", 1)
    with pytest.raises(PdecastError, match=r"no layers for .* pdecast train FILE --from"):
        pdecast("forecast", wave, "--checkpoint", "run", "--periodic", "none")


def test_a_given_field_enters_a_term_of_the_users_own(pdecast):
    x, t = travelling()["x"], travelling()["time"]
    rate = 2 + np.cos(x) + np.sin(3 * t + x)
    u = np.sin(x) + (2 + np.cos(x)) * t - np.cos(3 * t + x) / 3
    xr.Dataset({"u": u, "heat": np.log(rate + 1)}).to_netcdf("heated.nc")
    options = ["heated.nc", "--given", "heat", "--terms", "-1 + exp(heat)"]
    equations = json.loads(pdecast("explain", *options, "--json"))["equations"]
    assert equations == {"u": pytest.approx({"exp(heat)": 1, "1": -1}, rel=1e-2)}
    assert "given    heat" in pdecast("forecast", *options, "--steps", 6)
    assert abs(xr.load_dataset("heated_forecast.nc")["u"] - u).max() < 1e-2


def test_explain_lists_the_fields_without_an_equation(pdecast, wave):
    assert json.loads(pdecast("explain", wave, "--json"))["without_equation"] == []
    t, x = travelling()["time"], xr.DataArray(np.arange(64) * np.pi / 32, dims="x")
    gusts = sum(np.sin(k * x + k**2) * np.cos(np.sqrt(k) * t**2 + 5 * k % 7) for k in range(1, 6))
    xr.Dataset({"u": np.exp(np.sin(x - t)), "v": gusts}, {"x": x}).to_netcdf("mixed.nc")
    found = json.loads(pdecast("explain", "mixed.nc", "--json"))
    assert (list(found["equations"]), found["without_equation"]) == (["u"], ["v"])


def test_inspect_shows_what_options_override(pdecast, wave):
    assert "periodic (its ends join up)" in pdecast("inspect", wave)
    found = json.loads(pdecast("inspect", wave, "--json", "--periodic", "none", "--dt", 2))
    assert (found["axes"]["x"]["periodic"], found["context"]["interval"]) == (False, 2)


@pytest.mark.parametrize(
    ("name", "field", "stop", "limit"),
    [
        ("pdefind_burgers.mat", "usol", 49, 1e-4),
        ("pinns_AC.mat", "uu", 83, 1e-4),
        ("pysindy_kdv.mat", "usol", 83, 1e-4),
        ("pinns_burgers_shock.mat", "usol", 49, 1e-2),
    ],
)
def test_published_simulations_are_forecast(pdecast, real, name, field, stop, limit):
    pdecast("forecast", real / name, "--frames", f"{stop - 16}:{stop}", "--steps", 32)
    result = xr.load_dataset(name.replace(".mat", "_forecast.nc"))
    truth = scipy.io.loadmat(real / name)[field].real[:, stop + 31]
    assert nrmse(result[field].values[-1], truth) <= limit


@pytest.mark.parametrize(("name", "field"), [("pdefind_burgers", "usol"), ("pinns_AC", "uu")])
def test_an_end_point_added_to_a_published_simulation_is_noticed(pdecast, real, name, field):
    u = scipy.io.loadmat(real / f"{name}.mat")[field]
    np.save("closed.npy", np.concatenate([u, u[:1]]))
    found = pdecast("inspect", "closed.npy", "--time-axis", 1, "--frames", "67:83")
    assert "periodic, with its end point repeated" in found


def test_the_published_burgers_equation_is_recovered(pdecast, real):
    printed = pdecast("explain", real / "pdefind_burgers.mat", "--frames", "33:49", "--json")
    terms = json.loads(printed)["equations"]["usol"]
    assert terms == pytest.approx({"usol*usol_x": -1, "usol_xx": 0.1}, rel=0.01)


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("iris_A1B_north_america.nc", "air_temperature"),
        ("iris_ostia_monthly.nc", "surface_temperature"),
    ],
)
def test_climate_data_is_forecast_no_worse_than_by_persistence(pdecast, real, name, field):
    pdecast("forecast", real / name, "--frames", "4:20", "--steps", 32, "--out", "next.nc")
    result, stored = xr.load_dataset("next.nc")[field], xr.load_dataset(real / name)[field]
    np.testing.assert_array_equal(result["time"], stored["time"][20:52])
    forecast, truth = result.values, stored.values[20:52].astype(float)
    np.testing.assert_array_equal(np.isfinite(forecast), np.isfinite(truth))
    assert nrmse(forecast, truth) <= 1.1 * nrmse(stored.values[19], truth)


@pytest.mark.parametrize(
    ("name", "fields", "shape"),
    [
        ("dedalus_tsunami_1d", 2, [512]),
        ("dedalus_tsunami_2d", 3, [64, 64]),
        ("pyclaw_acoustics_ascii", 3, [50, 50]),
        ("pyclaw_sedov_hdf", 5, [16, 16, 16]),
    ],
)
def test_short_solver_output_is_described_but_not_forecast(pdecast, real, name, fields, shape):
    found = json.loads(pdecast("inspect", real / name, "--json"))
    assert (len(found["fields"]), [axis["size"] for axis in found["axes"].values()]) == (
        fields,
        shape,
    )
    with pytest.raises(PdecastError, match="too few frames"):
        pdecast("forecast", real / name)
    assert not list(Path().iterdir())
