"""The smoke study from end to end, with the real solvers, outside the checkout."""

import html.parser

import numpy as np
import pandas as pd
import pytest

from pdecast.scores import nrmse
from pdecast.sources.download.catalogue import CATALOGUE, LAYOUTS, read_catalogue
from pdecast.training.weights import load_forecaster
from pdecast.trajectories.contract import check_contract, grid_of, stack_fields
from pdecast.trajectories.splits import split
from pdecast.trajectories.store import open_store
from project import Project

SQUARE = ("shallow_water", "diffusion_reaction", "incompressible_ns", "compressible_ns", "euler")
DATASETS = {"burgers": (64,), "shear_flow": (12, 24)} | dict.fromkeys(SQUARE, (16, 16))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("smoke"), "smoke")
    project.snakemake()
    return project


@pytest.fixture(scope="module")
def results(project):
    return project.folder / "results/smoke"


def test_a_second_run_does_nothing(project):
    assert "Nothing to be done" in project.snakemake()


@pytest.mark.parametrize(("name", "shape"), DATASETS.items())
def test_each_data_set_is_stored_on_the_studys_grid(results, name, shape):
    data = open_store(results / "data" / f"{name}.zarr")
    check_contract(data)
    assert (grid_of(data).shape, grid_of(data).dataset) == (shape, name)
    assert np.isfinite(stack_fields(data)).all()
    assert np.ptp(np.diff(data["time"])) < 1e-7


def test_the_table_has_every_method_on_every_set_at_every_horizon(results):
    table = pd.read_csv(results / "metrics.csv")
    assert ",".join(table.columns) == (
        "experiment,dataset,model,variant,run,seed,split,horizon,metric,value,ci_low,ci_high,n"
    )
    values = table.set_index(["dataset", "model", "horizon", "metric"])["value"]
    methods, metrics = ["persistence", "linear", "icnpde"], ["nrmse", "vrmse", "diverged"]
    wanted = pd.MultiIndex.from_product([DATASETS, methods, [1, 4, 8, 16, 32], metrics])
    assert values.index.is_unique
    assert values.reindex(wanted).between(0, 10).all()
    assert set(table["split"]) == {"test"}


def test_a_row_of_the_table_can_be_recomputed_from_the_store_and_the_weights(results):
    data = open_store(results / "data/euler.zarr")
    frames = stack_fields(split(data, "by_start", 16)["test"])
    _, model = load_forecaster(results / "runs/single-icnpde-euler-seed0")
    expected = nrmse(model.forecast(frames[:, :16], 4, grid_of(data)).values, frames[:, 16:20])
    row = pd.read_csv(results / "metrics.csv").query(
        "dataset == 'euler' and model == 'icnpde' and horizon == 4 and metric == 'nrmse'"
    )
    assert row["value"].item() == pytest.approx(expected[0, -1], rel=1e-4)


def test_the_report_is_one_offline_file_that_shows_the_table(results):
    links = []

    class Links(html.parser.HTMLParser):
        def handle_starttag(self, tag, attrs):
            links.extend(value for name, value in attrs if name in ("src", "href"))

    page = (results / "report.html").read_text(encoding="utf-8")
    Links().feed(page)
    assert all(link.startswith("data:") for link in links)
    # Pictures of each data set, and two experiments' error growth and learning curves.
    assert sum(link.startswith("data:image/png") for link in links) >= len(DATASETS) + 4
    assert page.count(">simulated here<") == len(DATASETS)
    assert "downloaded as stand-in files" in page
    errors = pd.read_csv(results / "metrics.csv").query("metric == 'nrmse'")["value"]
    assert all(f">{value:#.3g}<" in page for value in errors)
    assert "older code" not in page


def test_the_language_model_study_is_tabulated_and_drawn_beside_the_authors(results):
    table = pd.read_csv(results / "llm.csv")
    assert ",".join(table.columns) == (
        "experiment,equation,model,x_name,x_value,metric,value,ci_low,ci_high,n_ic,protocol,decoder"
    )
    assert np.isfinite(table["value"]).all()
    assert {"distilgpt2", "terms", "persistence", "linear", "FTCS", "floor"} <= set(table["model"])
    ours = table[table["model"] == "distilgpt2"]
    readings = set(zip(ours["protocol"], ours["decoder"], strict=True))
    assert readings == {("causal", "median"), ("authors", "sample")}
    assert {"rmse", "percent", "nats_codes", "stages_codes", "coverage"} <= set(ours["metric"])
    page = html.unescape((results / "report.html").read_text(encoding="utf-8"))
    assert "rollout, under the authors' protocol" in page
    assert "authors' Llama-3.1-8B" in page


def test_a_bad_config_stops_the_workflow_before_any_job(project):
    output = project.snakemake("--config", "data_dri=elsewhere", succeeds=False)
    assert "data_dri: unknown key" in output
    assert "Building DAG" not in output


def test_burgers_came_over_loopback_with_its_starts_shared_between_files(results):
    log = (results / "logs/download/burgers-1D_Burgers_Sols_Nu0.01.hdf5.log").read_text()
    assert "http://127.0.0.1:" in log
    assert open_store(results / "data/burgers.zarr")["start_id"].values.tolist() == [*range(10)] * 2


def test_a_dry_run_of_the_paper_lists_every_download(project):
    output = project.snakemake("--config", "study=paper", "--dry-run")
    listed = {file.filename for family in LAYOUTS for file in read_catalogue(CATALOGUE, family)}
    assert {name for name in listed if f"part={name}" not in output} == {
        "1D_Burgers_Sols_Nu4.0.hdf5"
    }
    assert "about 2.9 TB" in output
    assert "rule write_report" in output
