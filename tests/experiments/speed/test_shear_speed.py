import pytest
import torch

from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.table import measure


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dedalus")
def test_the_shear_flow_is_timed_beside_dedalus_at_about_the_same_error():
    pytest.importorskip("dedalus")
    settings = SpeedSettings(benchmarks=("solve_shear",), side=8, rounds=1)
    errors = measure(settings, torch.device("cpu")).set_index("variant")["nrmse"]
    assert 0 < errors["ours"] < 1e-2
    assert errors["baseline"] <= 1.2 * errors["ours"]
