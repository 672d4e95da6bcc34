"""Downloads from a misbehaving server on loopback, and a user's files, through the real rules."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import mirror
from pdecast.trajectories.splits import split
from pdecast.trajectories.store import open_store
from project import Project

STUDY = """
context: 2
datasets:
  burgers: {source: download, grid: [8], exclude: ["*Nu4*"]}
  shallow_water: {source: download, grid: [4, 4]}
  diffusion_reaction: {source: download, grid: [4, 4]}
  incompressible_ns: {source: download, grid: [4, 4]}
  compressible_ns: {source: download, grid: [4, 4], trajectories: 3}
models:
  icnpde: {operator: {width: 8}, hypernetwork: {width: 6, blocks: 0, head_width: 4}, substeps: 0}
training: {steps: 2, accumulate: 1}
experiments:
  joint:
    models: [icnpde]
    datasets: [burgers, shallow_water, diffusion_reaction, incompressible_ns, compressible_ns]
"""
FILES = {
    "Nu0.01.hdf5": ("burgers", mirror.write_burgers),
    "Nu0.02.hdf5": ("burgers", lambda path: mirror.write_burgers(path, 0.02)),
    "Nu4.hdf5": ("burgers", lambda path: mirror.write_burgers(path, 4)),
    "rdb.h5": ("shallow_water", mirror.write_shallow_water),
    "diff-react.h5": ("diffusion_reaction", mirror.write_diffusion_reaction),
    "ns-20.h5": ("incompressible_ns", mirror.write_incompressible),
    "ns-21.h5": ("incompressible_ns", lambda path: shutil.copy(path.with_name("ns-20.h5"), path)),
    "periodic_8.hdf5": ("compressible_ns", mirror.write_compressible),
    "periodic_16.hdf5": ("compressible_ns", lambda path: mirror.write_compressible(path, 16)),
}


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    """The project and its server, after the stage `data`."""
    scratch = tmp_path_factory.mktemp("sources")
    project, served = Project.create(scratch, "mine.yaml"), scratch / "served"
    served.mkdir()
    for name, (_, write) in FILES.items():
        write(served / name)
    (project.folder / "mine.yaml").write_text(STUDY)
    (project.folder / "have").mkdir()
    shutil.copy(served / "diff-react.h5", project.folder / "have")

    with mirror.serving(served) as server:
        # Only the mirror's address leads to a file.
        rows = [
            f"{family},{name},{server.url}/0,{mirror.md5(served / name)}"
            for name, (family, _) in FILES.items()
        ]
        (project.folder / "files.csv").write_text("\n".join(["family,filename,url,md5", *rows]))
        options = f"catalogue: files.csv, mirror: '{server.url}/', folder: have, at_once: 1"
        (project.folder / "config.yaml").write_text(f"study: mine.yaml\npdebench: {{{options}}}\n")

        server.faults["Nu0.01.hdf5"] = ["drop", "ignore range"]
        server.faults["Nu0.02.hdf5"] = ["503", "redirect"]
        server.faults["rdb.h5"] = ["corrupt"]
        server.on_disk = []
        server.on_request = lambda: server.on_disk.append(len(raw_files(project)))
        server.output = project.snakemake("data")
        yield project, server


def raw_files(project):
    raw = project.folder / "results/_store/data/raw"
    return [path for path in raw.rglob("*.h*5*") if path.suffix != ".lock"]


def test_what_is_needed_is_announced_fetched_once_and_removed(fetched):
    project, server = fetched
    assert "PDEBench: 6 files to fetch" in server.output.partition("Building DAG")[0]
    asked = {name for name, _ in server.requests}
    assert len(asked) == 6
    assert not asked & {"Nu4.hdf5", "diff-react.h5"}
    assert max(server.on_disk) == 1
    assert raw_files(project) == []
    assert (project.folder / "have/diff-react.h5").exists()


def test_repeats_under_other_names_count_once_and_stay_in_one_split(fetched):
    results = fetched[0].folder / "results/mine"
    counts = {
        name: (data["trajectories"], data["distinct_trajectories"], data["distinct_starts"])
        for name, data in json.loads((results / "data.json").read_text()).items()
    }
    assert counts == {
        "burgers": (20, 20, 10),
        "shallow_water": (20, 4, 4),
        "diffusion_reaction": (4, 4, 4),
        "incompressible_ns": (8, 4, 4),
        "compressible_ns": (6, 6, 6),
    }
    for name in counts:
        parts = split(open_store(results / f"data/{name}.zarr"), "by_start", 2).values()
        starts = [
            {run.tobytes() for run in next(iter(part.values()))[:, 0].values} for part in parts
        ]
        assert sum(map(len, starts)) == len(set.union(*starts))


def test_an_edit_to_the_converter_fetches_nothing_again(fetched):
    project, _ = fetched
    with (project.package / "sources/readers/pdebench.py").open("a") as file:
        file.write("EDITED = True\n")
    assert "download" not in project.planned_rules()


def test_the_report_names_each_source_and_counts_the_published_splits_leaks(fetched):
    project, server = fetched
    x, time = np.arange(16) / 16, np.arange(30.0)
    u = np.where(x == 0.25, np.nan, np.sin(2 * np.pi * (x - time[:, None] / 40)))
    field = "<b>$u_{$"
    xr.Dataset({f"a{field}": (("time", "x"), u)}, {"time": time, "x": x}).to_zarr(
        project.folder / "my run.zarr", consolidated=False
    )
    with (project.folder / "config.yaml").open("a") as file:
        file.write("own_datasets:\n  '007': {files: '*.zarr', periodic: x}\n")
    (project.folder / "leaky.yaml").write_text("extends: mine.yaml\nsplit: published\n")

    requests = len(server.requests)
    project.snakemake("--config", "study=leaky.yaml", "datasets=shallow_water,007")
    assert len(server.requests) == requests
    page = (project.folder / "results/leaky/report.html").read_text("utf-8")
    assert "2 of its 2 test trajectories also occur in training" in page
    assert all(text in page for text in ('"words">PDEBench', "your own files", "16 / 7 / 7 frames"))
    assert field not in page
    table = pd.read_csv(project.folder / "results/leaky/metrics.csv", dtype={"dataset": str})
    own = table.query("dataset == '007' and metric == 'nrmse'")
    assert set(own["model"]) == {"persistence", "linear", "icnpde"}
    assert own["value"].between(0, 1).all()
