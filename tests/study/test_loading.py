import subprocess
import sys

import pytest

from pdecast.errors import PdecastError
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.study.selection import select
from planning import STUDIES


def folders(plan):
    return {
        "parts": [each.folder for name in plan.stores for each in plan.parts[name].values()],
        "stores": [each.folder for each in plan.stores.values()],
        "trainings": [each.folder for each in plan.trainings.values()],
    }


def changed(before, after):
    return {stage for stage, kept in folders(before).items() if kept != folders(after)[stage]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("trainig: {steps: 3}", "trainig: unknown key"),
        ("training: {step: 3}", "training.step: unknown key"),
        ("training: {steps: 0}", "training.steps: input should be greater than 0"),
        ("training: {steps: 2.5}", "training.steps: input should be a valid integer"),
        ("training:  # all commented out", "training: should hold"),
        ("training: {learning_rate: .nan}", "training.learning_rate: "),
        ("training: {learning_rate: }", "training.learning_rate: "),
        (
            "training: {steps: 3}\ntraining: {batch_size: 1}",
            'line 3: the key "training" is given a second time',
        ),
        ("training: 5", "training: should hold `key: value` pairs"),
        ("seeds: 3", "seeds: should be a list, such as [3]"),
        ("evaluation: {horizons: []}", "evaluation.horizons: "),
        ("evaluation: {split: tset}", "evaluation.split: "),
        ("context: 48", "frames: context, evaluation.horizons and split need at least 49"),
        ("datasets: {burger: {}}", "datasets: 'burger' is not one of"),
        ("datasets: {euler: {grid: [12, 12]}}", "datasets.euler: grid does not fit solver_grid"),
        ("datasets: {euler: {grid: [16]}}", "datasets.euler: solver_grid and grid need 2 numbers"),
        ("datasets: {euler: {trajectories: 2}}", "datasets.euler.trajectories: "),
        ("datasets: {euler: {physics: {gamma: 1}}}", "datasets.euler.physics.gamma: "),
        ("datasets: {shear_flow: {physics: {reynolds: [-1]}}}", "physics.reynolds.0: "),
        ("datasets: {euler: {source: download}}", "datasets.euler.source: 'download' is not"),
        ("datasets: {burgers: {files: [Nu7]}}", "datasets.burgers.files: 'Nu7' matches nothing"),
        ("datasets: {burgers: {grid: [100]}}", "datasets.burgers.grid: 1024 cells do not divide"),
        ("split: random", "split: "),
        ("split: by_time", "need at least 51, and there are 48"),
        ("split: published", "datasets.shallow_water: too few trajectories"),
        ("datasets: {burgers: {trajectories: 2}}", "datasets.burgers: too few trajectories"),
        ("datasets: {shear_flow: {physics: {layers: [3]}}}", "physics: layers must be even"),
        (
            "datasets: {shear_flow: {trajectories: 9999}}",
            "datasets.shear_flow: physics allows only",
        ),
        ("datasets: {euler: null}", "datasets: 'euler' is not one of"),
        ("models: {icnpde: {operator: {width: 9}}}", "models.icnpde.operator: width 9 is not"),
        ("models: {icnpde: {operator: {stencil: 4}}}", "models.icnpde.operator.stencil: "),
        ("models: {icnpde: {operator: {stencil_by_dataset: {eulr: 3}}}}", "'eulr' is not one of"),
        ("models: {icnpde: {hypernetwork: {heads: 5}}}", "hypernetwork: width 16 is not"),
        ("models: {icnpde: {preset: papr}}", "models.icnpde.preset 'papr'"),
        ("experiments: {joint: {models: [icnpd]}}", "experiments.joint.models: 'icnpd' is not"),
        ("experiments: {joint: {training: {stps: 1}}}", "joint.training.stps: unknown key"),
        ("aliases: {unet: fno}", "aliases.unet: a method has that name"),
        ("aliases: {mine: auto}", "aliases.mine: 'auto' is not one of"),
        ("models: {terms: {penlty: 1}}", "models.terms.penlty: unknown key"),
        ("experiments: {joint: {seeds_by_model: {avt: [1]}}}", "seeds_by_model: 'avt' is not"),
        ("recipe_version: {trainig: 2}", "recipe_version.trainig: unknown key"),
        ("experiments: {a/b: {models: [linear], datasets: [euler]}}", "experiments: write 'a/b'"),
    ],
)
def test_a_bad_study_is_refused_naming_the_key(plan, changes, message):
    with pytest.raises(PdecastError) as refusal:
        plan(changes)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"stdy": "smoke"}, "stdy: unknown key"),
        (
            {"study": "smok"},
            "study: 'smok' is neither a file nor one of benchmark, gpu, laptop, paper",
        ),
        ({"device": "gpu"}, "device: "),
        ({"pdebench": {"miror": "x"}}, "pdebench.miror: unknown key"),
        ({"pdebench": {"mirror": "/data"}}, "pdebench: mirror must be"),
        ({"pdebench": {"folder": "/no/such/folder"}}, "pdebench: folder .* does not exist"),
        ({"own_datasets": {"a": {"file": "a.nc"}}}, "own_datasets.a.file: unknown key"),
        ({"own_datasets": {"a": {"files": "none*.nc"}}}, "own_datasets.a.files: nothing matches"),
        ({"own_datasets": {"euler": {"files": "a.nc"}}}, "own_datasets.euler: a built-in"),
        ({"own_metrics": {"nrmse": "a.py:b"}}, "own_metrics: 'nrmse' is taken"),
        ({"own_metrics": {"mine": "math:pi"}}, "own_metrics.mine: math:pi is no function"),
        ({"datasets": "burgers,eular"}, "datasets: 'eular' is not one of"),
        ({"data_dir": "$NO_SUCH_SCRATCH/data"}, "data_dir: .* not set"),
    ],
)
def test_a_bad_config_is_refused_naming_the_key(config, message):
    with pytest.raises(PdecastError, match=message):
        select(config, STUDIES)


