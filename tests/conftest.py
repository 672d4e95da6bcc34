import os

# Before NumPy, torch or Dedalus load: tests run side by side, one core each.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Plans a study that makes some changes to a shipped one."""
    from planning import Planned

    def make(changes="", extends="smoke", **config):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "config.yaml").write_text("{}")
        parent = f"extends: {extends}\n" if extends else ""
        (tmp_path / "mine.yaml").write_text(parent + changes, encoding="utf-8")
        return Planned({"study": "mine.yaml", **config})

    return make
