"""What the experiments of a study come to: variants, shared runs, and parts of a study."""

from importlib.resources import files
from itertools import chain

import pandas as pd
import pytest

from pdecast.errors import PdecastError
from pdecast.forecasters.loading import new_forecaster
from pdecast.forecasters.methods import METHODS

PUBLISHED = pd.read_csv(files("pdecast.experiments") / "published.csv", keep_default_na=False)


def entries(plan, **wanted):
    table = pd.DataFrame([entry.labels for entry in plan.selection.entries])
    return table[table[list(wanted)].eq(pd.Series(wanted)).all(axis=1)]


def downloads(plan):
    return [file for each in plan.selection.datasets.values() for file in each.downloads]


def rows(table, *columns):
    return set(table[list(columns)].itertuples(index=False))


@pytest.mark.parametrize("study", ["workstation", "paper"])
def test_every_published_result_is_planned(plan, study):
    ours, columns = entries(plan(extends=study)), ("experiment", "dataset", "model")
    ours = ours.assign(model=ours["model"].str.removesuffix("_published"))
    assert rows(PUBLISHED, *columns) <= rows(ours, *columns)
    if study == "paper":
        swept = PUBLISHED[PUBLISHED["variant"] != ""]
        assert rows(swept, *columns, "variant") <= rows(ours, *columns, "variant")


@pytest.mark.parametrize("study", ["laptop", "workstation", "gpu", "paper"])
def test_the_first_claim_has_both_models_as_published_with_two_seeds_and_equal_samples(plan, study):
    joint = plan(extends=study, experiments="joint")
    pair = joint.description()["as_published"]
    runs = [run for run in joint.selection.runs.values() if run.method in pair]
    assert sorted((joint.selection.methods[run.method].name, run.seed) for run in runs) == [
        ("avit", 0), ("avit", 1), ("icnpde", 0), ("icnpde", 1),
    ]  # fmt: skip
    assert len({(r.training["steps"], r.training["batch_size"], r.datasets) for r in runs}) == 1


def test_seeds_that_a_study_sets_hold_for_every_model(plan):
    runs = plan("seeds: [7]", "laptop").selection.runs.values()
    assert {run.seed for run in runs} == {7}


def test_the_study_for_one_gpu_has_the_papers_sizes_and_no_download(plan):
    gpu, paper = plan(extends="gpu"), plan(extends="paper")
    assert (list(gpu.study.experiments), downloads(gpu)) == (["joint", "finetune"], [])
    assert gpu.study.models == paper.study.models
    for name, recipe in gpu.study.datasets.items():
        assert recipe.grid == paper.study.datasets[name].grid
    needs = map(gpu.sizing.training, gpu.trainings), map(gpu.sizing.search, gpu.searches)
    assert 12 < sum(each.minutes for each in chain(*needs)) / 60 < 36


def test_one_table_of_the_paper_needs_euler_and_no_download(plan):
    table = plan(extends="paper", experiments="substeps")
    assert (list(table.stores), downloads(table), table.sweeps) == (["euler"], [], {})
    assert (list(table.searches), table.study.speed) == (["icnpde-adan"], None)
    substeps = [job.settings["model"]["substeps"] for job in table.trainings.values()]
    assert substeps == [0, 2, 6, 14, 30, 62]


def test_runs_with_the_same_settings_are_one_whatever_is_selected(plan):
    whole = plan(extends="paper")
    assert len({job.folder for job in whole.trainings.values()}) == len(whole.trainings)
    same = [
        "substeps=30",
        "hypernetwork=12/6/384",
        "operator=64",
        "optimizer=adan",
        "start=scratch",
    ]
    (run,) = {entries(whole, model="icnpde", variant=each)["run"].item() for each in same}
    assert plan(extends="paper", experiments="size").trainings[run] == whole.trainings[run]


def test_the_two_ways_to_emit_share_a_run_and_differ_in_its_evaluation(plan):
    joint = plan(experiments="joint", models="icnpde", datasets="burgers")
    (run,) = joint.trainings
    emits = [trial.settings["changes"] for trial in joint.trials[run]]
    assert emits == [{"emit": "each_step"}, {"emit": "once"}]


def test_fine_tuning_starts_from_the_whole_joint_model_of_its_seed(plan):
    tuning = plan("seeds: [0, 1]", experiments="finetune", datasets="euler", models="avit,unet")
    starts = {
        name: next((f for link, f in each.origins.items() if "runs" in link), None)
        for name, each in tuning.trainings.items()
        if "seed1" in name
    }
    assert starts == {
        "joint-avit-seed1": None,
        "finetune-avit-euler-start_pretrained-seed1": tuning.trainings["joint-avit-seed1"].folder,
        "finetune-avit-euler-start_scratch-seed1": None,
        "finetune-unet-euler-seed1": None,
    }
    assert (len(tuning.stores), "joint-avit-seed1" in tuning.selection.evaluated) == (7, False)


def test_naming_a_data_set_fetches_no_other_for_pretraining(plan):
    euler = plan(extends="paper", datasets="euler")
    assert list(euler.stores) == ["euler"]
    assert set(entries(euler, experiment="finetune", model="avit")["variant"]) == {"start=scratch"}
    assert "Part of finetune is left out" in next(euler.selection.notices())


def test_an_experiment_that_examines_another_trains_only_the_others_runs(plan):
    shifted = plan(experiments="translation")
    assert list(shifted.trainings) == [f"single-{m}-shear_flow-seed0" for m in ("icnpde", "avit")]
    assert set(entries(shifted, model="linear")["variant"]) == {"shift=0", "shift=3"}
    assert plan(experiments="learning_curves").selection.evaluated == {}


