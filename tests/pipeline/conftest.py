from pathlib import Path

import pytest

from pdecast.pipeline.plan import Plan

STUDIES = Path(__file__).parents[2] / "workflow/studies"


@pytest.fixture
def plan(tmp_path):
    """Plans a study that makes some changes to a shipped one."""

    def make(changes="", extends="smoke", **config):
        (tmp_path / "mine.yaml").write_text(f"extends: {extends}\n{changes}", encoding="utf-8")
        return Plan({"study": str(tmp_path / "mine.yaml"), **config}, STUDIES)

    return make
