"""`pdecast train`, from a user's files to a checkpoint that `forecast` takes."""

import html
import json
import signal
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from ruamel.yaml import YAML
from safetensors.torch import load_file

from pdecast import PdecastError, backtest, train
from pdecast.forecasters.icnpde_fit.shipped import WEIGHTS
from pdecast.forecasters.methods import METHODS
from pdecast.training import loop
from pdecast.training.loop import StoppedError


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Training sees a second pass in each step, however fast the machine is."""
    now, step = SimpleNamespace(seconds=0, stop_at=None), loop.Trainer._step

    def timed_step(*arguments):
        now.seconds += 1
        if now.seconds == now.stop_at:
            signal.raise_signal(signal.SIGINT)
        step(*arguments)

    monkeypatch.setattr(loop.Trainer, "_step", timed_step)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def waves(path, fields="u", frames=60, phase=0.0, unit=1.0, start=0, shape=(32,)):
    axes = {"time": 0.1 * np.arange(start, start + frames)}
    axes |= {name: np.arange(n) * 2 * np.pi / n for name, n in zip("xy", shape, strict=False)}
    t, *space = np.meshgrid(*axes.values(), indexing="ij")
    values = (unit * np.sin(sum(space) - t + phase + n) for n in count())
    xr.Dataset({name: (list(axes), next(values)) for name in fields}, axes).to_netcdf(path)
    return path


def summary_of(run):
    return json.loads(Path(run, "summary.json").read_text())


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_it_trains_for_its_minutes_and_prints_errors_that_forecast_bears_out(pdecast, unit):
    file = waves("wave.nc", unit=unit)
    printed = pdecast(
        "train", file, "--out", "run", "--method", "icnpde", "--minutes", 1, "--frames", ":-4"
    )
    assert summary_of("run")["steps"] == 45
    assert "28 / 14 / 14 frames" in printed
    errors = pd.read_csv("run/errors.csv", index_col="horizon")
    assert list(errors) == ["icnpde", "persistence", "linear", "terms"]
    assert errors.loc[1, "persistence"] == pytest.approx(2 * np.sin(0.05), rel=1e-4)
    assert errors.loc[1, "icnpde"] < 0.3 * errors.loc[1, "persistence"]
    assert all(f"{value:.2e}" in printed for value in errors.to_numpy().flat)
    assert not list(Path("run").glob(".data*"))

    pdecast(
        "forecast",
        file,
        "--frames",
        ":-1",
        "--steps",
        1,
        "--checkpoint",
        "run",
        "--method",
        "icnpde",
    )
    truth, forecast = (xr.load_dataset(each)["u"][-1].values for each in (file, "wave_forecast.nc"))
    assert np.linalg.norm(forecast - truth) < 0.05 * np.linalg.norm(truth)


def test_it_says_when_it_had_too_little_time_and_how_much_is_enough(pdecast):
    options = {"out": "run", "method": "unet", "minutes": 0.1}
    short = train(waves("wave.nc", shape=(16,)), **options)
    assert "too little time to learn: it made 4 of" in str(short)
    assert str(short).partition("--minutes ")[2].split()[0] == "7"
    assert repr(short) == str(short) == html.unescape(short._repr_html_())[5:-6]
    assert "too little" not in str(train("wave.nc", **options | {"minutes": 2.3}))

    scores = backtest("wave.nc", 1, methods="persistence", checkpoint="run", frames=slice(-2, None))
    assert scores["error"].sel(model="unet").max() < scores["error"].sel(model="persistence").min()


def test_it_resumes_goes_on_with_more_minutes_and_then_only_reports(pdecast, clock):
    command = "train", waves("wave.nc"), "--out", "run", "--method", "unet", "--minutes"
    clock.stop_at = 4
    with pytest.raises(StoppedError, match="run again"):
        pdecast(*command, 0.2)
    pdecast(*command, 0.2)
    assert (summary_of("run")["resumed_at"], clock.seconds) == ([4], 9)
    printed = pdecast(*command, 0.4)
    assert (summary_of("run")["resumed_at"], clock.seconds) == ([4, 9], 18)
    assert (pdecast(*command, 0.4), clock.seconds) == (printed, 18)


@pytest.mark.parametrize(
    ("file", "reused"),
    [
        ({"fields": "vu"}, True),
        ({"fields": "abc"}, False),
        ({"fields": "uv", "shape": (8, 8)}, False),
    ],
)
def test_fine_tuning_keeps_the_layers_that_fit_and_adds_the_others(pdecast, file, reused):
    pdecast("train", waves("first.nc", "uv"), "--out", "first", "--method=icnpde", "--minutes=.05")
    frozen = "--learning-rate", 1e-30, "--minutes", 0.03
    pdecast("train", waves("next.nc", phase=1, **file), "--from", "first", "--out", "next", *frozen)
    first, second = (load_file(f"{run}/weights.safetensors") for run in ("first", "next"))
    same = {n for n in first if n in second and first[n].shape == second[n].shape}
    same = {n for n in same if torch.allclose(first[n], second[n], atol=1e-12, rtol=0)}
    assert "hypernetwork.blocks.0.mlp.1.weight" in same
    assert ("hypernetwork.heads.0.linear.weight" in same) == reused
    assert "Wrote" in pdecast("forecast", "next.nc", "--checkpoint", "next", "--method", "icnpde")


@pytest.mark.parametrize("method", ["icnpde_fit", "icnpde", "avit", "fno", "diffusion"])
def test_every_trainable_method_learns_from_several_short_files(pdecast, method):
    files = [waves(f"run{n}.nc", frames=6, phase=n) for n in range(3)]
    printed = pdecast("train", *files, "--out", "run", "--method", method, "--minutes", 0.03)
    assert "1 / 1 / 1 trajectories" in printed
    assert list(pd.read_csv("run/errors.csv"))[1] == method


@pytest.mark.parametrize(("options", "is_shipped"), [((), True), (("--preset", "small"), False)])
def test_by_default_it_starts_from_the_shipped_weights(pdecast, options, is_shipped):
    frozen = "--learning-rate", 1e-30, "--minutes", 0.03
    printed = pdecast("train", waves("wave.nc", "uv"), "--out", "run", *frozen, *options)
    ours, shipped = load_file("run/weights.safetensors"), load_file(WEIGHTS)
    assert all(torch.allclose(ours[name], shipped[name]) for name in shipped) == is_shipped
    assert ("the weights that come with pdecast" in printed) == is_shipped
    assert WEIGHTS.stat().st_size < 10**7


def test_fine_tuning_never_ends_worse_than_it_started(pdecast):
    pdecast("train", waves("wave.nc"), "--out", "first", "--method=icnpde", "--minutes=.5")
    reckless = "--learning-rate", 10, "--minutes", 0.1
    assert "all of first" in pdecast(
        "train", "wave.nc", "--from", "first", "--out", "next", *reckless
    )
    assert summary_of("next")["best_error"] <= summary_of("first")["best_error"]


def test_a_field_in_tiny_units_counts_and_one_of_round_off_does_not(pdecast):
    data = xr.load_dataset(waves("wave.nc"))
    noise = 1e-17 * np.random.default_rng(0).normal(size=data["u"].shape)
    data.assign(c=1e-12 * data["u"], w=data["u"].copy(data=noise)).to_netcdf("mixed.nc")
    pdecast("train", "mixed.nc", "--out", "run", "--minutes", 0.03, "--periodic", "all")
    persistence = pd.read_csv("run/errors.csv")["persistence"][0]
    assert persistence == pytest.approx(2 / 3 * 2 * np.sin(0.05), rel=1e-3)


def test_a_run_that_diverges_says_so_and_leaves_its_folder_free(pdecast):
    command = "train", waves("wave.nc"), "--out", "run", "--minutes", 0.05, "--method", "fno"
    with pytest.raises(PdecastError, match="lower --learning-rate"):
        pdecast(*command, "--learning-rate", 1e38)
    Path("wave.nc").rename("renamed.nc")
    assert "Wrote run" in pdecast("train", "renamed.nc", *command[2:])


def test_nothing_of_the_users_is_overwritten(pdecast):
    file = waves("wave.nc")
    pdecast("train", file, "--out", "run", "--minutes", 0.03)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    for arguments, message in [
        ((file, "--out", "."), "is no run of"),
        ((file, "--out", file), "is no run of"),
        ((file, "--out", "run", "--method", "unet"), "holds a run with other settings"),
        ((file, "--out", "run", "--frames", "1:"), "holds a run with other"),
        ((file, "--out", "run", "--from", "run"), "holds a run with other"),
    ]:
        with pytest.raises(PdecastError, match=message):
            pdecast("train", *arguments)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "terms"], "--method: 'terms' is not one of icnpde"),
        (["--preset", "huge"], "--preset: 'huge' is not one of"),
        (["--minutes", "nan"], "--minutes must be above 0"),
        (["--every", 0], "at least 1"),
        (["--frames", ":8"], "split neither by its starts nor by time"),
        (["--from", "nowhere"], "cannot read weights"),
        (["other.nc"], "other.nc: its fields are not those of wave.nc; choose some with --fields"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way_out(pdecast, arguments, message):
    waves("other.nc", "uv")
    with pytest.raises(PdecastError, match=message):
        pdecast("train", waves("wave.nc"), *arguments, "--out", "run")


def test_the_default_rates_are_those_that_the_search_found():
    laptop = YAML(typ="safe").load(Path(__file__).parents[2] / "workflow/studies/laptop.yaml")
    found = {name: rate for name, rate in laptop["tuning"]["found"].items() if name in METHODS}
    assert found == {name: METHODS[name].learning_rate for name in found} != {}


@pytest.mark.parametrize("changed", [0, 7, 18, 29])
def test_one_changed_value_in_many_files_makes_it_another_run(pdecast, changed):
    files = [waves(f"run{n:02}.nc", frames=12, phase=n / 5) for n in range(30)]
    command = "train", *files, "--out", "run", "--method", "unet", "--minutes", 0.03
    pdecast(*command)
    data = xr.load_dataset(files[changed])
    data["u"][1, 5] += 1e-3
    # The first run's handle on the file lasts until the garbage is collected, and locks it.
    data.to_netcdf("changed.nc")
    Path("changed.nc").replace(files[changed])
    with pytest.raises(PdecastError, match="holds a run with other data"):
        pdecast(*command)


def test_a_checkpoint_knows_its_interval_in_any_unit_and_can_be_adapted_to_another(pdecast):
    data = xr.load_dataset(waves("wave.nc"))
    for name, unit, step in [
        ("hourly", "hours", 1),
        ("minutes", "minutes", 60),
        ("daily", "days", 1),
    ]:
        time = ("time", step * np.arange(60), {"units": f"{unit} since 2000-01-01"})
        data.assign_coords(time=time).to_netcdf(f"{name}.nc")
    pdecast("train", "hourly.nc", "--out", "run", "--method", "unet", "--minutes", 0.03)
    assert "Wrote" in pdecast("forecast", "minutes.nc", "--checkpoint", "run")
    with pytest.raises(PdecastError, match=r"frames 1 hours apart, and these are 1 days .* --from"):
        pdecast("forecast", "daily.nc", "--checkpoint", "run")
    pdecast("train", "daily.nc", "--from", "run", "--out", "adapted", "--minutes", 0.03)
    assert "Wrote" in pdecast("forecast", "daily.nc", "--checkpoint", "adapted")
