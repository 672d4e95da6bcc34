"""The language-model study's reference solver against theory, and its problems as a data set."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.fft import dstn, idstn

from pdecast.sources.simulate.base import record
from pdecast.sources.simulate.spline.equation import LlmTasks
from pdecast.sources.simulate.spline.problems import PROBLEMS, interior_points, problem_named
from pdecast.sources.simulate.spline.reference import solve
from pdecast.trajectories.contract import check_contract, grid_of

POINTS = interior_points(14)


def last_frame(problem, knots, points, frames=20):
    return next(islice(solve(problem, knots, points, 0.5 / frames), frames, None))[0]


@pytest.mark.parametrize(
    ("name", "factor"),
    [("heat_k0.05", np.exp(-0.05 * np.pi**2 / 2)), ("wave_c0.5", np.cos(0.5 * np.pi / 2))],
)
def test_a_sine_decays_or_swings_as_it_should(name, factor):
    sine = np.sin(np.pi * POINTS)
    found = last_frame(problem_named(name), sine[None], POINTS)
    np.testing.assert_allclose(found, factor * sine, atol=2e-4)


def test_diffusion_on_the_square_matches_its_sine_series():
    problem = replace(PROBLEMS["allen_cahn_2d"], reaction=np.zeros_like, coefficient=0.02)
    knots = problem.published_knots([0])
    start = problem.start(knots, interior_points(199))[0] + 1
    rates = 0.02 * (np.pi / 2 * np.arange(1, 200)) ** 2
    exact = idstn(dstn(start, 1) * np.exp(-0.5 * (rates[:, None] + rates)), 1) - 1
    found = last_frame(problem, knots, interior_points(4), frames=4)
    np.testing.assert_allclose(found, exact[39::40, 39::40], atol=2e-3)


def test_the_data_set_is_on_the_tasks_points_and_has_none_of_the_scored_starts():
    family = LlmTasks(equations=("heat",))
    grid = family.grid((14,), 0.02)
    runs = [record(family.run(index, 0, grid), 2, grid) for index in range(12)]
    check_contract(runs[0])
    np.testing.assert_allclose(grid_of(runs[0]).axes[0].points, POINTS)
    starts = np.stack([run["u"].values[0, 0] for run in runs])
    scored = PROBLEMS["heat"].published_knots(list(range(50)))
    assert np.abs(starts[:, None] - scored).max(axis=-1).min() > 0.1
