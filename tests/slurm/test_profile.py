"""`snakemake --profile slurm` on a part of the smoke study, on a real SLURM, step by step."""

import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from cluster import running_cluster, wait_for
from pdecast.pipeline.status import statuses
from project import ROOT, Project

CONFIG = """
study: part.yaml
experiments: single
datasets: euler
models: icnpde
slurm:
  qos: normal
  time_limit: 20m
  gpu: {partition: accelerated, constraint: fast, type: standin, count: 2, cpus_each: 1}
"""
STEPS = 600
STUDY = f"""
extends: smoke
datasets: {{euler: {{per_shard: 4}}}}
experiments: {{single: {{training: {{steps: {STEPS}, validate_every: 50}}}}}}
"""
RUN = "single-icnpde-euler-seed0"
IMPATIENT = ["--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2"]


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("slurm"), "part.yaml")
    shutil.copytree(ROOT / "slurm", project.folder / "slurm")
    (project.folder / "config.yaml").write_text(CONFIG)
    (project.folder / "part.yaml").write_text(STUDY)
    return project


def submit(project, cluster, *arguments):
    with (project.folder / "snakemake.log").open("w") as log:
        return subprocess.Popen(
            ["snakemake", "--profile", "slurm", *IMPATIENT, *arguments],
            cwd=project.folder,
            env=os.environ | cluster.environment | {"PYTHONPATH": str(project.package.parent)},
            stdout=log,
            stderr=log,
        )


def trainings(cluster):
    return [job for job in cluster.jobs() if "train_model" in job["Comment"]]


def test_a_job_that_cannot_use_its_gpus_fails_at_once(project, cluster):
    code = submit(project, cluster, "train", "--retries=0").wait(timeout=600)
    output = (project.folder / "snakemake.log").read_text()
    assert code != 0, output
    assert "cannot use the GPU" in output
    assert [job["JobState"] for job in trainings(cluster)] == ["FAILED"]
    (status,) = statuses(project.folder / "results/part")
    assert (status.state, status.step) == ("waiting", 0)


def test_training_is_cancelled_more_often_than_it_may_be_retried_and_carries_on(project, cluster):
    results, cancelled_at = project.folder / "results/part", [0]

    def further():
        assert snakemake.poll() is None, (project.folder / "snakemake.log").read_text()
        (status,) = statuses(results)
        running = [job for job in trainings(cluster) if job["JobState"] == "RUNNING"]
        return running and status.step >= cancelled_at[-1] + 100 and (running[0], status)

    snakemake = submit(project, cluster, "--retries=1", "--config", "device=cpu")
    try:
        for _ in range(2):
            job, status = wait_for(further, "training to get further")
            cluster.ask("scancel", job["JobId"])
            assert status.state == "running"
            assert min(status.error, status.seconds_left) > 0
            cancelled_at.append(status.step)
        code = snakemake.wait(timeout=600)
    finally:
        snakemake.kill()
    assert code == 0, (project.folder / "snakemake.log").read_text()

    log = (results / f"logs/train/{RUN}.log").read_text()
    first, second, third = map(int, re.findall(r"starting at step (\d+)", log))
    assert first == 0 < cancelled_at[1] <= second < third < STEPS
    assert [job["JobState"] for job in trainings(cluster)[1:]] == ["CANCELLED"] * 2 + ["COMPLETED"]
    curve = pd.read_csv(results / f"runs/{RUN}/curve.csv").query("split == 'validation'")
    assert curve["step"].tolist() == list(range(50, STEPS + 1, 50))
    manifest = json.loads((results / f"runs/{RUN}/manifest.json").read_text())
    assert (manifest["ranks"], manifest["device"]) == (2, "cpu")
    assert RUN in (results / "report.html").read_text("utf-8")


def test_each_job_asked_for_what_the_config_says(cluster):
    asked = {job["Comment"].removeprefix("rule_"): job for job in cluster.jobs()}
    assert len(asked) <= 15
    gpus = {name: job["TresPerJob"] for name, job in asked.items() if "TresPerJob" in job}
    assert gpus == {
        f"train_model_wildcards_{RUN}": "gres:gpu:standin:2",
        f"evaluate_run_wildcards_{RUN}": "gres:gpu:standin:1",
    }
    for name, job in asked.items():
        place = ("accelerated", "fast") if name in gpus else ("main", "(null)")
        assert (job["Partition"], job["Features"]) == place
        assert "00:10:00" <= job["TimeLimit"] <= "00:20:00"
    assert not {"tabulate", "describe_study", "write_report"} & set(asked)
