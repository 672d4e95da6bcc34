"""On waves of any speed, only a θ that is read from the context can beat persistence."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from builders import distinct
from pdecast.evaluation.rollouts import EvaluationSettings, evaluate
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.trivial import Persistence
from pdecast.forecasters.weights import load_model
from pdecast.sources.simulate.base import record
from pdecast.sources.simulate.waves import Waves
from pdecast.training.runs import train_run
from pdecast.validation import with_preset
from short_runs import CPU, SHORT, short_run


def errors_after_training(folder, steps, **changes):
    """On test trajectories at t+1, as shares of persistence's."""
    grid = replace(Waves().grid((64,), 1 / 64), dataset="waves")
    waves = xr.concat([record(Waves().run(n, 0, grid), 8, grid) for n in range(300)], "trajectory")
    waves = waves.assign_coords({k: ("trajectory", np.array(v)) for k, v in distinct(300).items()})
    training = replace(SHORT, steps=steps, batch_size=16, accumulate=1, validate_every=steps)
    model = with_preset(IcnpdeSettings, {"preset": "small", "compile": False, **changes}, "")
    run = short_run(training, [waves], model=model)
    train_run(folder, run, CPU)
    splits, scoring = run.datasets[0], EvaluationSettings(horizons=(1,), windows=1)
    ours, trivial = (
        evaluate(each, splits["test"], 4, scoring, donors=splits["train"]).errors.mean()
        for each in (load_model(folder)[1], Persistence())
    )
    assert "nrmse_swapped" not in trivial
    return ours / trivial["nrmse"]


def test_the_small_model_errs_under_a_tenth_of_persistence_and_only_with_its_own_theta(tmp_path):
    errors = errors_after_training(tmp_path, 400)
    assert errors["nrmse"] < 0.1
    assert errors["nrmse_swapped"] > 0.7
    assert errors["swap_penalty"] == pytest.approx(errors["nrmse_swapped"] - errors["nrmse"])


def test_without_a_hypernetwork_it_gets_nowhere_and_a_swap_changes_nothing(tmp_path):
    errors = errors_after_training(tmp_path, 100, hypernetwork=None)
    assert errors["nrmse"] > 0.8
    assert errors["swap_penalty"] == pytest.approx(0, abs=1e-6)
