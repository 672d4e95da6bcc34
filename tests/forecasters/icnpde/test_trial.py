"""Choosing the operator's backend, with the real ones on the CPU."""

import json
import math
import time
from dataclasses import replace

import pytest
import torch

from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde import choices, solver, trial
from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import IcnpdeSettings, OperatorSettings
from pdecast.forecasters.trainable import Signature

CPU, SHAPE = torch.device("cpu"), (2, 1, 12)
SETTINGS = IcnpdeSettings(operator=OperatorSettings(width=2, groups=1, blocks=0), substeps=2)
OPERATOR = Operator(SETTINGS.operator, Signature("set", ("u",), (True,)))


@pytest.fixture(autouse=True)
def no_earlier_choice(monkeypatch):
    monkeypatch.delenv(choices.PREFLIGHT, raising=False)
    choices.known_choices.cache_clear()
    yield
    choices.known_choices.cache_clear()


def choose(settings=SETTINGS, **options):
    return trial.choose_backend(OPERATOR, settings, SHAPE, CPU, **options)


def backend_in_use(settings=SETTINGS, cells=12):
    return solver.backend_for(OPERATOR, torch.empty(1, 1, cells), settings)


def spoil_kernel(monkeypatch, spoil):
    evaluate = solver.FusedOperator.__call__
    monkeypatch.setattr(solver.FusedOperator, "__call__", lambda *a: spoil(evaluate(*a)))


def test_every_backend_agrees_with_float64(monkeypatch):
    """On a CPU, `cuda_graphs` is compiled as for a GPU, but is not captured."""
    backends = ["eager", "kernel", "compiled", "cuda_graphs"]
    monkeypatch.setattr(trial, "_backends", lambda *_: backends)
    choice = choose()
    assert choice["refused"] == {}
    assert list(choice["seconds"]) == backends
    assert choice["seconds"][backend_in_use()] == min(choice["seconds"].values())


def test_the_fastest_is_used_from_then_on(monkeypatch):
    assert backend_in_use() == "kernel"
    spoil_kernel(monkeypatch, lambda rate: time.sleep(0.05) or rate)
    choice = choose()
    assert choice["seconds"]["kernel"] >= 4 * 0.05 / SHAPE[0]
    assert choice["chosen"] == backend_in_use() == "eager"


def fails(rate):
    raise RuntimeError("no such instruction\nand a page of output")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rate: 1.01 * rate, "its values are"),
        (lambda rate: math.nan * rate, "its values are nan"),
        (lambda rate: rate + 0.01 * (rate - rate.detach()), "its gradients are"),
        (lambda rate: rate if torch.is_grad_enabled() else -rate, "its values without gradients"),
        (fails, "no such instruction"),
    ],
)
def test_a_backend_that_fails_or_disagrees_is_reported_and_not_used(spoil, reason, monkeypatch):
    spoil_kernel(monkeypatch, spoil)
    choice = choose()
    assert choice["refused"]["kernel"].startswith(reason)
    assert "\n" not in choice["refused"]["kernel"]
    assert list(choice["seconds"]) == [backend_in_use()] == ["eager"]


def test_a_backend_that_fails_on_another_rank_is_not_used():
    others = iter([1.0, math.inf])
    choice = choose(total=lambda own: [own[0] + next(others), 2])
    assert (choice["chosen"], choice["refused"]) == (
        "eager",
        {"kernel": "it failed on another rank"},
    )


def test_a_device_on_which_none_agrees_is_an_error(monkeypatch):
    monkeypatch.setattr(trial, "TOLERANCE", 1e-12)
    with pytest.raises(PdecastError, match=r"does not work on cpu.*away from those in float64"):
        choose()


def test_without_compiling_there_is_nothing_to_choose():
    assert choose(replace(SETTINGS, compile=False)) is None


def test_a_stored_choice_holds_for_its_set_up_and_the_nearest_grid(tmp_path, monkeypatch):
    def case(cells, chosen, setup=None):
        setup = setup or choices.setup_of(OPERATOR, SETTINGS, CPU)
        return {"backends": {"setup": setup, "cells": cells, "chosen": chosen}}

    cases = [case(10, "eager"), case(1000, "compiled"), case(12, "cuda_graphs", "an H100"), {}]
    (tmp_path / "preflight.json").write_text(json.dumps({"cases": dict(enumerate(cases))}))
    monkeypatch.setenv(choices.PREFLIGHT, str(tmp_path / "preflight.json"))
    assert [backend_in_use(cells=cells) for cells in (12, 200)] == ["eager", "compiled"]
    assert backend_in_use(replace(SETTINGS, gradients="adjoint")) == "kernel"
    assert backend_in_use(replace(SETTINGS, compile=False), cells=200) == "eager"
    monkeypatch.setattr(solver, "_can_compile", lambda device: False)
    assert backend_in_use(cells=200) == "eager"


@pytest.mark.parametrize("preflight", [True, False])
def test_the_workflow_tells_its_jobs_where_the_choice_is(plan, preflight, tmp_path):
    plan(preflight=preflight)
    manifest = tmp_path / "results/mine/preflight.json"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    setup = choices.setup_of(OPERATOR, SETTINGS, CPU)
    choice = {"setup": setup, "cells": 12, "chosen": "eager"}
    manifest.write_text(json.dumps({"cases": {"icnpde": {"backends": choice}}}))
    assert backend_in_use() == ("eager" if preflight else "kernel")
