import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from language_models import save_tiny_model
from pdecast.errors import PdecastError
from pdecast.experiments.speed import avx2, icnpde, llm, loader, problems
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.table import measure
from pdecast.experiments.speed.timing import DisagreementError, Seconds, TimedCase, time_case
from pdecast.forecasters.icnpde.solver import advance

CPU = torch.device("cpu")
SMOKE = SpeedSettings(**SpeedSettings.presets["smoke"])


def only(benchmark, **changes):
    return replace(SMOKE, benchmarks=(benchmark,), **changes)


def test_every_benchmark_has_ours_beside_its_baseline():
    table = measure(replace(SMOKE, compile=True), CPU)
    assert (
        " ".join(table) == "benchmark device size variant seconds peak_mb speedup nrmse processor"
    )
    assert set(table["benchmark"]) == {*SMOKE.benchmarks, "loader_wait"}
    for _, rows in table.set_index("variant").groupby(["benchmark", "size"]):
        assert rows.loc[["baseline", "ours"], "seconds"].min() > 0


def test_a_delay_in_our_operator_is_charged_to_our_row(monkeypatch):
    def delayed(*given, **named):
        end = time.process_time() + 1
        while time.process_time() < end:
            pass
        return advance(*given, **named)

    monkeypatch.setattr(icnpde, "advance", delayed)
    rows = measure(only("train_step", rounds=1), CPU).set_index("variant")
    assert rows.loc["baseline", "seconds"] < 1 < rows.loc["ours", "seconds"]
    assert rows.loc["ours", "speedup"] < rows.loc["baseline", "speedup"] == 1


@pytest.mark.parametrize("name", ["train_step", "train_model", "rollout", "growth"])
def test_an_operator_that_is_one_percent_off_is_not_timed(name, monkeypatch):
    def overshoots(operator, state, theta, settings):
        return state + 1.01 * (advance(operator, state, theta, settings) - state)

    monkeypatch.setattr(icnpde, "advance", overshoots)
    with pytest.raises(DisagreementError, match="ours"):
        measure(only(name), CPU)


def test_other_windows_are_not_timed(monkeypatch):
    read = loader._read_hdf5
    monkeypatch.setattr(loader, "_read_hdf5", lambda *given: read(*given[:-1], given[-1][::-1]))
    with pytest.raises(DisagreementError):
        measure(only("loader"), CPU)


@pytest.mark.parametrize("tokens", ["three", "one or two"])
def test_greedy_decoding_must_agree_with_generate(tokens, tmp_path, monkeypatch):
    sizes = {"llm_points": 2, "llm_frames": 2, "llm_repeats": 3, "llm_timed_repeats": 1}
    settings = only("llm_rollout", llm_model=save_tiny_model(tmp_path, tokens), **sizes)
    assert list(measure(settings, CPU)["variant"]) == ["baseline", "ours"]
    monkeypatch.setattr(llm, "generate_frames", lambda *_, sample: np.full((2, 4), 150))
    with pytest.raises(DisagreementError):
        measure(settings, CPU)


def test_a_model_that_cannot_be_had_is_left_out(tmp_path, caplog):
    assert measure(only("llm_rollout", llm_model=str(tmp_path)), CPU).empty
    assert "llm_rollout is left out" in caplog.text


def test_variants_take_turns_after_the_check_and_each_has_its_own_peak():
    calls = []

    def holding(megabytes):
        calls.append(megabytes)
        np.ones(megabytes * 10**6, np.uint8)
        return Seconds(megabytes)

    variants = {"baseline": lambda: holding(60), "ours": lambda: holding(20)}
    baseline, ours = time_case(TimedCase("", "", variants, lambda: calls.append(0)), 2, CPU)
    assert calls == [0, 60, 20, 60, 20]
    assert ours.speedup == 3
    assert (baseline.peak_mb, ours.peak_mb) == pytest.approx((60, 20), abs=5)


def test_memory_that_a_variant_keeps_counts_to_its_peak_and_not_to_its_time():
    kept = [np.ones(40 * 10**6, np.uint8)]

    def ours():
        was_kept = bool(kept)
        kept[:] = kept or [np.ones(40 * 10**6, np.uint8)]
        return Seconds(1 if was_kept else 9)

    case = TimedCase("", "", {"ours": ours}, lambda: None, releases={"ours": kept.clear})
    (timing,) = time_case(case, 1, CPU)
    assert (timing.seconds, timing.peak_mb) == (1, pytest.approx(40, abs=5))


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() != "AVX512", reason="it has no AVX-512")
def test_one_table_has_the_training_step_with_and_without_avx512():
    table = measure(replace(SMOKE, benchmarks=("train_step", "train_step_avx2")), CPU)
    ours = table[table["variant"] == "ours"]
    assert [size.rpartition("instructions=")[2] for size in ours["size"]] == ["AVX512", "AVX2"]
    assert ours["speedup"].min() > 0
    with pytest.raises(PdecastError, match=r"torch and oneDNN.* would not be held"):
        avx2._measure(SMOKE, 1)


def test_the_device_check_can_fail(monkeypatch):
    monkeypatch.setattr(problems, "advance", lambda *a, settings: 1.001 * advance(*a, settings))
    with pytest.raises(DisagreementError):
        problems.check_device(CPU)


def test_the_command_runs_without_the_workflows_libraries():
    absent = [
        "zarr",
        "pydantic",
        "snakemake",
        "pytorch_optimizer",
        "cyclopts",
        "transformers",
        "safetensors",
    ]
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}));"
        "import pdecast.experiments.speed.settings; assert 'torch' not in sys.modules;"
        "runpy.run_module('pdecast.experiments.speed', run_name='__main__')"
    )
    options = ["--preset", "smoke", "--benchmarks", "llm_rollout", "train_model", "loader"]
    done = subprocess.run([sys.executable, "-c", script, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "train_model" in done.stdout
    assert "loader is left out" in done.stderr
    assert "llm_rollout is left out" in done.stderr
