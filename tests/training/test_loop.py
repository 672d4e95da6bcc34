from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from builders import tiny_model, tiny_settings, travelling_waves, unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.scores import nrmse
from pdecast.training import windows
from pdecast.training.device import pick_device
from pdecast.training.loop import Trainer
from pdecast.training.optimiser import learning_rate
from pdecast.training.runs import train_run
from pdecast.training.settings import TrainingSettings
from pdecast.training.weights import load_forecaster, save_weights
from pdecast.training.windows import Windows
from pdecast.trajectories.contract import grid_of, stack_fields
from pdecast.trajectories.splits import split

SHORT = TrainingSettings(
    steps=6, batch_size=2, accumulate=2, learning_rate=1e-2, validate_every=2, validation_windows=4
)
CPU = torch.device("cpu")


def train(run, settings=SHORT, datasets=None, device=CPU, **options):
    datasets = datasets or [travelling_waves(), travelling_waves(cells=12, name="coarse")]
    return train_run(
        run,
        "icnpde",
        tiny_settings(),
        [split(each, "published", 4) for each in datasets],
        settings,
        context=4,
        seed=0,
        device=device,
        **options,
    )


def same_weights(one, other):
    first, second = (load_file(run / "weights.safetensors") for run in (one, other))
    return all(torch.equal(first[name], second[name]) for name in first)


def test_training_beats_persistence_on_unseen_waves(tmp_path):
    waves = travelling_waves()
    settings = replace(SHORT, steps=100, accumulate=1, validate_every=50)
    train(tmp_path, settings, [waves], pick_device("auto"))
    frames = stack_fields(waves)[-1:]
    forecast = load_forecaster(tmp_path)[1].forecast(frames[:, :4], 1, grid_of(waves))
    assert nrmse(forecast.values, frames[:, 4:5]) < 0.2 * nrmse(frames[:, 3:4], frames[:, 4:5])


def test_an_interrupted_run_resumes_to_the_same_weights_and_curve(tmp_path):
    def interrupt(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    train(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", on_step=interrupt)
    steps = []
    train(tmp_path / "broken", on_step=lambda progress: steps.append(progress.step))
    assert steps == [3, 4, 5, 6]
    assert same_weights(tmp_path / "unbroken", tmp_path / "broken")
    curves = [pd.read_csv(run / "curve.csv").drop(columns="seconds") for run in tmp_path.iterdir()]
    pd.testing.assert_frame_equal(*curves)
    assert curves[0]["samples"].unique().tolist() == [8, 16, 24]


def test_float32_data_in_huge_units_trains_as_in_ordinary_ones(tmp_path):
    train(tmp_path / "ordinary", datasets=[travelling_waves()])
    huge = travelling_waves()
    huge["u"] *= np.float32(2.0**70)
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
    monkeypatch.setattr(Trainer, "_validation_loss", lambda *_: next(losses))
    at_step = {}

    def note(progress):
        if progress.best_step:
            at_step[progress.step] = (tmp_path / "weights.safetensors").read_bytes()

    assert train(tmp_path, datasets=[travelling_waves()], on_step=note)["best_step"] == 4
    assert at_step[2] != at_step[4] == at_step[6]


def test_non_finite_gradients_never_reach_the_weights(tmp_path, monkeypatch):
    data = [Windows(travelling_waves(), 4, CPU)]
    model = tiny_model(data[0].grid)
    before = [weight.clone() for weight in model.parameters()]
    loss = Icnpde.loss
    monkeypatch.setattr(Icnpde, "loss", lambda *arguments: torch.nan * loss(*arguments))
    with pytest.raises(PdecastError, match="diverged"):
        Trainer("icnpde", model, data, data, replace(SHORT, steps=50), 0, tmp_path).fit()
    assert all(map(torch.equal, before, model.parameters()))
    assert not (tmp_path / "weights.safetensors").exists()


@pytest.mark.parametrize("accumulate", [1, 3])
def test_the_cosine_is_counted_in_optimiser_steps(tmp_path, accumulate):
    data = [Windows(travelling_waves(), 4, CPU)]
    settings = replace(SHORT, steps=4, accumulate=accumulate, learning_rate=1e-3)
    trainer = Trainer("icnpde", tiny_model(data[0].grid), data, data, settings, 0, tmp_path)
    rates = []
    trainer.fit(lambda _: rates.append(trainer.optimiser.param_groups[0]["lr"]))
    assert rates == pytest.approx([1e-3, 0.8536e-3, 0.5e-3, 0.1464e-3], rel=1e-3)


def test_the_warm_up_is_linear():
    settings = TrainingSettings(steps=100, warmup=0.04, learning_rate=1.0)
    assert [learning_rate(step, settings) for step in range(5)] == [0.25, 0.5, 0.75, 1, 1]


def test_saved_weights_rebuild_the_same_model(tmp_path):
    grid = unit_grid((8, 4), ["u", "v"], [True, False])
    model, context = (
        tiny_model(grid, substeps=3),
        np.random.default_rng(0).normal(size=(1, 4, 2, 8, 4)),
    )
    save_weights("icnpde", model, tmp_path)
    method, loaded = load_forecaster(tmp_path)
    assert (method, loaded.settings) == ("icnpde", model.settings)
    np.testing.assert_array_equal(
        *(each.forecast(context, 2, grid).values for each in (model, loaded))
    )


@pytest.mark.parametrize("content", [None, b"", b"not safetensors at all"])
def test_missing_or_damaged_weights_get_a_plain_error(tmp_path, content):
    if content is not None:
        (tmp_path / "weights.safetensors").write_bytes(content)
    with pytest.raises(PdecastError, match="cannot read weights"):
        load_forecaster(tmp_path)


def test_a_gpu_is_taken_when_there_is_one_and_missed_loudly(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (pick_device("auto").type, pick_device("cpu").type) == ("cuda", "cpu")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(PdecastError, match="no GPU"):
        pick_device("cuda")
