"""Running out of memory changes the micro-batch, and no result."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from builders import travelling_waves
from language_models import save_tiny_model
from pdecast.errors import PdecastError
from pdecast.evaluation.rollouts import EvaluationSettings, evaluate
from pdecast.forecasters.llm.decoding import continue_prompts
from pdecast.forecasters.llm.loading import LanguageModel
from pdecast.forecasters.llm.settings import Decoding, ModelSettings
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.trainable import Signature
from pdecast.memory import MicroBatch
from pdecast.training.runs import train_run
from pdecast.trajectories.contract import grid_of
from short_runs import CPU, SHORT, TINY, short_run

FAILURES = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes"),
    MemoryError(),
]


def run_out(*_):
    raise torch.OutOfMemoryError("CUDA out of memory")


def limit(monkeypatch, name, samples):
    """A larger rollout runs out of memory. So does a larger loss, late in its backward pass."""
    forecaster = resolve_name(METHODS[name].forecaster)
    loss, rollout = forecaster.loss, forecaster.rollout

    def limited_loss(model, batch):
        late = torch.zeros((), requires_grad=True).clone()
        if len(batch.target) > samples:
            late.register_hook(run_out)
        return late + loss(model, batch)

    def limited_rollout(model, context, *arguments):
        if len(context) > samples and not torch.is_grad_enabled():
            run_out()
        return rollout(model, context, *arguments)

    monkeypatch.setattr(forecaster, "loss", limited_loss)
    monkeypatch.setattr(forecaster, "rollout", limited_rollout)


@given(st.integers(0, 40), st.integers(1, 40), st.sampled_from(FAILURES))
def test_every_sample_is_taken_once_in_micro_batches_that_fit(samples, room, failure):
    def work(some):
        if some.stop - some.start > room:
            raise failure
        return list(range(samples))[some]

    pieces = MicroBatch("work").map(work, samples)
    assert [each for piece in pieces for each in piece] == list(range(samples))
    assert all(len(piece) > room / 2 for piece in pieces[:-1])


def test_other_errors_pass_and_one_sample_too_many_is_a_plain_error():
    with pytest.raises(RuntimeError, match="shape"):
        MicroBatch("work").map(lambda some: torch.ones(2).view(3), 4)
    with pytest.raises(PdecastError, match="work runs out of memory with a single sample"):
        MicroBatch("work").map(run_out, 4)


# The U-Net's BatchNorm takes its statistics from the micro-batch.
@pytest.mark.parametrize("name", [name for name in TINY if name != "unet"])
def test_training_keeps_its_batch_its_random_numbers_and_its_result(name, tmp_path, monkeypatch):
    settings = replace(SHORT, steps=4, batch_size=5, learning_rate=1e-3, optimizer="adamw")
    waves = travelling_waves()
    waves["u"] += 0.05 * np.random.default_rng(0).normal(size=waves["u"].shape)
    what = short_run(settings, [waves], method=METHODS[name], model=TINY[name])
    roomy = train_run(tmp_path / "roomy", what, CPU)
    limit(monkeypatch, name, 2)
    tight = train_run(tmp_path / "tight", what, CPU)
    assert (roomy["micro_batch"], tight["micro_batch"], tight["samples"]) == (None, 2, 40)
    curves = (pd.read_csv(tmp_path / run / "curve.csv")["loss"] for run in ("roomy", "tight"))
    np.testing.assert_allclose(*curves, rtol=1e-4)


@pytest.mark.parametrize("name", TINY)
def test_evaluation_keeps_its_result(name, monkeypatch):
    waves, settings = travelling_waves(5), EvaluationSettings(horizons=(2,), windows=1)
    model = resolve_name(METHODS[name].forecaster)(TINY[name], [Signature.of(grid_of(waves))], 4)
    roomy = evaluate(model, waves, 4, settings)
    limit(monkeypatch, name, 2)
    tight = evaluate(model, waves, 4, settings)
    pd.testing.assert_frame_equal(tight.errors, roomy.errors, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("decoder", ["sample", "median"])
def test_a_language_model_writes_the_same_even_if_one_prompts_repeats_do_not_fit(tmp_path, decoder):
    model = LanguageModel(ModelSettings(model=save_tiny_model(tmp_path)), CPU)
    prompts = ["150,503;151,505;", "850,300;700,301;650,302;", "400,400;401,402;"]
    task = prompts, 2, 2, Decoding(decoder=decoder, repeats=5, distributions=True)
    roomy = continue_prompts(model, *task)
    model.network.register_forward_hook(
        lambda _, given, __: (len(given[0]) > 2 and run_out()) or None
    )
    tight = continue_prompts(model, *task)
    assert model.micro_batch.size == 2
    np.testing.assert_array_equal(tight.codes, roomy.codes)
    np.testing.assert_allclose(tight.beliefs.probabilities, roomy.beliefs.probabilities, atol=1e-5)
