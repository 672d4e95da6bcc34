"""Every trainable method and the language models' decoder, on a device that is not the CPU."""

from pkgutil import resolve_name

import numpy as np
import pytest
import torch

from builders import noise, unit_grid
from language_models import save_tiny_model
from pdecast.forecasters.llm.decoding import continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import Decoding, ModelSettings
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature
from pdecast.training.batches import Sampler
from pdecast.training.gradients import Gradients
from pdecast.training.optimiser import make_optimiser
from pdecast.training.ranks import Ranks
from pdecast.training.windows import Windows
from pdecast.trajectories.contract import stack_fields
from short_runs import CPU, SHORT, TINY
from stand_in_gpu import stand_in_gpu

GRID = unit_grid((8, 6), "uv", [True, False])


def test_the_stand_in_computes_and_refuses_a_misplaced_tensor():
    with stand_in_gpu() as device:
        values = torch.arange(3.0, device=device)
        assert (2 * values + torch.tensor(1.0)).cpu().tolist() == [1, 3, 5]
        with pytest.raises(RuntimeError, match="two devices"):
            values + torch.ones(3)


def test_every_trainable_method_is_tried():
    assert TINY.keys() == {name for name, method in METHODS.items() if method.trained}


@pytest.mark.parametrize("name", TINY)
def test_a_step_and_a_forecast_are_the_cpus(name):
    data, forecaster = noise(2, 12, GRID), resolve_name(METHODS[name].forecaster)

    def step_and_forecast(model, device):
        gradients = Gradients(model.to(device), Ranks(device), 2, 1, seed=0)
        windows = Windows(data, 4, device, beyond=1)
        batches = Sampler([windows], 2, seed=0).batches(0)
        loss = gradients.compute(0, zip(gradients.parts, batches, strict=False))
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        forecast = model.forecast(stack_fields(data)[:, :4], 2, GRID)
        make_optimiser(model, SHORT).step()
        return [loss.item(), norm.item()], forecast.values

    torch.manual_seed(0)
    here = forecaster(TINY[name], [Signature.of(GRID)], 4)
    torch.manual_seed(0)
    there = forecaster(TINY[name], [Signature.of(GRID)], 4)
    expected = step_and_forecast(here, CPU)
    with stand_in_gpu() as device:
        found = step_and_forecast(there, device)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "mistral", "bloom"])
def test_the_decoder_writes_what_it_writes_on_the_cpu(tmp_path, architecture):
    settings = ModelSettings(model=save_tiny_model(tmp_path, "one", architecture))
    task = ["150,503;151,505;", "850,300;700,301;650,302;"], 1, 2, Decoding(decoder="median")
    expected = continue_prompts(LanguageModel(settings, CPU), *task)
    model = LanguageModel(settings, torch.device("cpu"))
    with stand_in_gpu() as device:
        model.device = device
        found = continue_prompts(model, *task)
        assert model.network.device == device
    np.testing.assert_array_equal(found.codes, expected.codes)
    np.testing.assert_allclose(
        found.beliefs.probabilities, expected.beliefs.probabilities, atol=1e-4
    )


def test_repeats_that_share_no_cache_there_draw_what_they_draw_on_the_cpu(tmp_path):
    settings = ModelSettings(model=save_tiny_model(tmp_path, "one or two"))
    task = ["150,503;151,505;"], 2, 2, Decoding(decoder="sample", repeats=3)
    expected, model = continue_prompts(LanguageModel(settings, CPU), *task), LanguageModel(settings)
    with stand_in_gpu() as device:
        model.device = device
        np.testing.assert_array_equal(continue_prompts(model, *task).codes, expected.codes)
