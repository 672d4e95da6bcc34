from itertools import islice

import numpy as np
import pytest

from pdecast.sources.simulate.burgers import Burgers, draw_start, solve


def cole_hopf(x, time, viscosity):
    """An exact solution, −2D φ_x/φ, where φ = 1.2 + cos(2πx) diffuses at D = ν/π."""
    diffusivity, k = viscosity / np.pi, 2 * np.pi
    amplitude = np.exp(-diffusivity * k**2 * time)
    return 2 * diffusivity * k * amplitude * np.sin(k * x) / (1.2 + amplitude * np.cos(k * x))


def test_second_order_convergence_to_an_exact_solution():
    errors = []
    for cells in (128, 256, 512):
        grid = Burgers().grid((cells,), 0.05)
        x = grid.axes[0].points
        frames = list(islice(solve(cole_hopf(x, 0, 0.2)[None], grid, viscosity=0.2), 5))
        errors.append(np.abs(frames[4][0] - cole_hopf(x, 0.2, 0.2)).mean())
    assert errors[-1] < 1e-4
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.25)


def test_a_shock_moves_at_the_rankine_hugoniot_speed():
    grid = Burgers().grid((400,), 0.1)
    x = grid.axes[0].points
    *_, last = islice(solve(np.where(x < 0.5, 1.0, 0.2)[None], grid, viscosity=1e-3), 4)
    assert x[np.argmin(np.diff(last[0]))] == pytest.approx(0.5 + 0.6 * 0.3, abs=2 / 400)


@pytest.mark.parametrize("index", range(0, 11, 2))
def test_the_mean_is_conserved_and_no_new_extreme_appears(index):
    frames = np.array(
        list(islice(Burgers().run(index, 0, Burgers().grid((128,), 0.05)).frames, 20))
    )
    assert np.ptp(frames.mean(axis=-1)) < 1e-13
    assert np.abs(frames).max() <= np.abs(frames[0]).max() + 1e-3


def test_starts_are_mostly_two_low_waves():
    x = Burgers().grid((128,), 1).axes[0].points
    starts = [draw_start(np.random.default_rng(seed), x) for seed in range(1000)]
    waves = [tuple(np.flatnonzero(np.abs(np.fft.rfft(u)) > 1e-9)) for u in starts]
    plain = [each for each in waves if len(each) <= 2]
    assert len(plain) / 1000 == pytest.approx(0.9 * 0.9, abs=0.04)
    assert {each[0] for each in plain if len(each) == 1} == {2, 4, 6, 8}
    assert {wave for each in plain if len(each) == 2 for wave in each} == {1, 2, 3, 4}
