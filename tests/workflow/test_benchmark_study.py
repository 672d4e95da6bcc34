"""The study `benchmark` at a tiny size, with one data set from files at hand."""

import pandas as pd

import mirror
from pdecast.sources.download.stand_in import write_burgers
from project import Project

TINY = """
extends: benchmark
datasets:
  burgers: {solver_grid: [32], grid: [32], frames: 24, at_hand: {trajectories: 2}}
  diffusion_reaction: {trajectories: 3, frames: 24, solver_grid: [16, 16], grid: [16, 16]}
evaluation: {windows: 1, horizons: [1, 4]}
experiments:
  paper_resolution: {datasets: [burgers, diffusion_reaction], show: [published, errors]}
  apebench: null
"""
METHODS = {"persistence", "linear", "dmd", "pysindy", "terms", "icnpde_fit_shipped", "auto"}


def test_every_rival_stands_beside_the_papers_figures(tmp_path):
    project = Project.create(tmp_path, "tiny.yaml")
    (project.folder / "tiny.yaml").write_text(TINY)
    (project.folder / "have").mkdir()
    write_burgers(file := project.folder / "have/Nu0.1.hdf5", 0.1, 3, 24, 64)
    (project.folder / "files.csv").write_text(
        "family,filename,url,md5\n"
        f"burgers,{file.name},file:///nowhere,{mirror.md5(file)}\n"
        f"burgers,absent.hdf5,file:///nowhere,{'0' * 32}\n"
    )
    with (project.folder / "config.yaml").open("a") as config:
        config.write("pdebench: {folder: have, catalogue: files.csv}\n")
    project.snakemake()

    results = project.folder / "results/tiny"
    scores = pd.read_csv(results / "metrics.csv").query("metric == 'vrmse' and horizon == 4")
    assert set(scores["model"]) == METHODS
    assert set(zip(scores["dataset"], scores["n"], strict=True)) == {
        ("burgers", 2),
        ("diffusion_reaction", 3),
    }
    assert (scores["ci_low"] <= scores["ci_high"]).all()
    errors = scores.pivot(index="model", columns="dataset", values="value")
    fitted = errors.loc[["auto", "terms", "pysindy", "icnpde_fit_shipped"]]
    assert (fitted < errors.loc["persistence"] / 3).all(axis=None)

    tables = results / "tables/paper_resolution"
    beside = pd.read_csv(tables / "paper-t_4.csv", index_col=0)
    assert beside.loc["the paper's best", list(errors)].tolist() == [0.020, 0.060]
    seconds = pd.read_csv(tables / "seconds-all.csv", index_col=0)
    assert set(seconds.index) == METHODS
    assert (seconds.loc["auto"] > seconds.loc["persistence"]).all()
    page = (results / "report.html").read_text("utf-8")
    assert "burgers: 2, PDEBench; diffusion_reaction: 3, simulated here on 16×16" in page
    assert not project.planned_rules()
