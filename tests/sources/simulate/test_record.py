import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from pdecast.sources.simulate.base import DivergedError, Run, record
from pdecast.sources.simulate.burgers import Burgers
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.trajectories.contract import check_contract


@pytest.mark.parametrize("name", EQUATIONS)
def test_a_run_depends_on_its_index_and_seed_alone(name):
    family = resolve_name(EQUATIONS[name])()
    grid = family.grid((16,) * len(family.domain), 0.01)
    first, other_index, other_seed, again = (
        record(family.run(index, seed, grid), 3, grid)
        for index, seed in [(0, 0), (1, 0), (0, 1), (0, 0)]
    )
    check_contract(first)
    assert first["time"].values.tolist() == [0, 0.01, 0.02]
    assert first.identical(again)
    field = family.fields[0]
    assert not np.allclose(first[field], other_index[field])
    assert not np.allclose(first[field], other_seed[field])


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e9])
def test_a_run_that_blows_up_is_not_recorded(value):
    frames = iter([np.zeros((1, 4)), np.full((1, 4), value)])
    with pytest.raises(DivergedError, match="frame 1"):
        record(Run(frames), 2, Burgers().grid((4,), 0.1))


def test_importing_pyclaw_leaves_the_folder_and_logging_alone(tmp_path):
    (tmp_path / "pyclaw.log").write_text("the user's own")
    program = (
        "import logging; from pdecast.sources.simulate.clawpack import import_clawpack;"
        "logging.basicConfig(format='ours: %(message)s'); import_clawpack(); logging.warning('hi')"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stderr == "ours: hi\n"
    assert (tmp_path / "pyclaw.log").read_text() == "the user's own"
