"""What reruns after a change, and that no rerun destroys a result."""

import base64
import re
import shutil
import subprocess

import pandas as pd
import pytest

from pdecast.report.results import Results
from project import Project

STUDY = """
datasets:
  burgers: {trajectories: 3, per_shard: 3, frames: 8, interval: 0.01, solver_grid: [32], grid: [16]}
context: 4
models:
  icnpde: {operator: {width: 8}, hypernetwork: {width: 6, blocks: 0, head_width: 4}, substeps: 0}
training: {steps: 4, accumulate: 1}
experiments: {joint: {models: [icnpde], datasets: [burgers]}}
"""
OWN_RULE = """
rule size:
    input: store=RESULTS / "data/{dataset}.json"
    output: RESULTS / "size-{dataset}.json"
    params: cache=cached(lambda w: Path("size"))
    script: "size.py"
print(folder_of(RESULTS / "size-burgers.json"))
"""
WEIGHTS = "results/mine/runs/joint-icnpde-seed0/weights.safetensors"
REPORTING = {"write_report", "report"}
EVALUATING = {"evaluate_run", "tabulate", *REPORTING}
RETRAINING = {"train_model", "describe_study", *EVALUATING}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("reruns")
    project = Project.create(scratch / "live", "mine.yaml")
    (project.folder / "mine.yaml").write_text(STUDY)
    project.snakemake()
    shutil.copytree(scratch / "live", scratch / "pristine", symlinks=True)
    return scratch, project


@pytest.fixture
def project(finished):
    """A finished study, put back after each test."""
    scratch, project = finished
    yield project
    shutil.rmtree(scratch / "live")
    shutil.copytree(scratch / "pristine", scratch / "live", symlinks=True)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def kept_weights(project):
    return {
        path: path.read_bytes()
        for path in project.folder.glob("results/_store/runs/*/*.safetensors")
    }


def test_a_training_setting_reruns_training_and_what_follows(project):
    edit(project.folder / "mine.yaml", "steps: 4", "steps: 5")
    assert project.planned_rules() == RETRAINING
    assert max(map(len, project.snakemake("--dry-run").splitlines())) < 500


@pytest.mark.parametrize(
    ("file", "old", "new", "rules"),
    [
        ("report/scale.py", "viridis", "magma", REPORTING),
        ("report/templates/data.html.jinja", ">Data<", ">The data<", REPORTING),
        ("training/loop.py", '"""The training', '# A comment.\n"""Our training', set()),
        ("forecasters/icnpde/hypernetwork.py", "GELU", "SiLU", RETRAINING),
        ("forecasters/icnpde/kernel/norm.h", "1e-5", "1e-4", RETRAINING),
        (
            "sources/simulate/burgers.py",
            "0.55",
            "0.6",
            {"simulate", "assemble", "take_census", *RETRAINING},
        ),
    ],
)
def test_an_edit_reruns_what_depends_on_it(project, file, old, new, rules):
    edit(project.package / file, old, new)
    assert project.planned_rules() == rules


def test_broken_training_code_leaves_the_earlier_weights_intact(project):
    before, loop = kept_weights(project), project.package / "training/loop.py"
    edit(loop, "self.optimiser.step()", "1 / 0")
    assert "ZeroDivisionError" in project.snakemake(succeeds=False)
    assert kept_weights(project) == before
    assert [(project.folder / WEIGHTS).read_bytes()] == list(before.values())

    # With the code mended, the run is found again and not trained a second time.
    edit(loop, "1 / 0", "self.optimiser.step()")
    assert "Training icnpde" not in project.snakemake("train")
    assert kept_weights(project) == before


def test_a_forced_rerun_moves_the_finished_run_aside_and_trains_afresh(project):
    (weights,) = kept_weights(project).values()
    output = project.snakemake("--forcerun", "train", "--until", "train")
    assert "Training icnpde" in output
    assert "rule simulate" not in output
    assert [kept for path, kept in kept_weights(project).items() if "aside" in str(path)] == [
        weights
    ]
    assert (project.folder / WEIGHTS).exists()
    assert project.planned_rules() == EVALUATING


def test_a_fine_tuned_model_does_not_outlive_the_weights_that_it_started_from(project):
    tuned = "tuned: {models: [icnpde], datasets: [burgers], pretrained_in: joint}, joint:"
    edit(project.folder / "mine.yaml", "{joint:", "{" + tuned)
    edit(project.folder / "mine.yaml", "context: 4", "context: 4\nrecipe_version: 1")
    weights = project.folder / WEIGHTS.replace("joint", "tuned")
    project.snakemake("finetune")
    before = weights.read_bytes()
    edit(project.package / "training/optimiser.py", "0.98, 0.92", "0.9, 0.92")
    project.snakemake("train", "--forcerun", "train")
    assert weights.read_bytes() == before
    project.snakemake("finetune")
    assert weights.read_bytes() != before
    assert before in kept_weights(project).values()


