"""The examples of docs/architecture.md, as they stand there: a term, a metric and a rule."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from project import ROOT, Project

PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
EXAMPLES = {name: code for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.S)}
STUDY = """
datasets:
  waves: {trajectories: 3, per_shard: 3, frames: 9, interval: 0.01, solver_grid: [32], grid: [32]}
context: 8
experiments: {joint: {models: [terms], datasets: [waves], vary: {penalty: [0.05, 100]}}}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("adding"), "mine.yaml")
    for name, code in (EXAMPLES | {"mine.yaml": STUDY}).items():
        (project.folder / name).write_text(code, "utf-8")
    with (project.folder / "config.yaml").open("a") as config:
        print(*re.findall(r"own_(?:models|metrics): \{.*\}", PAGE), sep="\n", file=config)
    with (project.folder / "Snakefile").open("a") as snakefile:
        print(re.search(r"`(include: .*?)`", PAGE)[1], file=snakefile)
    project.snakemake("winners", "report")
    return project


@pytest.fixture(scope="module")
def table(project):
    table = pd.read_csv(project.folder / "results/mine/metrics.csv").fillna({"variant": ""})
    return table.set_index(["metric", "model", "variant"])["value"]


def test_each_is_one_file_of_under_40_lines():
    assert list(EXAMPLES) == ["uptake.py", "max_error.py", "winners.smk"]
    assert max(len(code.splitlines()) for code in EXAMPLES.values()) < 40


def test_the_term_is_found_and_competes_in_a_study(project, table):
    printed = subprocess.check_output([sys.executable, "uptake.py"], cwd=project.folder, text=True)
    assert printed.splitlines()[0] == EXAMPLES["uptake.py"].rpartition("# ")[2].strip()
    assert table["nrmse", "uptake", ""] < 1e-4


def test_a_study_varies_a_setting_of_the_term_fit(table):
    assert table["nrmse", "terms", "penalty=0.05"] < 1e-4 < table["nrmse", "terms", "penalty=100"]


def test_the_metric_is_tabulated_and_reported_and_follows_its_code(project, table):
    results = project.folder / "results/mine"
    sample = xr.load_dataset(results / "runs/linear/samples/joint/waves.nc", engine="netcdf4")
    largest = np.abs(sample["forecast"] - sample["truth"]).max().item()
    assert table["max_error", "linear", ""] == pytest.approx(largest, rel=1e-4)
    assert "max_error" in (results / "report.html").read_text("utf-8")
    (project.folder / "max_error.py").write_text(EXAMPLES["max_error.py"].replace("nanmax", "max"))
    assert "evaluate_run" in project.planned_rules()


def test_the_rule_names_the_winner(project, table):
    (winner,) = pd.read_csv(project.folder / "results/mine/winners.csv").itertuples()
    assert (winner.dataset, winner.value) == ("waves", table["nrmse"].min())
