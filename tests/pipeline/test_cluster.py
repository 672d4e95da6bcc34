"""What jobs ask of SLURM, read back through the executor's own code."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import snakemake_executor_plugin_slurm as executor
import yaml
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string
from snakemake_executor_plugin_slurm.validation import validate_slurm_extra

from pdecast.errors import PdecastError
from pdecast.pipeline.cluster import RESOURCES, Needs, Slurm
from pdecast.pipeline.machine import Machine
from pdecast.pipeline.retries import Retries
from pdecast.pipeline.sizing import MARGIN, Sizing
from pdecast.pipeline.snakemake_compat import JobStates, keep_slurm_conf
from pdecast.pipeline.validation import validate
from pdecast.storage.atomic import write_json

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
    small, large = (Sizing(plan(extends=study)) for study in ("smoke", "paper"))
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
    job = SimpleNamespace(
        rule=rule, wildcards_dict={}, params={"job": {"folder": tmp_path, "parts": {}}}
    )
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
    assert (paper.extents["burgers"].trajectories, paper.extents["burgers"].frames) == (
        110_000,
        200,
    )
    sizing = Sizing(paper)
    for run in ("persistence", "joint-avit-seed0"):
        shards = [shard for name, shard in paper.shards if name == run and "burgers" in shard]
        assert len(shards) == 11
        assert 1 < sizing.evaluation_shard(run, shards[0]).minutes < 24 * 60


def test_measured_rates_replace_the_assumed_ones_on_that_hardware_only(plan, tmp_path):
    paper = plan(extends="paper", experiments="finetune", runs_dir=str(tmp_path))
    run, sizing = "finetune-unet-euler-seed0", Sizing(paper, on_cluster=lambda: True)
    assumed, job = sizing.training(run), paper.preflight.job(on_cluster=True)
    rates = {"device_seconds_per_sample": 0.036, "seconds_per_frame": 0, "cells": 128**2}
    cases = dict.fromkeys(job.settings["cases"], rates)
    write_json(Path(job.folder, "manifest.json"), {"cases": cases, "device": "H100", "ranks": 4})
    # 100,000 steps of 32 samples.
    assert sizing.training(run).minutes == pytest.approx(MARGIN * 32 * 60)
    assert Sizing(paper).training(run) == assumed != sizing.training(run)
    assert sizing.announcement().settings["hours"]["training"] > 7 * 32
