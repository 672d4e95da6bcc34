"""The `llm` forecaster, as `pdecast forecast --method llm` runs it."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import pdecast
from builders import unit_grid
from language_models import save_tiny_model
from pdecast.cli import app
from pdecast.forecasters.llm import model as module
from pdecast.forecasters.llm.model import Llm

RAMP = np.arange(4.0)[:, None] + np.array([0, 5, 2, 7, 4, 1])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("my model"))


def test_the_command_writes_a_forecast_with_intervals(folder, tmp_path):
    source, out = tmp_path / "run.nc", tmp_path / "next.nc"
    xr.Dataset({"u": (("time", "x"), RAMP, {"units": "K"})}).to_netcdf(source)
    options = ["--method", "llm", "--model", folder, "--intervals", "--steps", "2", "--out", out]
    app(["forecast", str(source), *map(str, options)], result_action="return_value")
    result = xr.load_dataset(out)
    assert (result["u"].shape, result["u_low"].attrs["units"]) == ((2, 6), "K")
    assert ((result["u_low"] < result["u"]) & (result["u"] < result["u_high"])).all()
    assert (result.attrs["method"], result.attrs["language_model"]) == ("llm", folder)


def test_a_2d_field_is_written_row_by_row_without_its_masked_cells(folder, monkeypatch):
    frames = np.stack([RAMP, np.full_like(RAMP, 3e-12)], axis=1).reshape(1, 4, 2, 2, 3)
    frames[:, :, 0, 0, 1] = np.nan
    prompts, real = [], module.continue_prompts
    monkeypatch.setattr(module, "continue_prompts", lambda *a: prompts.extend(a[1]) or real(*a))
    values = Llm(folder, "greedy").forecast(frames, 2, unit_grid((2, 3), ("u", "v"))).values
    assert prompts[0].startswith("250,350,600,450,300;300,400,")
    assert (np.isnan(values) == np.isnan(frames[:, :2])).all()
    assert (values[:, :, 1] == 3e-12).all()


def test_a_forecast_follows_the_fields_units(folder):
    llm, grid, frames = Llm(folder), unit_grid((6,)), RAMP[None, :, None]
    both = llm.forecast(np.concatenate([frames, 1e5 + 1e-3 * frames]), 1, grid).values
    np.testing.assert_allclose((both[1] - 1e5) * 1e3, both[0], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "linear", "intervals": True}, "--intervals goes with --method auto or llm"),
        ({"method": "llm", "decoder": "beam"}, "unknown decoder 'beam'"),
        ({"method": "llm", "model": "/no/such/model"}, "/no/such/model: there is no such folder"),
    ],
)
def test_bad_options_are_refused_in_one_line(options, message):
    with pytest.raises(pdecast.PdecastError, match=message):
        pdecast.forecast(xr.DataArray(RAMP, dims=("time", "x")), **options)


def test_a_models_own_code_is_never_run(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "homemade.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "homemade.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(pdecast.PdecastError, match=r"code of its own, which pdecast does not run$"):
        Llm(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_truncated_weights_are_refused_in_one_line(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(pdecast.PdecastError, match=r"^cannot use the model [^\n]*$"):
        Llm(str(tmp_path)).forecast(RAMP[None, :, None], 1, unit_grid((6,)))
