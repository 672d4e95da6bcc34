from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate.base import DivergedError
from pdecast.sources.simulate.incompressible_ns import IncompressibleNS, draw_noise, solve


def steady_eddy(grid, viscosity):
    """The flow with stream function sin²(πx) sin²(πy)/π, and the force that holds it steady.

    The particles are constant along each streamline, so they do not change either.
    """
    k = 2 * np.pi
    (a, a1, a2, a3), (b, b1, b2, b3) = (
        np.array([1 - np.cos(z), k * np.sin(z), k**2 * np.cos(z), -(k**3) * np.sin(z)])
        / (2 * np.sqrt(np.pi))
        for z in np.ix_(*(k * axis.points for axis in grid.axes))
    )
    u, v, particles = a * b1, -a1 * b, 2 + 3 * a * b
    push_x = u * a1 * b1 + v * a * b2 - viscosity * (a2 * b1 + a * b3)
    push_y = -u * a2 * b - v * a1 * b1 + viscosity * (a3 * b + a1 * b2)
    return np.stack([u, v, particles]), np.stack([push_x, push_y]) / particles


def test_second_order_convergence_to_a_manufactured_solution():
    errors = []
    for cells in (16, 32, 64):
        grid = IncompressibleNS().grid((cells, 3 * cells // 4), 0.3)
        exact, force = steady_eddy(grid, 0.01)
        _, last = islice(solve(exact, grid, viscosity=0.01, force=force), 2)
        errors.append(np.abs(last - exact).mean(axis=(1, 2)))
    assert errors[-1].max() < 2e-3
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.3)


def test_a_slow_eddy_decays_at_the_squares_first_stokes_eigenvalue():
    grid = IncompressibleNS().grid((32, 32), 0.05)
    eddy, force = steady_eddy(grid, 1)
    *_, before, after = islice(solve(1e-6 * eddy, grid, viscosity=1, force=0 * force), 3)
    rate = np.log(before[:2].std() / after[:2].std()) / 0.05
    assert rate == pytest.approx(52.3447, rel=5e-3)


def test_particles_move_with_the_flow_keeping_their_total_and_range():
    grid = IncompressibleNS().grid((64, 64), 0.01)
    frames = np.array(list(islice(IncompressibleNS().run(0, 0, grid).frames, 30)))
    u, v, particles = frames.transpose(1, 0, 2, 3)

    assert np.ptp(particles.mean(axis=(1, 2))) < 1e-13
    assert particles[0].min() == particles.min()
    assert particles[0].max() == particles.max()
    assert np.abs([u.sum(axis=2), v.sum(axis=1)]).max() < 1e-11, "net flow through a section"
    for velocity, place in zip((u, v), np.ix_(*(a.points for a in grid.axes)), strict=True):
        moved = ((particles[-1] - particles[0]) * place).mean()
        carried = np.trapezoid((particles * velocity).mean(axis=(1, 2)), dx=0.01)
        assert moved == pytest.approx(carried, rel=0.05)


def test_noise_has_the_spectrum_that_was_asked_for():
    noise = draw_noise(np.random.default_rng(0), (400, 16, 24), slope=2, above=2.1)
    amplitude = np.abs(np.fft.fft2(noise)).mean(axis=0)
    assert noise.var(axis=(1, 2)) == pytest.approx(1)
    assert amplitude[[0, 1, 2, 0], [0, 1, 0, 2]].max() < 1e-10
    assert amplitude[3, 0] / amplitude[0, 6] == pytest.approx(4, rel=0.1)


def test_a_flow_that_is_not_finite_is_a_failure():
    grid = IncompressibleNS().grid((4, 4), 0.1)
    frames = solve(np.full((3, 4, 4), np.nan), grid, viscosity=0.01, force=np.zeros((2, 4, 4)))
    with pytest.raises(DivergedError):
        list(islice(frames, 2))
