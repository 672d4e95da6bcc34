"""What `pdecast clean` leaves after studies, stores and projects have been moved about."""

import os
import shutil
from pathlib import Path

import pytest

from pdecast.cli.studies import clean
from pdecast.storage.cache import archive, get_or_make, link_to, reserve
from pdecast.storage.usage import Usage

PART, DATA, RUN = "data/parts/waves-0-{}", "data/waves-{}", "runs/fno-{}"
TRIAL = f"{RUN}/derived/waves-9"


@pytest.fixture(params=["today's notes", "relative notes only"])
def study(request, tmp_path, monkeypatch):
    """Runs a study, whose folders all end in `key`. Release 0.1.0 wrote relative notes only."""
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    def run(project, key, store=None, name="tiny"):
        results = project / "results" / name
        (results / "logs").mkdir(parents=True, exist_ok=True)
        (project / "Snakefile").touch()
        store = store or project / "results/_store"
        part, data, run, trial = (store / each.format(key) for each in (PART, DATA, RUN, TRIAL))
        get_or_make(part, dict, results / "data/shards/waves/0.json", origins=[])
        joined = {"origins": [None], "settings": {"name": "waves"}}
        get_or_make(data, lambda: joined, results / "data/waves.json", origins=[part])
        reserve(run, results / "training/fno")
        get_or_make(
            run, lambda: {"outcome": key}, results / "runs/fno/manifest.json", origins=[data]
        )
        get_or_make(trial, dict, results / "runs/fno/trials/waves.json", origins=[data])
        if request.param == "relative notes only":
            for notes in list(store.rglob(".pdecast-notes.json")):
                notes.unlink()

    run.has_full_notes = request.param == "today's notes"
    return run


@pytest.fixture
def project(tmp_path):
    return tmp_path / "home/me/project"


