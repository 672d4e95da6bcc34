from importlib.resources import files
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from pdecast.errors import PdecastError
from pdecast.sources.apebench import SCENARIOS, TEST_SEED, generate
from pdecast.trajectories.contract import check_contract, grid_of, stack_fields

needs_apebench = pytest.mark.skipif(not find_spec("apebench"), reason="needs PDECAST_ENV=apebench")


def test_the_scenarios_are_those_of_the_published_table():
    with files("pdecast.experiments").joinpath("apebench-published.csv").open() as file:
        rows = pd.read_csv(file).itertuples()
    published = {row.dataset: (row.scenario, (row.points,) * row.dims) for row in rows}
    assert {name: (each.key, each.shape) for name, each in SCENARIOS.items()} == published


def test_without_the_package_it_says_which_environment_has_it(monkeypatch):
    monkeypatch.setattr("pdecast.imports.find_spec", lambda name: None)
    with pytest.raises(PdecastError, match=r"PDECAST_ENV=apebench \./run study"):
        generate("ape_1d_kdv", 1, 2, TEST_SEED)


@needs_apebench
def test_the_grid_has_the_units_in_which_the_wind_is_stated():
    dataset = generate("ape_3d_advection", 1, 4, seed=1)
    check_contract(dataset)
    grid, (first, *_, last) = grid_of(dataset), stack_fields(dataset)[0, :, 0]
    waves = np.meshgrid(*(np.fft.fftfreq(32, a.points[1]) for a in grid.axes), indexing="ij")
    shift = 3 * grid.interval * np.tensordot([0.01, -0.04, 0.005], waves, 1)
    moved = np.fft.ifftn(np.fft.fftn(first) * np.exp(-2j * np.pi * shift)).real
    np.testing.assert_allclose(last, moved, atol=1e-5)


@needs_apebench
def test_fewer_trajectories_are_the_first_of_more_and_the_seed_changes_them():
    few, more, other = (
        stack_fields(generate("ape_1d_burgers", count, 3, seed))
        for count, seed in ((1, 1), (2, 1), (1, 2))
    )
    np.testing.assert_allclose(few, more[:1], atol=1e-6)
    assert np.abs(few - other).max() > 0.1


@needs_apebench
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_has_the_fields_that_are_named(name):
    from apebench.scenarios import scenario_dict

    ours = SCENARIOS[name]
    assert scenario_dict[ours.key](num_spatial_dims=len(ours.shape)).num_channels == len(
        ours.fields
    )
