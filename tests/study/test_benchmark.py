import pytest

from pdecast.errors import PdecastError
from pdecast.sources.apebench import SCENARIOS
from pdecast.study.selection import select
from planning import STUDIES

PAPER = {"study": "benchmark", "experiments": "paper_resolution"}


def test_the_shear_flows_span_the_reynolds_numbers():
    recipe = select(PAPER, STUDIES).study.datasets["shear_flow"]
    grid = recipe.physics.grid((4, 4), recipe.interval)
    runs = [recipe.physics.run(n, recipe.seed, grid) for n in range(recipe.trajectories)]
    assert [run.parameters["reynolds"] for run in runs] == [1e4, 5e4, 1e5, 5e5]


def test_every_trajectory_is_tested_and_nothing_is_trained():
    chosen = select(PAPER, STUDIES)
    assert not chosen.runs
    burgers = [each for each in chosen.shards["auto"].values() if each.entry.dataset == "burgers"]
    assert len(burgers) == 6


def test_only_the_files_at_hand_take_the_place_of_simulations(tmp_path):
    (tmp_path / "1D").mkdir()
    names = ["1D/1D_Burgers_Sols_Nu0.1.hdf5", "1D/1D_Burgers_Sols_Nu4.0.hdf5"]
    for name in [*names, *(f"ns_incom_inhom_2d_512-{n}.h5" for n in (7, 8))]:
        (tmp_path / name).touch()
    chosen = select(PAPER | {"pdebench": {"folder": str(tmp_path)}}, STUDIES)
    assert {
        name: list(each.downloads) for name, each in chosen.datasets.items() if not each.spans
    } == {
        "burgers": ["1D_Burgers_Sols_Nu0.1.hdf5"],
        "incompressible_ns": ["ns_incom_inhom_2d_512-7.h5"],
    }
    assert chosen.datasets["incompressible_ns"].extent.shape == (128, 128)


@pytest.mark.parametrize("change", ["models: [icnpde]", "evaluation: {split: validation}"])
def test_what_needs_another_split_is_refused(tmp_path, change):
    study = tmp_path / "mine.yaml"
    study.write_text(f"extends: benchmark\nexperiments: {{paper_resolution: {{{change}}}}}")
    with pytest.raises(PdecastError, match="the split of burgers is all_test"):
        select({"study": str(study)}, STUDIES)


def test_apebench_is_run_on_its_test_seed_from_the_first_frames():
    chosen = select({"study": "benchmark", "experiments": "apebench"}, STUDIES)
    assert chosen.datasets.keys() == SCENARIOS.keys()
    for entry in chosen.entries:
        recipe, extent = chosen.study.datasets[entry.dataset], chosen.datasets[entry.dataset].extent
        assert (recipe.seed, recipe.frames) == (773, 16 + max(entry.evaluation.horizons))
        assert extent.trajectories >= (30 if len(extent.shape) == 1 else 3)
