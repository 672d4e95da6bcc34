"""The example of docs/own-model.md, as it stands there, from tuning to the report."""

import json
import re

import pandas as pd
import pytest

from project import ROOT, Project

STUDY = """
datasets:
  burgers:
    {trajectories: 10, per_shard: 10, frames: 12, interval: 0.01, solver_grid: [64], grid: [32]}
context: 4
training: {steps: 150, accumulate: 1, optimizer: adamw}
tuning: {rates: [1e-6, 1e-2], training: {steps: 30}}
experiments: {joint: {models: [mean], datasets: [burgers]}}
"""
RUN = "joint-convnet-seed0"


def block(language):
    page = (ROOT / "docs/own-model.md").read_text("utf-8")
    return re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("own"), "mine.yaml")
    (project.folder / "mine.yaml").write_text(STUDY)
    (project.folder / "convnet.py").write_text(block("python"))
    (project.folder / "config.yaml").write_text("study: mine.yaml\n" + block("yaml"))
    project.snakemake()
    return project


def test_it_is_tuned_trained_with_its_settings_evaluated_and_reported(project):
    assert len(block("python").splitlines()) < 40
    results = project.folder / "results/mine"
    manifest = json.loads((results / "runs" / RUN / "manifest.json").read_text())
    assert manifest["learning_rate"] == 1e-2
    assert manifest["weights"] == (2 * 5 + 1) * 16 + 17 * 16 + 17
    pairs = pd.read_csv(results / "comparisons.csv")
    won = pairs.query("model == 'convnet' and against_model == 'persistence' and horizon == 1")
    assert won["ratio"].item() < 0.5
    page = (results / "report.html").read_text("utf-8")
    assert RUN in page
    assert "convnet, adamw" in page


def test_editing_it_reruns_only_its_own_results(project):
    module = project.folder / "convnet.py"
    module.write_text("# A comment.\n" + block("python"))
    assert project.planned_rules() == set()
    module.write_text(block("python").replace(".abs().nanmean", ".square().nanmean"))
    planned = project.snakemake("--dry-run")
    assert set(re.findall(r"wildcards: (.*)", planned)) == {"search=convnet-adamw", f"run={RUN}"}


def test_a_preview_for_a_cluster_shows_which_of_its_jobs_take_a_gpu(project):
    preview = project.snakemake("--dry-run", "--forceall", "--executor=slurm", "--jobs=9")
    jobs = re.split(r"^ *(?:local)?rule ", preview, flags=re.MULTILINE)
    with_gpu = [job.partition(":")[0] for job in jobs if " gpu=1" in job]
    assert sorted(with_gpu) == ["check_setup", "evaluate_run", "train_model", "tune_rate"]
