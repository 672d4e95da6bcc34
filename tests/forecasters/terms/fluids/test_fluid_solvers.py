"""The solvers' parts against exact results, and equations that are saved and solved again."""

from dataclasses import replace

import numpy as np
import pytest
from flows import Torus, between_slippery_walls, in_a_plane, stored
from gases import centres, channel, tube

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.fluids.conservation.continuity import flux_for
from pdecast.forecasters.terms.fluids.conservation.faces import weno
from pdecast.forecasters.terms.fluids.conservation.stepper import legendre_stages
from pdecast.forecasters.terms.fluids.incompressible.space import Box, Leray, Space
from pdecast.forecasters.terms.fluids.incompressible.walls import WallCondition, walls_of
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid


def order_of(error):
    return np.log2(error(32) / error(64))


def test_weno_is_of_fifth_order():
    def error(count):
        faces = np.linspace(0, 2 * np.pi, count + 1)
        means = np.diff(np.sin(faces)) / faces[1]
        high = weno(*(np.roll(means, shift) for shift in range(2, -3, -1)))
        return np.abs(high - np.cos(faces[1:])).mean()

    assert order_of(error) == pytest.approx(5, abs=0.3)


def test_super_steps_are_of_second_order_and_stable_when_stiff():
    def error(count):
        state, rates = np.ones(2), np.array([1, 1e4])
        for _ in range(count):
            changes = [0 * state] * 2
            for weights in legendre_stages(1 / count, 1e4):
                rate, first = -rates * (state + changes[-1]), changes[:3][-1]
                changes.append(np.dot(weights, [rate, changes[-1], changes[-2], first]))
            state = state + changes[-1]
        return np.abs(state - np.exp(-rates)).max()

    assert order_of(error) == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("boundary", ["periodic", "open"])
def test_a_flux_is_recovered_from_the_change_that_it_makes(boundary):
    faces = np.linspace(0, 1, 65)
    flux, integral = np.sin(2 * np.pi * faces), -np.cos(2 * np.pi * faces) / (2 * np.pi)
    if boundary == "open":  # It leaves by the high end alone.
        flux, integral = faces**6, faces**7 / 7
    grid = Grid((Axis("x", centres(64), boundary),), 1.0, ("h",))
    found = flux_for(-64 * np.diff(flux)[None], grid)[0, 0]
    np.testing.assert_allclose(found[:-3], 64 * np.diff(integral)[:-3], atol=1e-6)


@pytest.mark.parametrize(
    "x", [centres(32), (1 - np.cos(np.pi * centres(32))) / 2], ids=["even", "Chebyshev"]
)
def test_the_projection_between_walls_takes_away_a_gradient_and_gives_its_pressure(x):
    grid = Grid((Axis("x", x, "wall"), Axis("y", x, "wall")), 1.0, ("u", "v"))
    box = Box(grid, walls_of(grid, on_ends=False), grid.shape)
    closed, free = (WallCondition(True, 0.0),) * 2, (WallCondition(),) * 2
    spaces = [Space(box, {a: closed, 1 - a: free}, across=a) for a in (0, 1)]
    a, b = np.pi * np.array(np.meshgrid(x, x, indexing="ij"))
    eddy = np.array([np.sin(a) * np.cos(b), -np.cos(a) * np.sin(b)])
    gradient = -np.pi * np.array([2 * np.sin(2 * a) * np.cos(b), np.cos(2 * a) * np.sin(b)])
    force = [space.from_cells(each) for space, each in zip(spaces, eddy + gradient, strict=True)]

    leray = Leray(box, spaces)
    kept = [space.to_cells(each) for space, each in zip(spaces, leray(force), strict=True)]
    np.testing.assert_allclose(kept, eddy, atol=1e-4)
    np.testing.assert_allclose(leray.pressure(force), np.cos(2 * a) * np.cos(b), atol=1e-4)


def reloaded(frames, grid, folder):
    explain(frames[:16], grid).equation.save(folder / "equation.json")
    return FittedEquation.load(folder / "equation.json")


@pytest.mark.parametrize(
    ("flow", "names", "bound"),
    [
        (lambda: in_a_plane(forcing=0.3), "u v s w", 1e-4),
        (in_a_plane, "psi", 1e-4),
        (between_slippery_walls, "u v", 1e-4),
        (tube, "rho u p", 0.02),
    ],
)
def test_a_saved_equation_solves_from_a_frame_that_it_has_not_seen(flow, names, bound, tmp_path):
    frames, grid = stored(flow(), names)
    solution = solve(
        reloaded(frames, grid, tmp_path), frames[30], 4, replace(grid, interval=2 * grid.interval)
    )
    assert solution.status == "finished"
    assert nrmse(solution.values[None], frames[None, 32:39:2]).max() < bound


def test_a_flow_is_solved_from_another_start_on_another_grid(tmp_path):
    frames, grid = stored(in_a_plane(), "u v p")
    box = Torus(20)
    (x, y), decay = box.x, np.exp(-2 * 0.02 * 0.1 * np.arange(9))[:, None, None]
    u, v = decay * np.sin(x) * np.cos(y), -decay * np.cos(x) * np.sin(y)  # Taylor and Green's.
    exact = np.stack([u, v, decay**2 * (np.cos(2 * x) + np.cos(2 * y)) / 4], axis=1)
    other = replace(grid, axes=tuple(replace(axis, points=box.points[0]) for axis in grid.axes))
    equation = reloaded(frames, grid, tmp_path)
    np.testing.assert_allclose(solve(equation, exact[0], 8, other).values, exact[1:], atol=1e-5)
    half = tuple(replace(axis, points=axis.points / 2) for axis in grid.axes)
    with pytest.raises(PdecastError, match="does not end at"):
        solve(equation, frames[0], 1, replace(grid, axes=half))


def test_a_hidden_momentum_comes_from_the_velocity_of_the_depth(tmp_path):
    frames, grid = stored(channel(), "h")
    equation = reloaded(frames, grid, tmp_path)
    solution = solve(equation, frames[0], 20, velocity=0 * frames[0])
    assert nrmse(solution.values[None], frames[None, 1:21]).max() < 1e-4
    with pytest.raises(PdecastError, match="velocity"):
        solve(equation, frames[0], 1)


def test_a_start_with_a_negative_density_diverges_at_once(tmp_path):
    frames, grid = stored(tube(), "rho m E")
    solution = solve(reloaded(frames, grid, tmp_path), frames[0] - [[0.5], [0], [0]], 3)
    assert (solution.status, len(solution.values)) == ("diverged", 0)


def test_a_sharp_solver_keeps_a_contact_that_hll_smears():
    frames, grid = stored(tube(), "rho m E")
    fit = Terms().contest(frames[:16], grid).fluid
    at_rest = np.stack([1 + (centres(200) > 0.5), np.zeros(200), np.full(200, 2.5)])
    start = (at_rest - fit.data.shift[:, None]) / fit.data.scale[:, None]

    def smeared(sharp):
        solver = replace(fit.equation, sharpness=float(sharp)).solver()
        return np.abs(solver.observe(solver.advance(solver.start(start), 10)) - start).max()

    assert smeared(sharp=True) < 1e-3 < 1e-2 < smeared(sharp=False)
