"""What jobs ask of SLURM, read back through the executor's own code."""

import os
import time
from types import SimpleNamespace

import pytest
import snakemake_executor_plugin_slurm as executor
import yaml
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from pdecast.errors import PdecastError
from pdecast.runner.machine import Machine
from pdecast.runner.resources import MARGIN
from pdecast.runner.retries import Retries
from pdecast.runner.snakemake_compat import JobStates, check_versions, keep_slurm_conf
from pdecast.storage.atomic import write_json
from pdecast.study.slurm import RESOURCES, Needs, Slurm
from pdecast.validation import validate

TRAINING = Needs(memory_mb=1000, minutes=10_000, ranks=32)


class Resources(dict):
    __getattr__ = dict.get


def slurm(text):
    """With the YAML reader that Snakemake uses for config.yaml."""
    return validate(Slurm, yaml.safe_load(text), "slurm")


def sbatch(settings, needs):
    request = settings.request(needs, attempt=1, setbacks=0)
    assert set(request) <= set(RESOURCES)
    resources = Resources({key: value for key, value in request.items() if value is not None})
    job = SimpleNamespace(resources=resources, threads=settings.threads(needs))
    validate_slurm_extra(job)
    blank = ("run_uuid", "slurm_logfile", "comment_str", "account", "partition", "workdir")
    command = get_submit_command(job, dict.fromkeys(blank, "")) + set_gres_string(job)
    return " ".join(command.split("--comment ''")[1].split()), Machine.of(
        {}, resources, job.threads
    )


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("90m", 90),
        ("24h", 1440),
        ("1.5 h", 90),
        ("2d", 2880),
        ('"24:00:00"', 1440),
        ("02:00:00", 120),
        ("1-12:00:00", 2160),
    ],
)
def test_a_time_limit_is_read_as_users_write_it(text, minutes):
    assert slurm(f"time_limit: {text}").time_limit == minutes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_limit: 24:00:00", "slurm.time_limit: write it as"),
        ("time_limit: 48", "slurm.time_limit: write it as"),
        ("account: 0123", "slurm.account: put it in quotes"),
        ("gpu: {count: 6, per_node: 4}", "slurm.gpu: count must fill whole nodes"),
        ("gpus: 4", "slurm.gpus: unknown key"),
    ],
)
def test_what_yaml_would_misread_or_slurm_refuse_is_refused_first(text, message):
    with pytest.raises(PdecastError, match=message):
        slurm(text)


def test_gpus_on_one_node_are_one_task_that_slurm_may_not_spread():
    settings = slurm(
        "{qos: long, constraint: intel, gpu: {constraint: hopper, type: h100, count: 4}}"
    )
    command, machine = sbatch(settings, TRAINING)
    assert (
        command
        == "-t 1440 -C hopper --qos=long --mem 4000 --nodes=1 --cpus-per-task=16 --gpus=h100:4"
    )
    assert (machine.device, machine.ranks, machine.nodes) == ("cuda", 4, 1)
    assert machine.deadline - time.time() == pytest.approx(24 * 3600 - 180, abs=30)
    command, machine = sbatch(settings, Needs(500, 5))
    assert command == "-t 15 -C intel --qos=long --mem 500 --ntasks=1 --cpus-per-task=1"
    assert machine.device == "auto"


def test_gpus_across_nodes_are_a_task_on_each():
    command, machine = sbatch(slurm("gpu: {count: 8, per_node: 4}"), TRAINING)
    assert "--mem 4000 --nodes=2 --ntasks=2 --cpus-per-task=16" in command
    assert command.endswith("--gres=gpu:4")
    assert (machine.ranks, machine.nodes) == (8, 2)


def test_a_cluster_without_gpus_is_asked_for_none():
    command, machine = sbatch(slurm("gpu: {count: 0}"), TRAINING)
    assert command == "-t 1440 --mem 1000 --ntasks=1 --cpus-per-task=4"
    assert (machine.device, machine.ranks) == ("auto", 1)


def test_a_job_that_stays_pre_empted_or_is_forgotten_is_no_longer_waited_for():
    states = JobStates()
    first = {"requeued": "PREEMPTED", "cancelled": "PREEMPTED", "forgotten": "RUNNING"}
    assert states.settle(first) == first
    assert states.settle({"requeued": "PENDING", "cancelled": "PREEMPTED"}) == {
        "requeued": "PENDING", "cancelled": "FAILED", "forgotten": "UNKNOWN",
    }  # fmt: skip


