import pytest
import torch

from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.table import measure


def test_euler_is_timed_beside_pyclaw_at_about_the_same_error():
    pytest.importorskip("clawpack")
    settings = SpeedSettings(benchmarks=("solve_euler",), side=8, rounds=1)
    ours, peer = (
        measure(settings, torch.device("cpu"))
        .set_index("variant")
        .loc[["ours", "baseline"], "nrmse"]
    )
    assert 0 < ours < 0.05
    assert peer == pytest.approx(ours, rel=0.35)