def test_deleting_a_studys_folder_costs_no_simulation_training_or_evaluation(project):
    stamps = {
        path: path.stat().st_mtime_ns
        for path in project.folder.glob("results/_store/**/manifest.json")
    }
    shutil.rmtree(project.folder / "results/mine")
    project.snakemake()
    # A shard, its data set, the run, and the trials of the run and the two trivial methods.
    assert len(stamps) == 6
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps
    assert (project.folder / WEIGHTS).exists()


def test_a_report_after_new_training_leaves_out_the_old_errors_and_starts_no_job(project):
    edit(project.folder / "mine.yaml", "steps: 4", "steps: 5")
    project.snakemake("train")
    command = ["pdecast", "report", "results/mine"]
    subprocess.run(command, cwd=project.folder, env=project.environment, check=True)
    page = (project.folder / "results/mine/report.html").read_text("utf-8")
    assert "left out: <b>evaluate</b>" in page
    assert "figures/joint/learning-all.pdf" in page
    assert not list(project.folder.glob("results/mine/tables/joint/*"))
    assert project.planned_rules() == EVALUATING


def test_the_config_chooses_the_methods_that_are_shown(project):
    edit(project.folder / "config.yaml", "study:", "report_models: [linear]\nstudy:")
    assert project.planned_rules() == {"describe_study", *REPORTING}
    project.snakemake()
    latex = (project.folder / "results/mine/tables/joint/errors-burgers.tex").read_text("utf-8")
    assert ["persistence" in latex, "linear" in latex, "icnpde" in latex] == [True, True, False]


def test_a_deleted_run_is_missed(project):
    shutil.rmtree(project.folder / "results/_store/runs")
    assert project.planned_rules() == {"train_model", *EVALUATING}


def test_neither_a_crash_nor_touching_sets_a_finished_run_aside(project):
    before = kept_weights(project)
    # The mark that Snakemake leaves when it is killed while a job runs.
    output = WEIGHTS.replace("weights.safetensors", "manifest.json")
    mark = (
        project.folder
        / ".snakemake/incomplete"
        / base64.urlsafe_b64encode(output.encode()).decode()
    )
    mark.write_text('{"external_jobid": null}')
    log = project.snakemake("train")
    assert "rule train_model" in log
    assert "Training icnpde" not in log
    project.snakemake("--touch", "--forceall")
    assert kept_weights(project) == before


def test_with_a_recipe_version_edits_rerun_nothing_and_the_report_says_so(project):
    edit(project.folder / "mine.yaml", "context: 4", "context: 4\nrecipe_version: 1")
    project.snakemake()
    edit(project.package / "training/loop.py", "IN_A_ROW = 20", "IN_A_ROW = 21")
    assert project.planned_rules() == REPORTING
    project.snakemake()
    assert "made by older code" in (project.folder / "results/mine/report.html").read_text("utf-8")


def test_an_evaluation_in_shards_gives_the_same_tables(project):
    study, tables = project.folder / "mine.yaml", project.folder / "results/mine"
    edit(study, "trajectories: 3, per_shard: 3", "trajectories: 20, per_shard: 20")
    project.snakemake("evaluate")
    whole = pd.read_csv(tables / "metrics.csv")
    edit(study, "context: 4", "context: 4\nevaluation: {per_shard: 1}")
    assert project.snakemake("evaluate").count("rule evaluate_shard:") == 3 * 2
    pd.testing.assert_frame_equal(pd.read_csv(tables / "metrics.csv"), whole, rtol=1e-4, atol=1e-6)
    assert (tables / "runs/linear/samples/joint/burgers.nc").exists()


def test_training_that_waited_for_the_preflight_reaches_the_report_and_is_then_done(project):
    edit(project.package / "workflow/rules/common.smk", "or HAS_OWN_GPU", "or True")
    edit(project.folder / "mine.yaml", "steps: 4", "steps: 5")
    assert "The set-up works" in project.snakemake()
    assert Results(project.folder / "results/mine").unfinished == []
    assert project.planned_rules() == set()


def test_a_users_cached_rule_is_keyed_by_an_input_that_is_a_plain_pattern(project):
    with (project.folder / "Snakefile").open("a") as snakefile:
        snakefile.write(OWN_RULE)

    def key():
        return re.search(r"size-[0-9a-f]{12}", project.snakemake("--dry-run"))[0]

    before = key()
    edit(project.folder / "mine.yaml", "grid: [16]", "grid: [8]")
    assert key() != before
