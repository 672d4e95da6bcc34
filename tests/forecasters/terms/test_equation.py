import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.solve.integrators import ETDRK4, RK4
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.trajectories.grid import Axis, Grid

STORED = Path(__file__).with_name("equation-version-1.json")
"""u_t = u² + 0.1 u_xx on 16 periodic points, with frames 0.1 apart."""


@pytest.fixture
def equation(exact, tmp_path):
    """Fitted, saved and loaded."""
    explain(exact.context[0], exact.grid).equation.save(tmp_path / "equation.json")
    return FittedEquation.load(tmp_path / "equation.json")


def on_points(grid, points, **changes):
    return replace(grid, axes=(replace(grid.axes[0], points=points),), **changes)


@pytest.mark.parametrize("exact", ["burgers", "breather", "plate", "cold faces"], indirect=True)
@pytest.mark.parametrize("integrator", [ETDRK4, RK4])
def test_solves_from_a_frame_that_it_has_not_seen(exact, equation, integrator):
    solution = solve(equation, exact.frames[30], 8, integrator=integrator)
    assert solution.status == "finished"
    np.testing.assert_allclose(solution.values, exact.frames[31:39], atol=1e-5)


def test_solves_another_start_on_a_finer_grid_at_another_interval(exact, equation):
    x, t = np.linspace(-np.pi, np.pi, 200, endpoint=False), 0.25 * np.arange(9)[:, None, None]
    decay = 0.8 * np.exp(-0.9 * t)
    frames = 0.6 * decay * np.sin(3 * x) / (1 + decay * np.cos(3 * x))  # By Cole-Hopf.
    solution = solve(equation, frames[0], 8, on_points(exact.grid, x, interval=0.25))
    np.testing.assert_allclose(solution.values, frames[1:], atol=1e-6)


@pytest.mark.parametrize(
    ("exact", "shape"),
    [("cold ends", np.sin), ("cold faces", np.sin), ("closed faces", np.cos)],
    indirect=["exact"],
)
@pytest.mark.parametrize("x", [np.linspace(0, 1, 101), (np.arange(40) + 0.5) / 40])
def test_walls_stay_in_place_on_another_grid(exact, equation, shape, x):
    t = 0.02 * np.arange(9)[:, None, None]
    frames = np.exp(-0.05 * (4 * np.pi) ** 2 * t) * shape(4 * np.pi * x)
    solution = solve(equation, frames[0], 8, on_points(exact.grid, x))
    np.testing.assert_allclose(solution.values, frames[1:], atol=1e-6)


def test_a_profile_along_a_wall_is_interpolated():
    def heat(nx, ny):
        """u_t = 0.1 ∇²u, with u = sin y held at the wall x = 0 and e sin y at x = 1."""
        x, y = np.linspace(0, 1, nx), np.linspace(0, 2 * np.pi, ny, endpoint=False)
        t, xs, ys = np.meshgrid(0.02 * np.arange(16), x, y, indexing="ij")
        frames = np.exp(xs) * np.sin(ys)
        for a, b in [(np.pi, 0), (np.pi, 3), (2 * np.pi, 1), (3 * np.pi, 2), (2 * np.pi, 4)]:
            frames += np.exp(-0.1 * (a**2 + b**2) * t) * np.sin(a * xs) * np.cos(b * ys)
        return frames[:, None], Grid((Axis("x", x, "wall"), Axis("y", y, "periodic")), 0.02, ("u",))

    frames, grid = heat(49, 40)
    solution = solve(explain(*heat(33, 24)).equation, frames[0], 15, grid)
    np.testing.assert_allclose(solution.values, frames[1:], atol=1e-4)


@pytest.mark.parametrize("exact", ["heated end"], indirect=True)
def test_a_driven_end_follows_the_time_since_the_fit(exact, equation):
    solution = solve(equation, exact.frames[20], 8, time=5 * exact.grid.interval)
    np.testing.assert_allclose(solution.values, exact.frames[21:29], atol=1e-5)