def test_only_a_model_without_layers_per_data_set_is_tested_on_unseen_ones(plan):
    both = "experiments: {fitted: {models: &both [icnpde_fit, unet]}, unseen: {models: *both}}"
    unseen = entries(plan(both, experiments="unseen"), dataset="euler")
    assert unseen["run"].tolist() == ["persistence", "linear", "fitted-icnpde_fit-seed0"]


def test_a_model_can_have_steps_of_its_own_until_a_study_sets_them_for_all(plan):
    def steps(changes):
        fitted = plan(changes, "workstation", experiments="fitted")
        return [job.settings["training"]["steps"] for job in fitted.trainings.values()]

    assert (steps(""), steps("training: {steps: 5}")) == ([840, 425, 600], [5, 5, 5])


def test_a_grid_gives_every_combination_and_leaves_out_what_a_model_lacks(plan):
    grid = "{operator.width: [8, 16], weight_decay: [0, 0.1]}"
    mine = plan(f"experiments: {{x: {{models: [icnpde, unet], datasets: [euler], vary: {grid}}}}}")
    assert entries(mine, experiment="x", model="unet")["variant"].tolist() == [
        "weight_decay=0", "weight_decay=0.1",
    ]  # fmt: skip
    run = entries(mine, variant="operator.width=16;weight_decay=0.1")["run"].item()
    settings = mine.trainings[run].settings
    assert (settings["model"]["operator"]["width"], settings["training"]["weight_decay"]) == (
        16,
        0.1,
    )
    assert settings["model"]["operator"]["groups"] == 2


def test_the_settings_of_terms_can_be_set_and_varied(plan):
    varied = "experiments: {x: {models: [terms], datasets: [euler], vary: {penalty: [0.1, 1]}}}"
    mine = plan(f"models: {{terms: {{most_terms: 5}}}}\n{varied}", experiments="x")
    assert entries(mine, model="terms")["variant"].tolist() == ["penalty=0.1", "penalty=1"]
    terms = [new_forecaster(METHODS["terms"], t.settings["changes"]) for t in mine.trials["terms"]]
    assert [(each.settings.penalty, each.settings.most_terms) for each in terms] == [
        (0.1, 5),
        (1, 5),
    ]
    assert mine.trainings == {}


def test_each_model_and_optimiser_is_searched_once_on_the_same_grid_and_samples(plan):
    searches = plan("tuning: {found: null}", "workstation").searches
    assert len(searches) == 9
    alike = [
        (job.settings["rates"], job.settings["training"] | {"optimizer": ""})
        for job in searches.values()
    ]
    assert alike == [alike[0]] * 9
    assert plan(extends="laptop").searches == {}


def test_a_rate_found_for_other_settings_or_another_grid_is_searched_again(plan):
    assert list(plan("models: {avit: {width: 128}}", "laptop").searches) == ["avit-adan"]
    assert len(plan("tuning: {rates: [1e-5, 1e-4]}", "laptop").searches) == 8


def test_a_rate_that_is_given_wins_over_one_found_or_searched(plan):
    for study in ("laptop", "workstation"):
        given = plan("training: {learning_rate: 7e-4}", study)
        assert given.searches == {}
        assert {job.settings["training"]["learning_rate"] for job in given.trainings.values()} == {
            7e-4
        }


def test_another_grid_of_rates_retrains_what_was_tuned_on_it(plan):
    before, after = (plan(each, "workstation") for each in ("", "tuning: {rates: [1e-3, 2e-3]}"))
    for name, job in before.trainings.items():
        has_its_own_rate = job.settings["method"] == "icnpde_fit"
        assert (job.folder == after.trainings[name].folder) == has_its_own_rate


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        ("substeps: {vary: {substep: [1]}}", "substeps.vary: 'substep' is nothing"),
        ("substeps: {vary: {substeps: 2}}", "should be a list, such as [2]"),
        ("substeps: {vary: {substeps: [-1]}}", "substeps.vary.substeps: "),
        ("substeps: {vary: {operator.widht: [8]}}", "vary.operator.widht: unknown key"),
        ("size: {vary: {operator: [{width: 4}, {blocks: 4}]}}", "two variants read operator=4"),
        ("substeps: {evaluation: {splt: test}}", "substeps.evaluation.splt: unknown key"),
        ("finetune: {pretrained_in: jiont}", "finetune.pretrained_in: 'jiont' is not one of"),
        ("finetune: {pretrained_in: finetune}", "finetune.pretrained_in: 'finetune' is not one of"),
        ("finetune: {pretrained_in: single}", "has a model per data set"),
        ("finetune: {vary: {start: [scrach]}}", "vary.start: 'scrach' is not one of"),
        ("translation: {trained_in: embedding}", "translation.trained_in: 'embedding' is not"),
        ("translation: {training: {steps: 2}}", "with trained_in it trains nothing"),
        ("translation: {vary: {substeps: [1]}}", "'substeps' is nothing"),
        ("translation: {datasets: [burgers]}", "translation: single trains none of its models"),
        ("joint: {show: [stencil]}", "joint.show.0: "),
    ],
)
def test_an_experiment_that_cannot_work_is_refused(plan, experiment, message):
    with pytest.raises(PdecastError) as refusal:
        plan(f"experiments: {{{experiment}}}")
    assert message in str(refusal.value)
