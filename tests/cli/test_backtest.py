"""`pdecast backtest`, and the truth in a forecast's plot."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from pdecast import PdecastError, backtest, forecast
from pdecast.api import plots
from pdecast.api.opening import context_of


def wave(frames=40, ndim=1):
    axes = {"time": 0.1 * np.arange(frames)} | {a: np.arange(16) * np.pi / 8 for a in "xyz"[:ndim]}
    t, *space = np.meshgrid(*axes.values(), indexing="ij")
    return xr.Dataset({"u": (list(axes), np.sin(sum(space) - t))}, axes)


def noisy(frames=60):
    return wave(frames) + 0.1 * np.random.default_rng(0).standard_normal((frames, 16))


@pytest.fixture
def file(tmp_path):
    wave().to_netcdf(tmp_path / "wave.nc")
    return "wave.nc"


def test_the_table_the_csv_and_the_plot_of_a_wave(pdecast, file):
    printed = pdecast(*f"backtest {file} --steps 4 --windows 2 --out a.csv --plot a.png".split())
    table = pd.read_csv("a.csv").set_index(["model", "origin", "lead"]).sort_index()
    assert list(table.index.unique("origin")) == [15, 35]
    exact = 2 * np.sin(0.05 * np.arange(1, 5))
    np.testing.assert_allclose(table.loc["persistence", 35]["error"], exact, rtol=1e-5)
    assert f"{exact[3]:.2e}" in printed.partition("t+4")[2]
    assert (table.loc["auto", ["error", "expected_error"]] < 1e-3).all(axis=None)
    assert table.drop("auto")[["expected_error", "chosen"]].isna().all(axis=None)
    assert "expected    auto        persistence mean" in printed
    with Image.open("a.png") as image:
        assert len(image.convert("RGB").getcolors(10**6)) > 50


@pytest.mark.parametrize("options", [{}, {"every": 2}, {"context": 10}])
def test_a_window_is_the_forecast_of_a_file_that_ends_there(options):
    data, every = noisy(), options.get("every", 1)
    result = backtest(data, 3, methods="dmd", windows=3, **options)
    assert result["origin"][-1] == 59 - 3 * every
    for origin in result["origin"].values:
        frames = slice(-10, None) if "context" in options else None
        so_far = data.isel(time=slice(origin + 1))
        made = forecast(so_far, 3, method="dmd", every=every, frames=frames)["u"].values
        truth = data["u"].values[origin + every :: every][:3]
        errors = np.linalg.norm(made - truth, axis=1) / np.linalg.norm(truth, axis=1)
        np.testing.assert_allclose(result["error"].sel(model="dmd", origin=origin), errors, 1e-5)


def test_later_frames_do_not_sway_what_auto_expects():
    data = wave(20)
    other = data.where(data["time"] < 1.55, data["x"] + data["time"])
    ours, theirs = (backtest(each, 4, methods=["auto"]) for each in (data, other))
    xr.testing.assert_equal(ours["expected_error"], theirs["expected_error"])
    assert theirs["error"].min() > 0.5 > ours["error"].max()


def test_only_the_chosen_frames_are_predicted():
    result = backtest(wave(), 4, methods="linear", windows=99, frames=slice(30, -3))
    assert result["origin"].values.tolist() == [29, 30, 31, 32]


def test_frames_that_were_never_written_are_not_scored():
    data = wave()
    data["u"][30:] = 0
    assert backtest(data, 4, methods="linear")["origin"][-1] == 25


def test_given_fields_are_read_but_not_scored():
    data = wave().assign(v=noisy(40)["u"])
    both, alone = (
        backtest(each, 2, methods="persistence", given=given)["error"]
        for each, given in [(data, "v"), (wave(), ())]
    )
    xr.testing.assert_allclose(both, alone)


def test_what_fails_in_some_windows_is_named_and_left_out(pdecast):
    data = wave(60)
    data["u"][36, 3] = np.nan
    data.to_netcdf("gap.nc")
    found = json.loads(
        pdecast("backtest", "gap.nc", "--steps=2", "--windows=3", "--json", "--methods=mean")
    )
    assert {row["origin"] for row in found["rows"]} == {15, 57}
    assert found["warnings"][0].startswith("no forecast from frame 36: u has gaps")

    result = backtest(wave(), 2, methods="auto,persistence", context=2, windows=2)
    assert result["error"].notnull().all(["origin", "lead"]).values.tolist() == [False, True]
    assert "auto fails from frame 1, 37: too few frames" in result.attrs["warnings"]
    assert "auto fails" in pdecast(
        "backtest", "gap.nc", "--context=2", "--windows=1", "--plot=a.png"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--steps 25", "too few frames: a window predicts 25, and 24 of 40"),
        ("--context 30", "too few frames: .* 10 of 40 follow a context of 30"),
        ("--frames 30:", "widen --frames"),
        ("--frames ::2", "give --every"),
        ("--methods auto,dmdd", "unknown method 'dmdd'"),
        ("--methods unet", "has to be trained"),
        ("--methods auto --context 2", "too few frames: auto needs"),
        ("--windows 0", "--windows must be"),
        ("--steps 0", "--steps must be"),
        ("--out wave.nc", "would overwrite"),
        ("--out mine.csv", "no earlier backtest"),
        ("--plot a.gif", "must end in .png"),
    ],
)
def test_refusals_leave_everything_as_it_was(pdecast, file, arguments, message):
    Path("mine.csv").write_text("model,origin\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(PdecastError, match=message):
        pdecast("backtest", file, *arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_earlier_backtest_is_replaced(pdecast, file):
    for method in ("mean", "linear"):
        pdecast("backtest", file, "--methods", method, "--out", "a.csv", "--plot", "a.png")
    assert set(pd.read_csv("a.csv")["model"]) == {"linear"}


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_a_plot_has_the_truth_for_as_long_as_the_file_does(ndim, suffix, tmp_path, monkeypatch):
    figures, new_figure = [], plots._figure

    def kept(*arguments, **keywords):
        figure, panels = new_figure(*arguments, **keywords)
        figures.append(figure)
        return figure, panels

    monkeypatch.setattr(plots, "_figure", kept)
    data = wave(19, ndim)
    context, zeros = context_of(data, frames=slice(16)), np.zeros((5, 1, *[16] * ndim))
    views = plots._scene(context, zeros, "zero").views
    truth = data["u"].values[16:, ..., 8] if ndim == 3 else data["u"].values[16:]
    np.testing.assert_allclose(views["truth"][16:, 0], truth)
    np.testing.assert_allclose(views["error"][16:, 0], -truth)
    plots.plot(context, zeros, "zero", tmp_path / f"a{suffix}")
    texts = figures[0].findobj(lambda each: hasattr(each, "get_text"))
    assert {"truth", "error"} <= {word for each in texts for word in each.get_text().split()}
