import json

import pytest

from pdecast.cli.studies import clean
from pdecast.storage.cache import archive, get_or_make
from pdecast.storage.usage import Usage


def made(value):
    return lambda: {"value": value}


def value_at(link):
    return json.loads(link.read_text())["value"]


def test_a_finished_folder_is_made_once_and_shared(tmp_path):
    get_or_make(tmp_path / "store/key", made(1), tmp_path / "a/link")
    get_or_make(tmp_path / "store/key", made(2), tmp_path / "b/link")
    assert value_at(tmp_path / "a/link") == value_at(tmp_path / "b/link") == 1


def test_a_failed_attempt_keeps_its_files_and_is_not_finished(tmp_path):
    def fail():
        (tmp_path / "key/checkpoint").write_text("half")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        get_or_make(tmp_path / "key", fail, tmp_path / "link")
    assert not (tmp_path / "link").is_symlink()
    assert archive(tmp_path / "key") is None
    get_or_make(
        tmp_path / "key",
        lambda: {"value": (tmp_path / "key/checkpoint").read_text()},
        tmp_path / "link",
    )
    assert value_at(tmp_path / "link") == "half"


def test_setting_aside_keeps_the_old_result_and_other_studies_follow_the_new(tmp_path):
    get_or_make(tmp_path / "key", made(1), tmp_path / "other")
    aside = archive(tmp_path / "key")
    get_or_make(tmp_path / "key", made(2), tmp_path / "link")
    (tmp_path / "link").unlink()
    assert (value_at(aside / "manifest.json"), value_at(tmp_path / "other")) == (1, 2)
    assert Usage(tmp_path).unused == [aside]


def test_links_survive_moving_the_project(tmp_path):
    get_or_make(tmp_path / "here/store/key", made(1), tmp_path / "here/study/link")
    (tmp_path / "here").rename(tmp_path / "there")
    assert value_at(tmp_path / "there/study/link") == 1
    assert Usage(tmp_path).unused == []


def test_the_last_good_weights_are_in_use_while_their_successor_is_missing(tmp_path):
    get_or_make(tmp_path / "key", made(1), tmp_path / "link", {tmp_path / "weights": "weights"})
    (tmp_path / "link").unlink()
    assert Usage(tmp_path).unused == []


def test_a_project_that_moved_away_from_its_data_keeps_it(tmp_path):
    get_or_make(tmp_path / "scratch/key", made(1), tmp_path / "here/results/study/link")
    (tmp_path / "here").rename(tmp_path / "there")
    assert Usage(tmp_path / "scratch").unused == []


def test_a_folder_that_a_job_works_in_is_not_unused(tmp_path):
    get_or_make(tmp_path / "key", lambda: {"value": len(Usage(tmp_path).unused)}, tmp_path / "link")
    assert value_at(tmp_path / "link") == 0


def test_clean_deletes_only_what_is_unused_and_only_when_told(tmp_path, capsys):
    store = tmp_path / "store"
    get_or_make(store / "old", made(1), tmp_path / "project/link")
    get_or_make(store / "new", made(2), tmp_path / "project/link")
    get_or_make(store / "shared", made(3), tmp_path / "another project/link")
    (store / "not ours").mkdir()
    (store / "not ours/.lock").touch()

    clean(store)
    assert "old" in capsys.readouterr().out
    assert (store / "old").exists()
    clean(store, yes=True)
    assert {path.name for path in store.iterdir()} == {"new", "shared", "not ours"}
