"""`snakemake --profile slurm` on a part of the smoke study, on a real SLURM, step by step."""

import json
import os
import shutil
import subprocess
import time

import pandas as pd
import pytest

from cluster import NODES, running_cluster, wait_for
from pdecast.runner.resources import MARGIN
from pdecast.runner.status import statuses
from pdecast.study.slurm import Slurm
from pdecast.validation import validate
from project import Project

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
STEPS = 400
STUDY = f"""
extends: smoke
datasets: {{euler: {{per_shard: 4}}}}
experiments: {{single: {{training: {{steps: {STEPS}, validate_every: 50}}}}}}
"""
RUN = "single-icnpde-euler-seed0"
# The executor's pause between two looks at the queue grows to minutes, and no option bounds it.
IMPATIENT = """
import asyncio
import snakemake_executor_plugin_slurm

snakemake_executor_plugin_slurm.Executor.sleep = lambda self: asyncio.sleep(1)
"""


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("slurm"), "part.yaml")
    (project.folder / "config.yaml").write_text(CONFIG)
    (project.folder / "part.yaml").write_text(STUDY)
    with (project.folder / "Snakefile").open("a") as snakefile:
        snakefile.write(IMPATIENT)
    return project


def submit(project, cluster, *arguments):
    with (project.folder / "snakemake.log").open("w") as log:
        return subprocess.Popen(
            [
                "snakemake",
                "--profile",
                "slurm",
                "--slurm-init-seconds-before-status-checks=1",
                *arguments,
            ],
            cwd=project.folder,
            env=os.environ | cluster.environment | {"PYTHONPATH": str(project.package.parent)},
            stdout=log,
            stderr=log,
        )


def jobs_of(cluster, rule):
    return [job for job in cluster.jobs() if rule in job["Comment"]]


def trainings(cluster):
    return jobs_of(cluster, "train_model")


def output_of(project):
    return (project.folder / "snakemake.log").read_text()


def test_gpus_that_cannot_be_used_fail_the_preflight_and_no_training_is_queued(project, cluster):
    code = submit(project, cluster, "train", "--retries=0").wait(timeout=600)
    assert code != 0, output_of(project)
    assert "cannot use the GPU" in output_of(project)
    assert [job["JobState"] for job in jobs_of(cluster, "check_setup")] == ["FAILED"]
    assert trainings(cluster) == []
    (status,) = statuses(project.folder / "results/part")
    assert (status.state, status.step) == ("waiting", 0)


def test_a_job_waits_for_its_gpus_on_one_node_although_two_could_share_it(project, cluster):
    for node in NODES:
        blocker = [
            f"--nodelist={node}",
            "--gpus=1",
            "--mem=10",
            "--job-name=other",
            "--comment=other",
        ]
        cluster.ask("sbatch", *blocker, "--output=/dev/null", "--wrap=sleep 600")
    snakemake = submit(project, cluster, "preflight", "--retries=0", "--config", "device=cpu")
    try:
        wait_for(lambda: jobs_of(cluster, "check_setup")[1:], "the job")
        time.sleep(5)
        assert jobs_of(cluster, "check_setup")[-1]["JobState"] == "PENDING"
        cluster.ask("scancel", "--name=other")
        assert snakemake.wait(timeout=600) == 0, output_of(project)
    finally:
        snakemake.kill()
    assert jobs_of(cluster, "check_setup")[-1]["NodeList"] in NODES
    assert "The set-up works, on 2 × cpu" in output_of(project)
    assert "The study takes about" in output_of(project)


def test_training_is_stopped_more_often_than_it_may_be_retried_and_carries_on(project, cluster):
    results, cancelled_at = project.folder / "results/part", [0]

    def further():
        assert snakemake.poll() is None, output_of(project)
        (status,) = statuses(results)
        running = [job for job in trainings(cluster) if job["JobState"] == "RUNNING"]
        return running and status.step >= cancelled_at[-1] + 100 and (running[0], status)

    def cancel(job):
        cluster.ask("scancel", job["JobId"])
        # The jobs that follow have to go on with the study as it was when it started.
        (project.folder / "part.yaml").write_text(STUDY.replace(str(STEPS), "5"))

    def pre_empt(job):
        urgent = ["--partition=urgent", "--cpus-per-task=4", "--gpus=2", "--comment=other"]
        cluster.ask(
            "sbatch", *urgent, f"--nodelist={job['NodeList']}", "--output=/dev/null", "--wrap=true"
        )

    snakemake = submit(project, cluster, "--retries=1", "--config", "device=cpu")
    try:
        for stop in (cancel, pre_empt):
            job, status = wait_for(further, "training to get further")
            stop(job)
            assert status.state == "running"
            assert min(status.error, status.seconds_left) > 0
            cancelled_at.append(status.step)
        code = snakemake.wait(timeout=600)
    finally:
        snakemake.kill()
    assert code == 0, output_of(project)

    manifest = json.loads((results / f"runs/{RUN}/manifest.json").read_text())
    first, second = manifest["resumed_at"]
    assert cancelled_at[1] <= first < cancelled_at[2] <= second < STEPS
    assert [job["JobState"] for job in trainings(cluster)] == [
        "CANCELLED",
        "PREEMPTED",
        "COMPLETED",
    ]
    curve = pd.read_csv(results / f"runs/{RUN}/curve.csv").query("split == 'validation'")
    assert curve["step"].tolist() == list(range(50, STEPS + 1, 50))
    assert (manifest["ranks"], manifest["device"]) == (2, "cpu")
    assert RUN in (results / "report.html").read_text("utf-8")

    # The finished run no longer waits for the preflight, and that is no reason to submit it again.
    (project.folder / "part.yaml").write_text(STUDY)
    assert submit(project, cluster, "--dry-run", "--config", "device=cpu").wait(timeout=600) == 0
    assert "Nothing to be done" in output_of(project)


