"""The smoke study from end to end, with the real solvers, outside the checkout."""

import gzip
import html
import json
import re
from base64 import b64decode
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from browser import FOLLOW_EVERY_LINK, at_both_widths, needs_chromium, opened, unfold
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.weights import load_model
from pdecast.report.findings.verdicts import OPEN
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
        "nrmse_swapped", "swap_penalty",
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
    _, model = load_model(results / "runs" / row["run"].item())
    expected = nrmse(model.forecast(frames[:, :16], 4, grid_of(data)).values, frames[:, 16:20])
    assert row["value"].item() == pytest.approx(expected[0, -1], rel=1e-4)


def test_the_report_shows_every_number_and_kind_of_picture_and_decides_no_claim(results):
    page = (results / "report.html").read_text(encoding="utf-8")
    written = [*results.glob("figures/*/*"), *results.glob("tables/*/*")]
    held = dict(re.findall(r'title="([^"]+)" data-file="([^"]+)"', page))
    assert {results / name: gzip.decompress(b64decode(each)) for name, each in held.items()} == {
        path: path.read_bytes() for path in written if path.suffix != ".gif"
    }
    kinds = {path.name.partition("-")[0] for path in written}
    assert kinds >= {"growth", "learning", "rollout", "stencils", "embedding", "movie", "beliefs"}
    assert kinds >= {"forecast_cost", "training_cost"}
    assert "downloaded as stand-in files (burgers)" in page
    assert "It is not a reproduction" in page
    assert set(re.findall(r'<span class="verdict" data-verdict="(.*?)"', page)) == {OPEN}
    errors = pd.read_csv(results / "metrics.csv").query("metric == 'nrmse'")["value"]
    assert all(re.search(rf">{value:#.3g}[< ]", page) for value in errors)
    assert "older code" not in page
    assert "not finished" not in page


@needs_chromium
@at_both_widths
def test_in_a_browser_the_report_is_whole_and_fits_and_every_link_leads_somewhere(results, width):
    with opened(results / "report.html", width) as page:
        links, lost = page.evaluate(FOLLOW_EVERY_LINK)
        unfold(page)
        widths = page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth)")
        ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (lost, len(ids)) == ([], len(set(ids)))
    assert min(links, len(widths)) > 5 * len(DATASETS)
    assert min(widths) > 0


@needs_chromium
@at_both_widths
def test_each_test_of_a_claim_links_to_its_evidence(results, width):
    with opened(results / "report.html", width) as page:
        assert page.locator(".claim tbody tr").count() > 50
        assert page.locator(".claim tbody tr:not(:has(a))").all_text_contents() == []
        claim = page.locator(".claim").first
        claim.locator("summary").click()
        figure = claim.locator("td a").first
        figure.click()
        assert figure.inner_text() in page.locator(":target table").inner_text()


def test_snakemakes_own_report_has_the_figures_with_categories_and_captions(project):
    project.snakemake("--report", "snakemake.html")
    page = (project.folder / "snakemake.html").read_text("utf-8")
    for text in ("Figures", "Tables", "growth-all.pdf", "How the error grows along a rollout"):
        assert text in page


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


def test_a_repeated_key_in_the_config_stops_the_workflow_with_its_line(project):
    (project.folder / "more.yaml").write_text("own_datasets: {}\nown_datasets: {}\n")
    output = project.snakemake("--configfile", "more.yaml", "--dry-run", succeeds=False)
    assert 'more.yaml: line 2: the key "own_datasets" is given a second time' in output


def test_the_preflight_runs_alone_and_checks_every_trained_method(project, results):
    output = project.snakemake("preflight")
    assert "rule train_model" not in output
    assert (results / "preflight.txt").read_text("utf-8") in output
    assert re.search(r"The study takes about [\d.e-]+ hours on the CPU", output)
    cases = json.loads((results / "preflight.json").read_text())["cases"]
    assert {key.partition("-")[0] for key in cases} >= {n for n, m in METHODS.items() if m.trained}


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
