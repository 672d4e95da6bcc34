from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate import shear_flow
from pdecast.sources.simulate.base import DivergedError, record
from pdecast.sources.simulate.shear_flow import ShearFlow, layered_start, solve


def drifting_vortices(grid, time, viscosity, diffusivity):
    """Taylor-Green vortices carried by a uniform flow: an exact solution, in all five fields."""
    x, y = np.meshgrid(*(axis.points for axis in grid.axes), indexing="ij")
    k = 2 * np.pi
    a, b = k * (x - 0.4 * time), k * (y + 0.2 * time)
    speed = 0.5 * np.exp(-2 * k**2 * viscosity * time)
    return np.stack(
        [
            0.4 + speed * np.sin(a) * np.cos(b),
            -0.2 - speed * np.cos(a) * np.sin(b),
            speed**2 * (np.cos(2 * a) + np.cos(2 * b)) / 4,
            np.sin(a) * np.sin(b) * np.exp(-2 * k**2 * diffusivity * time),
            2 * k * speed * np.sin(a) * np.sin(b),
        ]
    )


def relative_errors(interval, frames):
    grid = ShearFlow().grid((12, 24), interval)
    exact = [drifting_vortices(grid, interval * n, 0.01, 0.03) for n in range(frames)]
    solved = solve(exact[0][[0, 1, 3]], grid, viscosity=0.01, diffusivity=0.03)
    errors = np.subtract(list(islice(solved, frames)), exact)
    return np.abs(errors).max(axis=(0, 2, 3)) / np.abs(exact).max(axis=(0, 2, 3))


def test_all_fields_follow_an_exact_solution_at_the_frame_times():
    assert (relative_errors(0.1, 5) < 2e-3).all()


def test_second_order_convergence_in_time():
    # One step per frame. SBDF3 starts with a first-order step, which costs it an order.
    coarse, fine = relative_errors(0.004, 26), relative_errors(0.002, 51)
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.15)


def test_a_shear_flow_conserves_what_it_should_and_dissipates_the_rest():
    grid = ShearFlow().grid((24, 48), 0.05)
    start = layered_start(grid, layers=2, blobs=3, width=2)
    frames = np.array(list(islice(solve(start, grid, viscosity=2e-3, diffusivity=4e-3), 21)))
    u, v, _, tracer, vorticity = frames.transpose(1, 0, 2, 3)

    assert np.ptp([field.mean(axis=(1, 2)) for field in (u, v, tracer)], axis=1).max() < 1e-12
    kx, ky = np.fft.fftfreq(24, 1 / 24)[:, None], np.fft.fftfreq(48, 2 / 48)
    assert np.abs(np.fft.ifft2(kx * np.fft.fft2(u) + ky * np.fft.fft2(v))).max() < 1e-12
    energy = (u**2 + v**2).mean(axis=(1, 2)) / 2
    dissipated = 2e-3 * np.trapezoid((vorticity**2).mean(axis=(1, 2)), dx=0.05)
    assert energy[0] - energy[-1] == pytest.approx(dissipated, rel=2e-3)


def test_the_wells_grid_has_each_of_its_1120_runs_once():
    family, grid = ShearFlow(), ShearFlow().grid((4, 4), 0.1)
    runs = [family.run(index, 0, grid) for index in range(1120)]
    assert len({tuple(run.parameters.values()) for run in runs}) == family.distinct_runs == 1120


def test_an_unstable_run_fails(monkeypatch):
    monkeypatch.setattr(shear_flow, "COURANT", 3.0)
    family = ShearFlow(reynolds=(1e6,), widths=(0.5,))
    grid = family.grid((16, 32), 0.5)
    with pytest.raises(DivergedError):
        record(family.run(0, 0, grid), 200, grid)


def test_numbers_in_pairs_give_one_fluid_each():
    family = ShearFlow(reynolds=(1e4, 5e5), schmidt=(10, 0.1), in_pairs=True)
    runs = (family.run(index, 0, family.grid((8, 16), 0.1)).parameters for index in range(2))
    assert [(each["reynolds"], each["schmidt"]) for each in runs] == [(1e4, 10), (5e5, 0.1)]
    with pytest.raises(ValueError, match="as many"):
        ShearFlow(in_pairs=True)
