import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from pdecast.experiments.speed import inputs
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.table import measure


def one_small_forecast(monkeypatch, release):
    small = [inputs.simulated("burgers", (64,), 0.01, 2, viscosities=(0.1,))]
    monkeypatch.setattr(inputs, "of_flows", lambda side: small)
    settings = SpeedSettings(benchmarks=("forecast_flows",), rollout_steps=4, release=release)
    return measure(settings, torch.device("cpu")).set_index("variant")


def test_the_command_is_timed_beside_that_of_a_commit(monkeypatch):
    here = Path(inputs.__file__).parent
    if subprocess.run(["git", "rev-parse", "HEAD"], cwd=here, check=False).returncode:
        pytest.skip("this is no checkout")
    rows = one_small_forecast(monkeypatch, "HEAD")
    assert list(rows.index) == ["baseline", "ours"]
    assert (rows["nrmse"] < 1e-2).all()
    # They are the command's own, and this process holds torch.
    assert rows["peak_mb"].between(50, 400).all()


def test_without_the_release_ours_is_timed_alone(monkeypatch, caplog):
    rows = one_small_forecast(monkeypatch, "no-such-commit")
    assert list(rows.index) == ["ours"]
    assert rows["speedup"].isna().all()
    assert "no baseline" in caplog.text


def test_jittery_frames_keep_nine_tenths_of_the_last():
    u = inputs.lawless((64, 64), smooth=False).make(40)["a"].values
    assert np.vdot(u[1:], u[:-1]) / np.vdot(u[1:], u[1:]) == pytest.approx(0.9, abs=0.02)


def test_each_feature_is_timed_through_the_command_and_through_python(monkeypatch):
    small = inputs.of_patterns(64)[:1]
    monkeypatch.setattr(inputs, "of_patterns", lambda side: small)
    settings = SpeedSettings(benchmarks=("commands",), release="no-such-commit")
    seconds = measure(settings, torch.device("cpu")).set_index(["benchmark", "variant"])["seconds"]
    assert (
        seconds.unstack()
        .loc[["inspect", "explain", "backtest"], ["ours", "python"]]
        .gt(0)
        .all(axis=None)
    )