@pytest.mark.parametrize("exact", ["string"], indirect=True)
def test_a_wave_needs_its_velocity(exact, equation):
    x, t = exact.grid.axes[0].points, 0.03 * np.arange(1, 9)[:, None, None]
    shape = np.sin(4 * np.pi * x)[None]
    solution = solve(equation, 0 * shape, 8, velocity=4 * np.pi * shape)
    np.testing.assert_allclose(solution.values, np.sin(4 * np.pi * t) * shape, atol=1e-5)
    with pytest.raises(PdecastError, match="velocity"):
        solve(equation, shape, 8)


def test_a_mask_comes_from_the_start(exact, equation):
    start = np.where(np.arange(128) < 8, np.nan, exact.frames[0])
    solution = solve(equation, start, 2, tolerance=1e-4)
    assert solution.status == "finished"
    assert (np.isnan(solution.values) == np.isnan(start)).all()


@pytest.mark.parametrize("exact", ["cold faces"], indirect=True)
def test_refuses_a_start_or_grid_that_does_not_fit(exact, equation):
    x = exact.grid.axes[0].points
    with pytest.raises(PdecastError, match="shape"):
        solve(equation, exact.frames[0, :, 1:], 1)
    with pytest.raises(PdecastError, match="fields"):
        solve(equation, exact.frames[0], 1, replace(exact.grid, fields=("v",)))
    for points in (2 * x, x / 2):
        with pytest.raises(PdecastError, match="does not end at"):
            solve(equation, exact.frames[0], 1, on_points(exact.grid, points))


def test_says_that_it_diverged_and_keeps_the_frames_before():
    solution = solve(FittedEquation.load(STORED), np.full((1, 16), 1 / 0.55), 10, most_substeps=512)
    assert solution.status == "diverged"
    assert solution.values[:, 0, 0] == pytest.approx(1 / (0.55 - 0.1 * np.arange(1, 6)), rel=1e-6)


def test_says_that_it_ran_out_of_substeps(exact, equation):
    solution = solve(equation, exact.frames[0], 3, tolerance=1e-14, most_substeps=4)
    assert (solution.status, len(solution.values)) == ("too many substeps", 0)


@pytest.mark.parametrize("exact", ["burgers", "heated end", "string"], indirect=True)
def test_loading_and_saving_changes_nothing(equation, tmp_path):
    equation.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (tmp_path / "equation.json").read_text()


@pytest.mark.parametrize("exact", ["plate", "heated end"], indirect=True)
def test_a_pickled_equation_holds_no_frames(exact):
    data = pickle.dumps(explain(exact.context[0], exact.grid).equation)
    assert len(data) < exact.context.nbytes / 2
    solution = solve(pickle.loads(data), exact.frames[15], 1)
    np.testing.assert_allclose(solution.values[0], exact.frames[16], atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version is 2"),
        ('"Spectral"', '"Popen"', "Popen"),
        ('"index": 0', '"index": 3', "IndexError"),
        ('"index": 0', '"index": "print(1)"', "IndexError"),
        ('"Field", "index": 0', '"Function", "name": "load", "argument": 0', "not one of"),
        ("}", "", "JSONDecodeError"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, old, new, cause):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(STORED.read_text())).replace(old, new))
    with pytest.raises(PdecastError, match=cause):
        FittedEquation.load(tmp_path / "bad.json")


def test_an_ill_posed_equation_is_damped_only_on_request():
    equation = FittedEquation.load(STORED).with_coefficients(
        np.array([0, -0.05])
    )  # u_t = −0.5 u_xx
    wave = np.sin(np.arange(16) * np.pi / 8)[None]
    start, exact = wave + 1e-4 * (-1) ** np.arange(16), wave * np.exp(0.5 * (np.pi / 4) ** 2 * 0.5)
    plain, damped = (solve(equation, start, 5, damped=each).values[-1] for each in (False, True))
    assert np.abs(plain - exact).max() == pytest.approx(1e-4 * np.exp(np.pi**2), rel=1e-6)
    assert np.abs(damped - exact).max() == pytest.approx(1e-4, rel=1e-6)
