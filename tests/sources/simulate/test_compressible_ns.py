from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate.compressible_ns import CompressibleNS, draw_start, solve

GAMMA, K = 5 / 3, 2 * np.pi


def gas(grid, u, v, density, pressure):
    return np.stack([np.broadcast_to(field, grid.shape) for field in (u, v, density, pressure)])


@pytest.mark.parametrize(("shear", "bulk"), [(0.1, 0.1), (0.01, 0.03)])
def test_second_order_convergence_to_a_damped_sound_wave(shear, bulk):
    damping, sound, faint = (4 / 3 * shear + bulk) * K**2 / 2, np.sqrt(GAMMA * 4 / 3), 1e-6
    pitch = np.sqrt((sound * K) ** 2 - damping**2)
    left = np.exp(-damping * 0.4) * (np.cos(pitch * 0.4) - damping / pitch * np.sin(pitch * 0.4))
    errors = []
    for cells in (32, 64, 128):
        grid = CompressibleNS().grid((4, cells), 0.4)
        wave = faint * np.sin(K * grid.axes[1].points)
        _, last = islice(
            solve(gas(grid, 0, wave, 3, 4), grid, shear=shear, bulk=bulk, gamma=GAMMA), 2
        )
        errors.append(np.abs(last[1] - left * wave).mean() / faint)
    assert errors[-1] < 1e-3
    assert np.log2(np.divide(errors[:-1], errors[1:])).min() > 1.7


def test_shear_in_uneven_gas_slows_and_heats_it_where_theory_says():
    grid = CompressibleNS().grid((128, 4), 1e-4)
    phase = K * grid.axes[0].points[:, None]
    density, slope = 2 + np.cos(phase), K * np.cos(phase)
    start = gas(grid, 0, np.sin(phase), density, 1)
    _, frame = islice(solve(start, grid, shear=0.1, bulk=0.7, gamma=GAMMA), 2)
    _, acceleration, _, heating = (frame - start)[..., :1] / 1e-4
    stress_gradient = -0.1 * K * np.sin(phase) * (slope + K * density)
    assert acceleration == pytest.approx(stress_gradient / density, abs=0.02)
    assert heating == pytest.approx((GAMMA - 1) * 0.1 * density * slope**2, abs=0.04)


@pytest.mark.parametrize("index", range(8))
def test_mass_momentum_and_energy_are_conserved_while_entropy_grows(index):
    run = CompressibleNS().run(index, 0, CompressibleNS().grid((24, 32), 0.02))
    u, v, density, pressure = np.stack(list(islice(run.frames, 6)), axis=1)
    energy = pressure / (GAMMA - 1) + density * (u**2 + v**2) / 2
    totals = np.mean([density, density * u, density * v, energy], axis=(2, 3))
    assert np.ptp(totals, axis=1).max() < 1e-11
    assert (np.diff((density * np.log(pressure / density**GAMMA)).mean(axis=(1, 2))) > 0).all()


def test_starts_are_positive_and_half_of_them_fill_the_box_at_the_mach_number():
    grid = CompressibleNS().grid((32, 32), 1)
    rng = np.random.default_rng(0)
    starts = np.array([draw_start(rng, grid, mach=0.1, gamma=GAMMA) for _ in range(3000)])
    assert starts[:, 2:].min() > 0
    u, v, density, pressure = starts[np.abs(starts[:, 0, 0, 0]) > 1e-6].transpose(1, 0, 2, 3)
    assert len(u) / 3000 == pytest.approx(0.5, abs=0.03)
    sound = np.sqrt(GAMMA * pressure.mean(axis=(1, 2)) / density.mean(axis=(1, 2)))
    assert np.hypot(u, v).mean(axis=(1, 2)) / sound == pytest.approx(0.1)
    waves = np.argwhere(np.abs(np.fft.fft2(u[0])) > 1e-9)
    assert len(waves) == 64
    assert set(waves.flat) == {1, 2, 3, 4, 28, 29, 30, 31}