def test_each_job_asked_for_what_the_config_says(cluster):
    asked = {job["Comment"].removeprefix("rule_"): job for job in cluster.jobs()}
    del asked["other"]
    assert len(asked) <= 15
    gpus = {name: job["TresPerJob"] for name, job in asked.items() if "TresPerJob" in job}
    assert gpus == {
        "check_setup": "gres:gpu:standin:2",
        f"train_model_wildcards_{RUN}": "gres:gpu:standin:2",
        f"evaluate_run_wildcards_{RUN}": "gres:gpu:standin:1",
    }
    for name, job in asked.items():
        place = ("accelerated", "fast") if name in gpus else ("main", "(null)")
        assert (job["Partition"], job["Features"]) == place
        assert "00:10:00" <= job["TimeLimit"] <= "00:20:00"
    assert not {"tabulate", "describe_study", "take_census", "write_report"} & set(asked)


def test_a_lone_process_saves_when_cancelled_and_ahead_of_the_time_limit(project, cluster):
    config = (
        CONFIG.replace("count: 2", "count: 1").replace("20m", "1m")
        + "device: cpu\npreflight: false"
    )
    (project.folder / "config.yaml").write_text(config)
    (project.folder / "part.yaml").write_text(STUDY.replace(str(STEPS), "1000000, minutes: 0.9"))
    results, before = project.folder / "results/part", len(trainings(cluster))

    def under_way():
        assert snakemake.poll() is None, output_of(project)
        return [each for each in statuses(results) if each.state == "running" and each.step]

    snakemake = submit(project, cluster, "train", "--retries=1")
    try:
        wait_for(lambda: len(trainings(cluster)) > before, "the job")
        (status,) = wait_for(under_way, "training to start")
        cluster.ask("scancel", trainings(cluster)[-1]["JobId"])
        code = snakemake.wait(timeout=600)
    finally:
        snakemake.kill()
    assert code == 0, output_of(project)
    resumed_at = json.loads((results / f"runs/{RUN}/manifest.json").read_text())["resumed_at"]
    assert status.step <= resumed_at[0] < resumed_at[1]
    states = [job["JobState"] for job in trainings(cluster)[before:]]
    assert (states[0], states[-1], len(states)) == ("CANCELLED", "COMPLETED", len(resumed_at) + 1)


def test_training_across_both_nodes_has_the_losses_of_one_process(project, cluster):
    config = CONFIG.replace("count: 2", "count: 2, per_node: 1") + "device: cpu"
    (project.folder / "config.yaml").write_text(config.replace("20m", "10h"))
    (project.folder / "part.yaml").write_text(STUDY.replace(str(STEPS), "100"))
    assert submit(project, cluster, "train", "--retries=0").wait(timeout=600) == 0, output_of(
        project
    )
    for job in (jobs_of(cluster, "check_setup")[-1], trainings(cluster)[-1]):
        assert (job["JobState"], job["NumNodes"]) == ("COMPLETED", "2")
    run = project.folder / f"results/part/runs/{RUN}"
    assert json.loads((run / "manifest.json").read_text())["ranks"] == 2
    across = pd.read_csv(run / "curve.csv")["loss"]
    project.snakemake("train", "--forcerun", "train")
    assert json.loads((run / "manifest.json").read_text())["ranks"] == 1
    pd.testing.assert_series_equal(across, pd.read_csv(run / "curve.csv")["loss"], rtol=1e-3)


def test_a_time_request_follows_the_rate_that_the_preflight_measures_in_that_run(project, cluster):
    steps, before = 500_000, len(trainings(cluster))
    (project.folder / "config.yaml").write_text(CONFIG.replace("20m", "90d") + "device: cpu")
    (project.folder / "part.yaml").write_text(STUDY.replace(str(STEPS), str(steps)))
    for earlier in project.folder.glob("results/_store/runs/preflight/*"):
        shutil.rmtree(earlier)
    snakemake = submit(project, cluster, "train", "--retries=0")
    try:
        (job,) = wait_for(lambda: trainings(cluster)[before:], "the job")
        cluster.ask("scancel", job["JobId"])
        snakemake.wait(timeout=600)
    finally:
        snakemake.kill()
    (case,) = json.loads((project.folder / "results/part/preflight.json").read_text())[
        "cases"
    ].values()
    asked = validate(Slurm, {"time_limit": job["TimeLimit"]}).time_limit - 10
    assert asked == pytest.approx(MARGIN * steps * case["seconds_per_step"] / 60, rel=0.05)