def test_a_study_cannot_extend_itself(plan):
    with pytest.raises(PdecastError, match="extending itself"):
        plan(extends="mine.yaml")


@pytest.mark.parametrize(
    ("changes", "stages"),
    [
        ("training: {learning_rate: 1e-4}", {"trainings"}),
        ("models: {icnpde: {substeps: 3}}", {"trainings"}),
        ("seeds: [1]", {"trainings"}),
        ("datasets: {euler: {grid: [8, 8]}}", {"stores", "trainings"}),
        ("datasets: {euler: {seed: 1}}", {"parts", "stores", "trainings"}),
        ("evaluation: {windows: 3}", set()),
        ("training: {clip_norm: 1, weight_decay: 0.001}  # the defaults, spelled out", set()),
        ("datasets: {burgers: {split: published}}", {"trainings"}),
        ("datasets: {burgers: {frames: 40}}", {"stores", "trainings"}),
    ],
)
def test_a_setting_changes_the_keys_of_what_depends_on_it(plan, changes, stages):
    assert changed(plan(), plan(changes)) == stages


@pytest.mark.parametrize(
    "changes",
    [
        "training: {learning_rate: 1e-4}",
        "evaluation: {windows: 3}",
        "datasets: {euler: {seed: 1}}",
    ],
)
def test_errors_from_other_settings_bear_another_stamp(plan, changes):
    assert (
        plan().arguments("metrics.csv")["stamp"] != plan(changes).arguments("metrics.csv")["stamp"]
    )


def test_a_larger_set_reuses_the_shards_that_exist(plan):
    small, large = plan(), plan("datasets: {euler: {trajectories: 8}}")
    assert list(large.parts["euler"].values())[:2] == list(small.parts["euler"].values())


def test_code_decides_unless_there_is_a_recipe_version(plan, monkeypatch):
    tracked, pinned = plan(), plan("recipe_version: 1")
    monkeypatch.setattr("pdecast.runner.keys.fingerprint", lambda modules: "edited")
    assert repr(tracked.parts["burgers"]) == repr(plan().parts["burgers"]) != "{}"
    assert changed(tracked, plan()) == {"parts", "stores", "trainings"}
    assert changed(pinned, plan("recipe_version: 1")) == set()
    assert changed(pinned, plan("recipe_version: 2")) == {"parts", "stores", "trainings"}
    assert changed(pinned, plan("recipe_version: {data: 1, training: 2}")) == {"trainings"}


