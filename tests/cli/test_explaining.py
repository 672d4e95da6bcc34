"""`explain` and `forecast --equation`."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from pdecast import PdecastError


def sine(k, frames=16, points=48):
    t, x = 0.05 * np.arange(frames)[:, None], np.linspace(0, 1, points)
    u = np.exp(-0.1 * (k * np.pi) ** 2 * t) * np.sin(k * np.pi * x)
    return xr.Dataset({"u": (("time", "x"), u)}, {"time": t[:, 0], "x": x})


@pytest.fixture
def runs(pdecast):
    for k in (1, 2):
        sine(k).to_netcdf(f"mode{k}.nc")
    xr.concat([sine(1), sine(1), sine(2)], "trajectory").to_netcdf("all.nc")


def test_json_has_the_verdict(pdecast, runs):
    found = json.loads(pdecast("explain", "mode1.nc", "--json"))
    assert (found["verdict"], found["constraints"]) == ("approximate", [])
    assert found["uncertainty"]["u"].keys() == found["equations"]["u"].keys()
    assert {"u": pytest.approx({"u_xx": 0.1}, rel=1e-3)} in found["alternatives"]


@pytest.mark.parametrize(
    "arguments",
    ["mode1.nc mode2.nc", "mode*.nc", "all.nc --trajectory all", "all.nc --trajectory 0,2"],
)
def test_runs_are_fitted_together(pdecast, runs, arguments):
    printed = pdecast("explain", *arguments.split())
    assert "\nu_t = 0.1 u_xx\n" in printed
    assert "runs are fitted together" in printed
    assert "is identified" in printed


def test_a_saved_equation_forecasts_from_one_frame(pdecast, runs):
    pdecast("explain", "mode1.nc", "mode2.nc", "--save", "heat.json")
    truth = sine(3, frames=9, points=70)
    truth.isel(time=[0]).to_netcdf("start.nc")
    pdecast("forecast", "start.nc", "--equation", "heat.json", "--steps", 8, "--plot", "next.png")
    solution = xr.load_dataset("start_forecast.nc")
    xr.testing.assert_allclose(solution, truth.isel(time=slice(1, None)), atol=1e-5)
    printed = pdecast("forecast", "mode2.nc", "--equation", "heat.json", "--frames", "3:4")
    assert float(printed.split("t+8")[1].split()[0]) < 1e-5
    with pytest.raises(PdecastError, match="takes no --method"):
        pdecast("forecast", "start.nc", "--equation", "heat.json", "--method", "dmd")


def test_save_replaces_only_an_equation(pdecast, runs):
    for _ in range(2):
        assert "Wrote eq.json" in pdecast("explain", "mode1.nc", "--save", "eq.json")
    Path("notes.json").write_text("[1]")
    for target, message in [("notes.json", "no earlier equation"), ("mode1.nc", "the input")]:
        with pytest.raises(PdecastError, match=message):
            pdecast("explain", "mode1.nc", "--save", target)
    assert Path("notes.json").read_text() == "[1]"
