import os
import subprocess

import pytest

from pdecast.errors import PdecastError
from pdecast.imports import optional
from pdecast.runner.project import create_project


def test_init_replaces_no_file_and_then_writes_none(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(PdecastError, match=r"already has config\.yaml"):
        create_project(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_projects_run_script_offers_only_what_works_there(tmp_path):
    create_project(tmp_path / "my study")
    usage = subprocess.run([tmp_path / "my study/run"], capture_output=True, text=True).stderr
    assert "./run study" in usage
    assert "./run test" not in usage


@pytest.mark.parametrize(
    ("module", "cure"), [("umap", r"pdecast\[embedding\]"), ("dedalus", "./run")]
)
def test_a_missing_library_is_named_with_the_way_to_get_it(monkeypatch, module, cure):
    monkeypatch.setattr("pdecast.imports.find_spec", lambda name: None)
    with pytest.raises(PdecastError, match=f"{module} is not installed; .*{cure}"):
        optional(module)


def test_an_init_that_was_killed_is_finished_by_the_next(tmp_path):
    names = create_project(tmp_path)
    with pytest.raises(PdecastError, match="already has"):
        create_project(tmp_path)
    (tmp_path / "run").unlink()
    assert create_project(tmp_path) == names
    assert os.access(tmp_path / "run", os.X_OK)
