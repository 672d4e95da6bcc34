"""A study of nothing but a user's own files."""

import pytest

from pdecast.errors import PdecastError
from pdecast.study.selection import select
from planning import STUDIES


@pytest.fixture
def splits_of(tmp_path):
    """The split that each method is scored on, by experiment and method."""

    def plan(study):
        (tmp_path / "a.nc").touch()
        (tmp_path / "mine.yaml").write_text(study)
        own = {"wake": {"files": str(tmp_path / "a.nc")}}
        chosen = select({"study": str(tmp_path / "mine.yaml"), "own_datasets": own}, STUDIES)
        return {(e.experiment, e.model): e.evaluation.split for e in chosen.entries}

    return plan


def test_it_needs_neither_data_sets_nor_experiments(splits_of):
    assert splits_of("context: 8") == {("own", m): "any" for m in ("persistence", "linear", "auto")}


def test_beside_a_trained_method_the_others_keep_its_test_split(splits_of):
    found = splits_of("experiments: {mine: {models: [unet, dmd], datasets: [wake]}}")
    untrained = ("persistence", "linear", "dmd")
    assert found == {("mine", m): "test" for m in (*untrained, "unet")} | {
        ("mine_untrained", m): "any" for m in untrained
    }


def test_a_split_that_is_asked_for_is_kept(splits_of):
    study = "experiments: {mine: {models: [dmd], datasets: [wake], evaluation: {split: test}}}"
    assert set(splits_of(study).values()) == {"test"}


def test_a_trained_method_is_never_scored_on_any_split(splits_of):
    with pytest.raises(PdecastError, match="would test unet on its training data"):
        splits_of("evaluation: {split: any}\nexperiments: {a: {models: [unet], datasets: [wake]}}")
