import subprocess
from pathlib import Path

from filelock import FileLock

from pdecast.runner.status import statuses, write_run_index
from pdecast.storage.layout import LOCK, MANIFEST
from pdecast.storage.usage import Usage
from pdecast.training.progress import Progress


def test_status_shows_each_runs_state_error_and_time_left(tmp_path):
    folders = {name: tmp_path / "store" / name for name in ("next", "busy[red]", "broken", "done")}
    for name, step in {"busy[red]": 250, "broken": 900, "done": 1000}.items():
        Progress(step, 1000, seconds=3600, latest_error=0.01234).write_status(folders[name])
    (folders["done"] / MANIFEST).touch()
    write_run_index(tmp_path / "results/mine", folders)

    def status(folder):
        output = subprocess.check_output(["pdecast", "status", tmp_path / folder], text=True)
        return [line.split() for line in output.splitlines()[1:]]

    with FileLock(folders["busy[red]"] / LOCK):
        assert status("results/mine") == [
            ["broken", "stopped", "900/1,000", "90%", "0.0123", "0:06:40"],
            ["busy[red]", "running", "250/1,000", "25%", "0.0123", "3:00:00"],
            ["done", "finished", "1,000/1,000", "100%", "0.0123"],
            ["next", "waiting"],
        ]
    assert status("results")[-1] == ["mine/next", "waiting"]
    assert [row[0] for row in status("store")] == ["broken", "busy[red]", "done"]


def test_a_run_between_two_jobs_is_not_offered_for_deletion_until_another_takes_its_name(tmp_path):
    results, first, second = tmp_path / "results/mine", tmp_path / "first", tmp_path / "second"
    write_run_index(results, {"joint": first})
    Progress(5, 10).write_status(first)
    write_run_index(results, {})
    assert Usage(tmp_path).unused == []
    write_run_index(results, {"joint": second})
    assert Usage(tmp_path).unused == [first]


def test_a_run_is_listed_once_even_while_its_link_is_replaced(tmp_path, monkeypatch):
    results, folders, seen = tmp_path / "results", {"joint": tmp_path / "store/joint"}, []
    write_run_index(results, folders)
    make_link = Path.symlink_to

    def watched(link, target):
        make_link(link, target)
        seen.append([each.name for each in statuses(results)])

    monkeypatch.setattr(Path, "symlink_to", watched)
    write_run_index(results, folders)
    assert seen == [["joint"]]
