"""One of APEBench's scenarios through the real rules, with or without its package."""

from importlib.util import find_spec

import pandas as pd
import pytest

from project import Project

TINY = """
extends: benchmark
datasets: {ape_1d_dispersion: {trajectories: 2, seed: 1}}
experiments:
  paper_resolution: null
  apebench: {models: [terms], datasets: [ape_1d_dispersion]}
"""


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path, "tiny.yaml")
    (project.folder / "tiny.yaml").write_text(TINY)
    return project


@pytest.mark.skipif(bool(find_spec("apebench")), reason="APEBench is installed")
def test_without_the_package_the_job_says_which_environment_has_it(project):
    assert "PDECAST_ENV=apebench ./run study" in project.snakemake(succeeds=False)


@pytest.mark.skipif(not find_spec("apebench"), reason="needs PDECAST_ENV=apebench")
def test_the_score_stands_beside_the_published_one(project):
    project.snakemake()
    table = project.folder / "results/tiny/tables/apebench/apebench-all.csv"
    scores = pd.read_csv(table, index_col=0).loc["ape_1d_dispersion"]
    assert scores["terms"] < 1e-4 < scores["best published"] == 0.03 < scores["persistence"]
