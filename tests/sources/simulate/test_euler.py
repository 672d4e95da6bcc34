from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate.base import DivergedError
from pdecast.sources.simulate.euler import Euler, solve


def conserved(density, u, v, pressure):
    energy = pressure / 0.4 + density * (u**2 + v**2) / 2
    return np.stack(np.broadcast_arrays(density, density * u, density * v, energy))


def mesh(grid):
    return np.meshgrid(*(axis.points for axis in grid.axes), indexing="ij")


def test_second_order_convergence_on_a_density_wave():
    errors = []
    for cells in (32, 64, 128):
        grid = Euler().grid((cells, cells), 0.05)
        x, y = mesh(grid)
        start = conserved(1 + 0.2 * np.sin(2 * np.pi * (x + y)), 0.7, 0.3, 1.0)
        *_, last = islice(solve(start, grid, gamma=1.4), 3)
        errors.append(np.abs(last[0] - 1 - 0.2 * np.sin(2 * np.pi * (x + y - 0.1))).mean())
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.35)


def test_sods_shock_tube_reaches_the_exact_star_state():
    grid = Euler().grid((400, 4), 0.1)
    x, _ = mesh(grid)
    start = conserved(np.where(x < 0.5, 1, 0.125), 0, 0, np.where(x < 0.5, 1, 0.1))
    _, frame = islice(solve(start, grid, gamma=1.4), 2)
    # Between the contact and the shock. The values are those of the exact Riemann solution.
    density, momentum, _, energy = frame[:, int(0.635 * 400), 0]
    pressure = 0.4 * (energy - momentum**2 / density / 2)
    assert (density, momentum / density, pressure) == pytest.approx(
        (0.26557, 0.92745, 0.30313), rel=5e-3
    )


# Roe's solver alone loses positivity on all but the first of these.
@pytest.mark.parametrize("index", [0, 1, 44, 115, 990])
def test_mass_momentum_and_energy_are_conserved_even_near_vacuum(index):
    frames = np.array(list(islice(Euler().run(index, 0, Euler().grid((32, 32), 0.015)).frames, 30)))
    assert np.ptp(frames.mean(axis=(2, 3)), axis=0).max() < 1e-12
    assert frames[:, 0].min() > 0
    assert np.abs(frames[-1] - frames[0]).max() > 0.1


def test_a_negative_pressure_is_a_failure():
    grid = Euler().grid((8, 8), 0.01)
    with pytest.raises(DivergedError, match="positive"):
        next(solve(conserved(np.ones((8, 8)), 0, 0, -1.0), grid, gamma=1.4))
