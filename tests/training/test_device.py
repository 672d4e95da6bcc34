"""Machines whose GPU the installed torch cannot use, stood in for by torch's answers."""

import tomllib
from pathlib import Path

import pytest
import torch
from packaging.requirements import Requirement

from pdecast.errors import PdecastError
from pdecast.training.device import pick_device

ROOT = Path(__file__).parents[2]
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def with_driver(listing, cuda="13.0"):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if listing:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'")
            (tmp_path / "nvidia-smi").chmod(0o755)

    return with_driver


@pytest.mark.parametrize("choice", ["auto", "cuda"])
def test_an_old_driver_is_named_with_the_environment_that_runs_on_it(machine, choice):
    machine("535.104.05")
    with pytest.raises(
        PdecastError, match=r"535\.104\.05 .* CUDA 13\.0.* 580 .*PDECAST_ENV=cuda12"
    ):
        pick_device(choice)


@pytest.mark.parametrize(("cuda", "needed"), [("13.0", 580), ("12.8", 525)])
def test_a_driver_that_no_environment_runs_on_has_to_be_updated(machine, cuda, needed):
    machine("470.82.01", cuda)
    with pytest.raises(PdecastError, match=f"needs driver {needed} or later; update the driver"):
        pick_device("auto")


def test_without_nvidia_smi_the_driver_is_known_from_torchs_refusal(machine, monkeypatch):
    def refuse():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")

    machine(None)
    monkeypatch.setattr(torch.cuda, "init", refuse)
    with pytest.raises(PdecastError, match=r"driver for CUDA 12\.4 is too old.*PDECAST_ENV=cuda12"):
        pick_device("auto")


@pytest.mark.parametrize(
    ("listing", "cuda", "hidden"),
    [("No devices were found", "13.0", False), ("535.1", None, False), ("535.1", "13.0", True)],
)
def test_auto_takes_the_cpu_when_no_gpu_was_meant(machine, monkeypatch, listing, cuda, hidden):
    machine(listing, cuda)
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert pick_device("auto").type == "cpu"


@pytest.mark.parametrize(
    ("capability", "message"),
    [
        ((7, 0), "is sm_70, .* kernels for sm_75, .*PDECAST_ENV=cuda12"),
        ((6, 0), "is sm_60, .*use a newer GPU"),
        ((13, 0), "is sm_130, .*use a newer torch"),
        ((8, 9), r"cannot use the GPU \("),
    ],
)
def test_a_gpu_without_kernels_is_named_with_the_cure(machine, monkeypatch, capability, message):
    machine("580.65.06")
    answers = {"is_available": True, "get_arch_list": CUDA_13}
    answers |= {"get_device_capability": capability, "get_device_name": "Tesla"}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    with pytest.raises(PdecastError, match=message):
        pick_device("auto")


def test_the_cuda_12_environment_has_a_torch_that_the_package_accepts():
    pixi, project = (tomllib.loads((ROOT / n).read_text()) for n in ("pixi.toml", "pyproject.toml"))
    assert "cuda12" in pixi["environments"]["cuda12"]
    version = pixi["feature"]["cuda12"]["pypi-dependencies"]["torch"].strip("=.*")
    wanted = {each.name: each for each in map(Requirement, project["project"]["dependencies"])}
    assert version in wanted["torch"].specifier