def test_a_studys_training_settings_hold_for_the_experiments_that_it_inherits(plan):
    short = plan(
        "training: {steps: 100}", "paper", experiments="single", datasets="euler", models="avit"
    )
    (job,) = short.trainings.values()
    assert (job.settings["training"]["steps"], job.settings["training"]["batch_size"]) == (100, 32)


def test_a_joint_model_of_fewer_sets_has_a_name_of_its_own(plan):
    assert list(plan(datasets="burgers", models="icnpde").trainings) == [
        "joint-icnpde-burgers-seed0"
    ]


def test_sections_whose_lines_are_commented_out_are_empty(plan):
    assert changed(plan(), plan(pdebench=None, own_datasets=None)) == set()


def test_a_preset_replaces_the_sizes_that_it_inherits(plan):
    chosen = plan("models: {icnpde: {preset: paper, substeps: 6}}").study.models["icnpde"]
    assert chosen == IcnpdeSettings(substeps=6)


def test_part_of_a_study_plans_only_that_part_and_the_baselines(plan):
    chosen = {"experiments": "single", "datasets": "burgers", "models": "icnpde_published"}
    part = plan("seeds: [0, 1]", "workstation", **chosen)
    assert list(part.stores) == ["burgers"]
    assert set(part.selection.evaluated) == {
        "persistence", "linear", *(f"single-icnpde_published-burgers-seed{n}" for n in (0, 1)),
    }  # fmt: skip


def test_the_paper_fetches_each_distinct_file_once_and_says_how_much(plan, tmp_path):
    paper = plan(extends="paper", data_dir=str(tmp_path))
    incompressible = paper.parts["incompressible_ns"].values()
    assert (len(incompressible), len({job.folder for job in incompressible})) == (274, 250)
    assert "271 files to fetch, about 2.9 TB" in paper.rules["estimate_downloads"]()

    subset = "datasets: {burgers: {files: ['*Nu0.00[12].*'], trajectories: 100}}"
    some = plan(subset, "paper", datasets="burgers", data_dir=str(tmp_path)).rules[
        "estimate_downloads"
    ]()
    assert "2 files to fetch, about 16.4 GB" in some
    assert "329.3 MB converted" in some
    assert plan(extends="paper", datasets="euler").rules["estimate_downloads"]() is None


def test_own_files_are_trained_on_and_an_edit_to_one_is_noticed(plan, tmp_path):
    (tmp_path / "run [1].nc").write_text("first")
    own = {"own_datasets": {"wake": {"files": str(tmp_path / "run [1].nc")}}, "datasets": "wake"}
    before = plan(**own)
    assert list(before.trainings) == ["own-icnpde-wake-seed0", "own-avit-wake-seed0"]
    assert changed(before, plan(**own)) == set()
    (tmp_path / "run [1].nc").write_text("second")
    assert changed(before, plan(**own)) == {"stores", "trainings"}


def test_an_edit_to_a_file_that_a_collection_lists_is_noticed(plan, tmp_path):
    (tmp_path / "run.pvd").write_text('<VTKFile><DataSet timestep="0" file="0.vti"/></VTKFile>')
    (tmp_path / "0.vti").write_text("first")
    own = {"own_datasets": {"wake": {"files": str(tmp_path / "run.pvd")}}, "datasets": "wake"}
    before = plan(**own)
    (tmp_path / "0.vti").write_text("second")
    assert changed(before, plan(**own)) == {"stores", "trainings"}


def test_planning_the_shipped_studies_imports_neither_torch_nor_a_solver(tmp_path):
    program = f"""
import pathlib, sys
sys.path.append({str(STUDIES.parents[1] / "tests")!r})
from planning import STUDIES, Planned
pathlib.Path("config.yaml").write_text("{{}}")
for path in STUDIES.glob("*.yaml"):
    plan = Planned({{"study": path.stem}})
    assert plan.prompts or plan.trainings or plan.trials
print(sorted({{"torch", "transformers", "dedalus", "clawpack", "matplotlib"}} & set(sys.modules)))
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path) == "[]\n"
    )