def test_no_job_gets_more_gpus_than_its_batch_has_samples():
    assert sbatch(slurm("gpu: {count: 8, per_node: 4}"), Needs(1, 1, ranks=6))[1].ranks == 4


def test_a_retry_asks_for_more_within_the_limits():
    settings = slurm("{time_limit: 1h, memory_limit_gb: 2}")
    requests = [settings.request(Needs(1000, 10), 1 + n, setbacks=n) for n in range(3)]
    assert [(r["mem_mb"], r["runtime"]) for r in requests] == [(1000, 20), (1500, 40), (2000, 60)]


def test_needs_grow_with_the_study_and_only_some_jobs_take_gpus(plan):
    small, large = (plan(extends=study).sizing for study in ("smoke", "paper"))
    for job, wildcards, takes_gpu in [
        ("simulation", ("shear_flow", "0"), False),
        ("assembly", ("euler",), False),
        ("training", ("joint-icnpde-seed0",), True),
        ("evaluation", ("joint-icnpde-seed0",), True),
        ("evaluation", ("linear",), False),
    ]:
        little, much = (getattr(each, job)(*wildcards) for each in (small, large))
        assert little.memory_mb < much.memory_mb < 32_000
        assert little.minutes < 1 < much.minutes
        assert bool(much.ranks) == takes_gpu
    # The solver takes about an hour for each of the shard's two runs.
    assert 120 < large.simulation("shear_flow", "0").minutes < 600


def test_only_attempts_that_save_nothing_use_up_retries(tmp_path):
    retries, rule = Retries(), SimpleNamespace(name="train", restart_times=1)
    entry = SimpleNamespace(folder=tmp_path)
    job = SimpleNamespace(rule=rule, wildcards_dict={}, params={"cache": entry})
    for attempt in range(1, 6):
        (tmp_path / "checkpoint.pt").write_text("saved")
        os.utime(tmp_path / "checkpoint.pt", (attempt, attempt))
        assert retries.allowed(job) >= attempt
    assert (retries.setbacks("train", {}, 6), retries.allowed(job)) == (0, 6)
    (tmp_path / "starts.jsonl").touch()
    assert (retries.setbacks("train", {}, 7), retries.allowed(job)) == (1, 6)


def test_started_inside_a_job_the_executor_keeps_slurm_conf(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy() | {"SLURM_JOB_ID": "1", "SLURM_CONF": "c"})
    monkeypatch.setattr(executor, "delete_slurm_environment", os.environ.clear)
    keep_slurm_conf(submits=True)
    executor.delete_slurm_environment()
    assert os.environ == {"SLURM_CONF": "c"}


def test_the_papers_evaluations_are_sized_from_the_catalogue_and_sharded(plan):
    paper = plan(extends="paper", experiments="joint")
    extent, sizing = paper.selection.datasets["burgers"].extent, paper.sizing
    assert (extent.trajectories, extent.frames) == (110_000, 200)
    for run in ("persistence", "joint-avit-seed0"):
        shards = [shard for shard in paper.selection.shards[run] if "burgers" in shard]
        assert len(shards) == 11
        assert 1 < sizing.evaluation_shard(run, shards[0]).minutes < 24 * 60


def test_measured_rates_replace_the_assumed_ones_on_that_hardware_only(plan):
    paper = plan(extends="paper", experiments="finetune")
    run, sizing = "finetune-unet-euler-seed0", paper.rules["sizing"]
    assumed, check = sizing.training(run), paper.entry("preflight.json")
    rates = {"device_seconds_per_sample": 0.036, "seconds_per_frame": 0, "cells": 128**2}
    cases = dict.fromkeys(check.settings["cases"], rates)
    write_json(check.folder / "manifest.json", {"cases": cases, "device": "H100", "ranks": 4})
    # 100,000 steps of 32 samples.
    assert sizing.training(run).minutes == pytest.approx(MARGIN * 32 * 60)
    assert sizing.hours()["training"] > 7 * 32
    assert sizing.training(run) != assumed
    elsewhere = plan(extends="paper", experiments="finetune", device="cuda")
    assert elsewhere.rules["sizing"].training(run) == assumed


@pytest.mark.parametrize("tested", [(9, 99), (8, 0)])
def test_a_snakemake_that_the_patches_were_not_written_for_is_refused(monkeypatch, tested):
    check_versions()
    monkeypatch.setattr("pdecast.runner.snakemake_compat.TESTED", {"snakemake": tested})
    with pytest.raises(PdecastError, match=f"it needs snakemake {tested[0]}"):
        check_versions()
