import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from builders import noise, tiny_model, tiny_settings, unit_grid
from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.settings import HypernetworkSettings
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.weights import WEIGHTS, load_model, save_weights, snapshots
from pdecast.training.runs import train_run
from short_runs import CPU, SHORT, short_run, weights_of

GRID = unit_grid((8, 4), ["u", "v"], [True, False])


def test_saved_weights_rebuild_the_same_model(tmp_path):
    model = tiny_model(GRID, substeps=3)
    context = np.random.default_rng(0).normal(size=(1, 4, 2, 8, 4))
    save_weights(METHODS["icnpde"], model, tmp_path / WEIGHTS)
    method, loaded = load_model(tmp_path)
    assert (method.name, loaded.settings) == ("icnpde", model.settings)
    np.testing.assert_array_equal(*(m.forecast(context, 2, GRID).values for m in (model, loaded)))
    assert load_model(tmp_path, changes={"emit": "once"})[1].settings.emit == "once"


THEN = {
    "format-1": [
        [0.604312, -0.515844, -0.529496, -0.315209],
        [1.145966, 0.316745, 0.966952, 0.863833],
    ],
    "format-1-avit": [
        [1.372364, 1.384776, 1.367321, 1.379514],
        [-0.822213, -0.830225, -0.821139, -0.828444],
    ],
}


@pytest.mark.parametrize("name", THEN)
def test_weights_of_format_1_still_give_the_forecast_that_they_gave(name):
    _, model = load_model(Path(__file__).parent / f"stored/{name}.safetensors")
    context = np.sin(np.arange(4 * 2 * 8 * 4).reshape(1, 4, 2, 8, 4) ** 2)
    np.testing.assert_allclose(
        model.forecast(context, 2, GRID).values[0, -1, :, 3], THEN[name], atol=1e-4
    )


@pytest.mark.parametrize("content", [None, b"", b"not safetensors at all"])
def test_missing_or_damaged_weights_get_a_plain_error(tmp_path, content):
    if content is not None:
        (tmp_path / WEIGHTS).write_bytes(content)
    with pytest.raises(PdecastError, match="cannot read weights"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("reference", "message"), [("pathlib:Path", "is no Settings"), ("elsewhere:Net", "PYTHONPATH")]
)
def test_a_weights_file_can_name_nothing_but_a_model(tmp_path, reference, message):
    own = {"name": "mine", "forecaster": reference, "settings": reference}
    header = {"pdecast": json.dumps({"format": 1, "method": "mine", "own": own})}
    save_file({"w": torch.ones(1)}, tmp_path / WEIGHTS, header)
    with pytest.raises(PdecastError, match=message):
        load_model(tmp_path)


@pytest.mark.parametrize("grid", [unit_grid((16,), name="waves"), GRID], ids=["same", "other"])
def test_fine_tuning_starts_from_the_trunk_with_new_layers_for_its_data_set(tmp_path, grid):
    train_run(tmp_path / "joint", short_run(), CPU)
    brief, data, first = replace(SHORT, steps=1, snapshots=(0,)), [noise(10, 6, grid)], {}
    for name, start in {"tuned": tmp_path / "joint", "scratch": None}.items():
        train_run(tmp_path / name, short_run(brief, data, pretrained=start, seed=1), CPU)
        first[name] = load_model(snapshots(tmp_path / name)[0])[1].state_dict()
    pretrained = weights_of(tmp_path / "joint")
    for name, tensor in first["tuned"].items():
        new = name.split(".")[1] in ("inputs", "heads") or ".2d." in name
        assert torch.equal(tensor, (first["scratch"] if new else pretrained)[name]), name


def test_a_trunk_of_another_size_is_refused(tmp_path):
    train_run(tmp_path / "joint", short_run(), CPU)
    wider = tiny_settings(hypernetwork=HypernetworkSettings(width=12, blocks=1, heads=2))
    with pytest.raises(PdecastError, match="has another shape"):
        train_run(tmp_path / "tuned", short_run(model=wider, pretrained=tmp_path / "joint"), CPU)
