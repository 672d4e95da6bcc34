from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from builders import travelling_waves
from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.unet.model import Unet
from pdecast.forecasters.unet.settings import UnetSettings
from pdecast.forecasters.weights import load_model, snapshots
from pdecast.scores import nrmse
from pdecast.training import loop, windows
from pdecast.training.device import pick_device
from pdecast.training.loop import Trainer, TrainingDivergedError
from pdecast.training.optimiser import learning_rate
from pdecast.training.runs import train_run
from pdecast.training.settings import TrainingSettings
from pdecast.training.study_runs import best_rate
from pdecast.trajectories.contract import grid_of, stack_fields
from short_runs import CPU, SHORT, same_weights, short_run


def train(run, settings=SHORT, datasets=None, device=CPU, **options):
    return train_run(run, short_run(settings, datasets), device, **options)


@pytest.mark.parametrize("optimizer", ["adan", "adamw"])
def test_training_beats_persistence_on_unseen_waves(tmp_path, optimizer):
    waves = travelling_waves()
    settings = replace(SHORT, steps=100, accumulate=1, validate_every=50, optimizer=optimizer)
    train(tmp_path, settings, [waves], pick_device("auto"))
    frames = stack_fields(waves)[-1:]
    forecast = load_model(tmp_path)[1].forecast(frames[:, :4], 1, grid_of(waves))
    assert nrmse(forecast.values, frames[:, 4:5]) < 0.2 * nrmse(frames[:, 3:4], frames[:, 4:5])


@pytest.mark.parametrize("unit", [2.0**70, 2.0**-70])
def test_float32_data_in_any_units_trains_as_in_ordinary_ones(tmp_path, unit):
    train(tmp_path / "ordinary", datasets=[travelling_waves()])
    huge = travelling_waves()
    huge["u"] *= np.float32(unit)
    train(tmp_path / "huge", datasets=[huge])
    ordinary, scaled = (pd.read_csv(run / "curve.csv")["loss"] for run in tmp_path.iterdir())
    np.testing.assert_allclose(scaled, ordinary, rtol=1e-3)


def test_the_test_split_has_no_influence(tmp_path):
    spoilt = travelling_waves()
    spoilt["u"][-1] = 1e6
    train(tmp_path / "clean", datasets=[travelling_waves()])
    train(tmp_path / "spoilt", datasets=[spoilt])
    assert same_weights(tmp_path / "clean", tmp_path / "spoilt")


def test_reading_windows_one_by_one_equals_holding_them_in_memory(tmp_path, monkeypatch):
    train(tmp_path / "memory")
    monkeypatch.setattr(windows, "IN_MEMORY_BYTES", 0)
    train(tmp_path / "lazy")
    assert same_weights(tmp_path / "memory", tmp_path / "lazy")


def test_the_best_weights_are_kept_not_the_last(tmp_path, monkeypatch):
    losses = iter([0.5, 0.2, np.nan])
    monkeypatch.setattr(Trainer, "_validation_error", lambda *_: next(losses))
    at_step = {}

    def note(progress):
        if progress.best_step:
            at_step[progress.step] = (tmp_path / "weights.safetensors").read_bytes()

    assert train(tmp_path, datasets=[travelling_waves()], on_step=note)["best_step"] == 4
    assert at_step[2] != at_step[4] == at_step[6]


def test_a_run_whose_loss_is_never_finite_fails_and_saves_nothing(tmp_path, monkeypatch):
    error = Icnpde.error
    monkeypatch.setattr(Icnpde, "error", lambda *arguments: torch.nan * error(*arguments))
    with pytest.raises(TrainingDivergedError, match="diverged by step 20"):
        train(tmp_path, replace(SHORT, steps=50), checkpoint_seconds=0)
    assert not [*tmp_path.glob("*.safetensors"), *tmp_path.glob("*.pt")]


def test_a_run_that_diverges_late_ends_with_its_best_weights_and_says_so(tmp_path, monkeypatch):
    factors = iter([1] * 10)
    monkeypatch.setattr(Icnpde, "loss", lambda m, batch: next(factors, torch.nan) * m.error(batch))
    summary = train(tmp_path, replace(SHORT, steps=50))
    assert (summary["diverged_at"], summary["best_step"] <= 6) == (25, True)
    assert all(each.isfinite().all() for each in load_model(tmp_path)[1].parameters())


def test_one_bad_batch_spoils_neither_weights_nor_running_statistics(tmp_path, monkeypatch):
    predict, factors = Unet.predict, iter([1, 1, torch.nan])
    monkeypatch.setattr(Unet, "predict", lambda m, x, d: predict(m, next(factors, 1) * x, d))
    unet = short_run(
        replace(SHORT, accumulate=1, validate_every=6),
        method=METHODS["unet"],
        model=UnetSettings(width=2, levels=1),
    )
    assert train_run(tmp_path, unet, CPU)["best_step"] == 6


@pytest.mark.parametrize("accumulate", [1, 3])
def test_the_cosine_is_counted_in_optimiser_steps(tmp_path, accumulate, monkeypatch):
    make, made, rates = loop.make_optimiser, [], []
    monkeypatch.setattr(loop, "make_optimiser", lambda *given: made.append(make(*given)) or made[0])
    settings = replace(SHORT, steps=4, accumulate=accumulate, learning_rate=1e-3)
    train(tmp_path, settings, on_step=lambda _: rates.append(made[0].param_groups[0]["lr"]))
    assert rates == pytest.approx([1e-3, 0.8536e-3, 0.5e-3, 0.1464e-3], rel=1e-3)


def test_validation_is_by_the_error_whatever_the_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(Icnpde, "loss", lambda model, batch: 100 + model.error(batch))
    train(tmp_path)
    losses = pd.read_csv(tmp_path / "curve.csv").groupby("split")["loss"]
    assert losses.min()["train"] > 100 > 1 > losses.max()["validation"]


def test_snapshots_are_taken_at_their_shares_of_the_steps(tmp_path):
    train(tmp_path, replace(SHORT, snapshots=(0, 0.5)))
    taken = snapshots(tmp_path)
    assert list(taken) == [0, 3]
    assert taken[0].read_bytes() != taken[3].read_bytes()


def test_the_search_takes_the_best_rate_and_survives_one_that_diverges(tmp_path):
    def search(*rates):
        short = short_run(replace(SHORT, steps=24, accumulate=1, validate_every=24))
        return best_rate(tmp_path, short, rates, lambda run, trial: train_run(run, trial, CPU))

    found = search(1e-7, 1e-2, 1e30)
    assert found["learning_rate"] == 1e-2
    assert (found["errors"][0] > found["errors"][1], found["errors"][2]) == (True, None)
    with pytest.raises(TrainingDivergedError, match="all of tuning"):
        search(1e30)


def test_the_warm_up_is_linear():
    settings = TrainingSettings(steps=100, warmup=0.04, learning_rate=1.0)
    assert [learning_rate(step, 100, settings) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_gpu_that_is_missing_or_listed_but_unusable_is_missed_loudly(monkeypatch):
    assert pick_device("auto") == pick_device("cpu") == CPU
    with pytest.raises(PdecastError, match="cannot use the GPU"):
        pick_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(PdecastError, match="cannot use the GPU"):
        pick_device("auto")
