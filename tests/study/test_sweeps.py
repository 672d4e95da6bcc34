import pytest

from pdecast.errors import PdecastError


@pytest.fixture
def plan(plan):
    return lambda llm="{}", extends="laptop", **config: plan(f"llm: {llm}", extends, **config)


def folders(plan):
    return {name: job.folder for name, job in plan.sweeps.items()}


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ("{protocl: authors}", "llm.protocl: unknown key"),
        ("{protocol: theirs}", "llm.protocol.0: input should be 'causal' or 'authors'"),
        ("{models: [{model: a/b, top_q: 1}]}", "llm.models.0.top_q: unknown key"),
        ("{models: [a/final, b/final]}", "llm.models: the name 'final' is taken"),
        ("{models: [{model: a/b, name: '=1+1'}]}", "llm.models.name: write '=1+1'"),
        ("{methods: [trems]}", "llm.methods: 'trems'"),
        ("{methods: [icnpde]}", "methods: no experiment trains icnpde on llm_tasks"),
        ("{sweeps: {nt_sweep: {strats: 2}}}", "llm.sweeps.nt_sweep.strats: unknown key"),
        ("{sweeps: {nt_sweep: {values: [1]}}}", "llm.sweeps.nt_sweep.values.0: "),
        ("{sweeps: {nt_sweep: {equations: [heat_c1]}}}", "nt_sweep.equations: 'heat_c1' is not"),
        ("{sweeps: {nt_sweep: {models: [gpt2]}}}", "llm.sweeps.nt_sweep.models: 'gpt2'"),
        ("{sweeps: {rollout: {steps: 11}}}", "llm.sweeps.rollout: shown and steps come to more"),
        ("{sweeps: {nt_swep: {}}}", "llm.sweeps.nt_swep.vary: missing"),
        ("{sweeps: {mine: {preset: rolout}}}", "llm.sweeps.mine.preset 'rolout'"),
    ],
)
def test_a_bad_section_is_refused_naming_the_key(plan, llm, message):
    with pytest.raises(PdecastError) as refusal:
        plan(llm)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("config", "sweeps", "trains"),
    [
        ({}, {"nt_sweep", "rollout"}, True),
        ({"datasets": "burgers"}, set(), True),
        ({"experiments": "joint"}, set(), True),
        ({"models": "icnpde"}, set(), True),
        ({"models": "llm"}, {"nt_sweep", "rollout"}, False),
        ({"experiments": "rollout", "models": "SmolLM2-360M"}, {"rollout"}, False),
        ({"datasets": "allen_cahn,burgers"}, {"nt_sweep", "rollout"}, True),
    ],
)
def test_a_selection_runs_this_study_only_if_it_asks_for_it(plan, config, sweeps, trains):
    part = plan(**config)
    assert {shard.sweep for shard in part.rules["TASKS"].values()} == sweeps
    assert bool(part.trainings) == trains
    assert folders(part).items() <= folders(plan()).items()


def test_null_removes_a_sweep_or_the_whole_study(plan):
    assert list(plan("{sweeps: {rollout: null}}").study.llm.sweeps) == ["nt_sweep"]
    assert not plan("null").sweeps


def test_a_setting_changes_only_the_keys_of_what_depends_on_it(plan):
    before = folders(plan())
    assert folders(plan("{batch: 1}")) == before
    changed = folders(plan("{sweeps: {rollout: {decoder: greedy}}}")).items() - before.items()
    assert [name for name, _ in changed] == ["rollout/allen_cahn-causal-SmolLM2-360M"]


def test_new_weights_in_a_models_folder_change_its_key(plan, tmp_path):
    (model := tmp_path / "tuned").mkdir()
    before = plan(f"{{models: ['{model}']}}").prompts
    (model / "model.safetensors").write_text("new")
    assert plan(f"{{models: ['{model}']}}").prompts != before


def test_the_paper_has_the_published_models_and_trains_icnpde_first(plan):
    paper = plan(extends="paper")
    assert len(paper.study.llm.models) == 8
    job = paper.prompts["rollout/allen_cahn-authors-Llama-3.1-8B"]
    assert (job.settings["design"]["starts"], job.settings["decodings"][0]["repeats"]) == (20, 20)
    assert list(paper.sweeps["rollout/allen_cahn-causal-icnpde"].origins.values()) == [
        paper.trainings["llm_tasks-icnpde-seed0"].folder
    ]


def test_the_paper_runs_its_language_models_in_float16(plan):
    prompts = plan(extends="paper", experiments="nt_sweep").prompts.values()
    assert {job.settings["model"]["precision"] for job in prompts} == {"float16"}
