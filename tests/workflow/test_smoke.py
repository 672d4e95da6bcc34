"""The smoke study from end to end, with the real solvers, outside the checkout."""

import html.parser
import json
import re
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from pdecast.forecasters.weights import load_forecaster
from pdecast.scores import nrmse
from pdecast.sources.download.catalogue import CATALOGUE, LAYOUTS, read_catalogue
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


@pytest.fixture(scope="module")
def table(results):
    return pd.read_csv(results / "metrics.csv").fillna({"variant": ""})


def test_the_table_has_every_published_experiment_and_model(table):
    assert ",".join(table.columns) == (
        "experiment,dataset,model,variant,run,seed,split,horizon,metric,value,ci_low,ci_high,n"
    )
    assert not table.duplicated(
        ["experiment", "dataset", "model", "variant", "horizon", "metric"]
    ).any()
    assert np.isfinite(table["value"]).all()
    published = pd.read_csv(files("pdecast.experiments") / "published.csv")
    ours, theirs = (
        set(t.groupby(["experiment", "model", "horizon"]).groups) for t in (table, published)
    )
    assert theirs <= ours
    assert set(table.query("model == 'icnpde' and metric == 'nrmse'")["dataset"]) == set(DATASETS)
    assert set(table.query("split == 'validation'")["experiment"]) == {
        "substeps",
        "size",
        "optimizer",
    }
    assert set(table.query("experiment == 'finetune'")["metric"]) == {
        "nrmse", "vrmse", "nrmse_low", "nrmse_mid", "nrmse_high", "drift", "diverged",
    }  # fmt: skip


def test_variants_differ_where_they_should_and_nowhere_else(table):
    def error(experiment, model, variant, dataset, horizon=1):
        where = ["experiment", "model", "variant", "dataset", "horizon", "metric"]
        return table.set_index(where)["value"][
            experiment, model, variant, dataset, horizon, "nrmse"
        ]

    emitted = {
        horizon: {
            error("joint", "icnpde", f"emit={how}", "burgers", horizon)
            for how in ("once", "each_step")
        }
        for horizon in (1, 32)
    }
    assert list(map(len, emitted.values())) == [1, 2]
    for model, moved in {"linear": False, "avit": True}.items():
        shifted = {error("translation", model, f"shift={n}", "shear_flow") for n in (0, 3)}
        assert len(shifted) == 1 + moved
    pretrained, scratch = (
        error("finetune", "avit", f"start={s}", "euler") for s in ("pretrained", "scratch")
    )
    assert pretrained != scratch == error("single", "avit", "", "euler")
    assert set(table.query("metric == 'readout_r2'")["variant"]) > {"step=0"}


def test_only_totals_that_the_equation_conserves_can_drift(table):
    drift = table.query("metric == 'drift' and model == 'persistence' and horizon == 1")
    assert {"burgers", "euler"} <= set(drift["dataset"]) <= set(DATASETS) - {"diffusion_reaction"}
    assert drift["value"].max() < 1e-5


def test_each_kept_result_says_what_made_it(project):
    paths = list(project.folder.glob("results/_store/**/manifest.json"))
    for manifest in (json.loads(path.read_text()) for path in paths):
        assert {"settings", "commit", "device"} <= set(manifest)
        assert manifest["packages"]["numpy"] == np.__version__
    assert len(paths) > 50


def test_a_row_of_the_table_can_be_recomputed_from_the_store_and_the_weights(results, table):
    data = open_store(results / "data/euler.zarr")
    frames = stack_fields(split(data, "by_start", 16)["test"])
    row = table.query(
        "experiment == 'single' and dataset == 'euler' and model == 'icnpde' "
        "and horizon == 4 and metric == 'nrmse'"
    )
    _, model = load_forecaster(results / "runs" / row["run"].item())
    expected = nrmse(model.forecast(frames[:, :16], 4, grid_of(data)).values, frames[:, 16:20])
    assert row["value"].item() == pytest.approx(expected[0, -1], rel=1e-4)


def test_the_report_is_one_offline_file_that_shows_the_table(results):
    links = []

    class Links(html.parser.HTMLParser):
        def handle_starttag(self, tag, attrs):
            links.extend(value for name, value in attrs if name in ("src", "href"))

    page = (results / "report.html").read_text(encoding="utf-8")
    Links().feed(page)
    assert all(link.startswith("data:") for link in links)
    assert sum(link.startswith("data:image/png") for link in links) > 2 * len(DATASETS)
    for picture in ("The stencils that icnpde", "UMAP of", "Validation error", "along a rollout"):
        assert re.search(f'alt="[^"]*{picture}', page)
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
    assert " gpu=" not in output