def move(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return source.rename(target)


def left(root, store=None):
    """After cleaning `root`, the keys of the studies that are whole. None may be half there."""
    clean(root, yes=True)
    found = {
        key: {((store or root) / each.format(key)).exists() for each in (PART, DATA, RUN, TRIAL)}
        for key in ("old", "new", "other")
    }
    assert all(len(each) == 1 for each in found.values()), found
    return {key for key, each in found.items() if each == {True}}


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("place", ["results/v1", "results/archive/2024/tiny", "v1", "kept/.v1"])
@pytest.mark.parametrize("copied", [False, True])
def test_a_study_that_was_moved_or_copied_keeps_its_folders(
    study, project, tmp_path, place, copied, shared
):
    store = tmp_path / "scratch" if shared else project / "results/_store"
    study(project, "old", store)
    if copied:
        shutil.copytree(project / "results/tiny", project / place, symlinks=True)
    else:
        move(project / "results/tiny", project / place)
    study(project, "other", store)
    study(project, "new", store)
    assert left(store) == {"old", "new"}
    shutil.rmtree(project / place)
    assert left(store) == {"new"}


@pytest.mark.parametrize("scratch", ["scratch/store", "scratch/results/_store"])
@pytest.mark.parametrize("given", ["results", "results/_store", "scratch"])
@pytest.mark.parametrize("from_project", [False, True])
def test_a_store_behind_a_link(study, project, tmp_path, monkeypatch, scratch, given, from_project):
    study(project, "old")
    study(project, "new")
    study(project, "other", name="deleted")
    shutil.rmtree(project / "results/deleted")
    store = move(project / "results/_store", tmp_path / scratch)
    (project / "results/_store").symlink_to(store)
    root = store if given == "scratch" else project / given
    if from_project:
        monkeypatch.chdir(project)
        root = Path(os.path.relpath(root))
    can_be_shown = study.has_full_notes or from_project or given != "scratch"
    assert left(root, store) == ({"new"} if can_be_shown else {"old", "new", "other"})


def test_a_study_that_was_copied_with_what_it_links_to_is_left_alone(study, project):
    study(project, "old")
    archive = shutil.copytree(project / "results/tiny", project / "results/archive")
    files = sorted(archive.rglob("*"))
    study(project, "new")
    assert left(project / "results", project / "results/_store") == {"new"}
    assert sorted(archive.rglob("*")) == files


def test_results_behind_a_link(study, project, tmp_path):
    (tmp_path / "scratch").mkdir()
    project.mkdir(parents=True)
    (project / "results").symlink_to(tmp_path / "scratch")
    study(project, "old")
    move(project / "results/tiny", project / "results/v1")
    study(project, "other")
    study(project, "new")
    assert left(tmp_path / "scratch/_store") == {"old", "new"}


def test_a_shared_store_serves_every_project_and_one_that_has_moved(study, tmp_path, capsys):
    store, mine, yours = tmp_path / "shared", tmp_path / "a/b/mine", tmp_path / "c/d/yours"
    study(mine, "old", store)
    study(yours, "old", store)
    move(yours, tmp_path / "e/moved")
    for key in ("old", "other", "new"):
        study(mine, key, store)
    assert left(store) == {"old", "new"}
    assert f"{yours}/results/tiny" in capsys.readouterr().err


def test_a_copy_of_a_project_keeps_what_it_links_to(study, project, tmp_path):
    study(project, "old", tmp_path / "shared")
    shutil.copytree(project, project.with_name("copy"), symlinks=True)
    study(project, "new", tmp_path / "shared")
    assert left(tmp_path / "shared") == {"old", "new"}


def test_a_store_that_another_project_has_taken_over(study, project, tmp_path, monkeypatch):
    study(project, "old")
    store, second = move(project / "results/_store", tmp_path / "scratch"), tmp_path / "a/b/second"
    for each in (project, second):
        (each / "results").mkdir(parents=True, exist_ok=True)
        (each / "results/_store").symlink_to(store)
    study(second, "new")
    monkeypatch.chdir(second)
    assert left(second / "results", store) == {"old", "new"}


@pytest.mark.parametrize("links_dropped", [False, True])
def test_a_store_that_moved_is_kept_until_its_study_has_run_again(
    study, project, tmp_path, links_dropped
):
    study(project, "new", tmp_path / "scratch")
    store = move(tmp_path / "scratch", tmp_path / "big/disk/scratch")
    if links_dropped:
        for link in list(project.rglob("*.json")):
            link.unlink()
    assert left(store) == {"new"}


def test_a_project_that_moved_with_its_store_can_be_cleaned(study, project, tmp_path):
    study(project, "old")
    study(project, "new")
    assert left(move(project, tmp_path / "there") / "results/_store") == {"new"}


def test_a_project_that_cannot_be_read_keeps_its_folders(study, project, monkeypatch):
    study(project, "old")
    closed, scandir = move(project / "results/tiny", project / "private"), os.scandir

    def refusing(path):
        if path == closed:
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert left(project / "results/_store") == {"old"}


def test_a_folder_keeps_those_that_it_lies_in_and_was_made_from(study, project):
    store = project / "results/_store"
    study(project, "old")
    link_to(store / TRIAL.format("old") / "sample.nc", project / "figures/sample.nc")
    link_to(store / DATA.format("old") / "trajectories.zarr/u", project / "u")
    study(project, "other")
    tuned, pretrained = store / "runs/tuned", store / RUN.format("other")
    get_or_make(tuned, lambda: {"origins": [None, "other"]}, project / "results/tiny/tuned.json")
    study(project, "new")
    clean(store, yes=True)
    assert all((store / each.format("old")).exists() for each in (PART, DATA, RUN, TRIAL))
    assert pretrained.exists()
    assert not (store / TRIAL.format("other")).exists()


def test_what_was_archived_is_offered_unless_a_link_leads_into_it(study, project, tmp_path):
    store = tmp_path / "scratch"
    study(project, "new", store)
    aside = archive(store / RUN.format("new"))
    study(project, "new", store)
    link_to(aside / "manifest.json", project / "best.json")
    assert aside not in Usage(store).unused
    shutil.rmtree(project)
    assert Usage(store).unused == [aside]


def test_a_job_in_a_derived_folder_keeps_the_run_around_it(study, project):
    store = project / "results/_store"
    study(project, "old")
    study(project, "new")
    run, seen = store / RUN.format("old"), []
    get_or_make(
        run / "derived/late", lambda: seen.extend(Usage(store).unused) or {}, project / "late"
    )
    assert seen
    assert run not in seen


def test_half_done_work_is_kept_for_as_long_as_its_study_may_finish_it(study, project):
    study(project, "new")
    half = project / "results/_store/runs/llm/half"
    with pytest.raises(ZeroDivisionError):
        get_or_make(half, lambda: 1 / 0, project / "results/tiny/llm/half.json")
    (half / "journal").touch()
    assert Usage(half.parent).unused == []
    shutil.rmtree(project / "results/tiny")
    assert Usage(half.parent).unused == [half]


def test_an_interrupted_deletion_leaves_nothing_under_the_key(study, project, monkeypatch):
    study(project, "old")
    study(project, "new")
    runs = project / "results/_store/runs"
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            clean(runs, yes=True)
    assert not (runs / "fno-old").exists()
    clean(runs, yes=True)
    assert [each.name for each in runs.iterdir()] == ["fno-new"]
