import pytest
import torch

from pdecast.experiments.speed.reaction import TARGET
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.table import measure


def rows_of(benchmark):
    settings = SpeedSettings(benchmarks=(benchmark,), side=8, rounds=1)
    return measure(settings, torch.device("cpu"))


def test_we_and_pysindy_both_find_each_equation():
    pytest.importorskip("pysindy")
    rows = rows_of("find_equation")
    assert list(rows["variant"]) == ["baseline", "ours"] * 2
    assert rows["nrmse"].max() < 1e-2


def test_a_reaction_is_timed_beside_py_pde_at_about_the_same_error():
    pytest.importorskip("pde")
    errors = rows_of("solve_reaction").set_index("variant")["nrmse"]
    assert errors["ours"] < TARGET
    assert errors["baseline"] == pytest.approx(TARGET, rel=0.25)
