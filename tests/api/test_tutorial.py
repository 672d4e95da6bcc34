import re
from pathlib import Path

import numpy as np
import pytest

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        exec(block, names)
    np.testing.assert_allclose(names["forecast"]["u"], names["truth"], atol=1e-4)
    assert names["found"].verdict == "identified"
    assert names["found"].equations == {"u": pytest.approx({"u_xx": 0.1, "u*u_x": -1}, rel=1e-4)}
    assert Path("burgers.json").exists()
    np.testing.assert_allclose(names["solution"]["u"], names["reference"], atol=1e-4)
