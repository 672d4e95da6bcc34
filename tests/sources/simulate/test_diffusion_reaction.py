from itertools import islice

import numpy as np
import pytest
from scipy.linalg import expm

from pdecast.sources.simulate.base import DivergedError
from pdecast.sources.simulate.diffusion_reaction import DiffusionReaction, solve


def test_second_order_convergence_to_a_faint_modes_linear_growth():
    kx, ky, faint = 2.5 * np.pi, 1.5 * np.pi, 0.01
    linear = np.array([[1, -1], [1, -1]]) - (kx**2 + ky**2) * np.diag([0.01, 0.05])
    errors = []
    for cells in (12, 24, 48):
        grid = DiffusionReaction().grid((cells, 2 * cells), 0.25)
        x, y = (axis.points + 1 for axis in grid.axes)
        mode = faint * np.outer(np.cos(kx * x), np.cos(ky * y))
        start = np.stack([mode, np.zeros_like(mode)])
        *_, last = islice(solve(start, grid, diffusivity_u=0.01, diffusivity_v=0.05, offset=0), 5)
        errors.append(np.abs(last - np.multiply.outer(expm(linear)[:, 0], mode)).max() / faint)
    assert errors[-1] < 0.01
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx(2, abs=0.2)


def test_a_uniform_state_settles_at_the_cube_root_of_the_offset():
    grid = DiffusionReaction().grid((4, 4), 60)
    frames = solve(np.ones((2, 4, 4)), grid, diffusivity_u=1e-3, diffusivity_v=5e-3, offset=0.125)
    _, settled = islice(frames, 2)
    assert settled == pytest.approx(-0.5, rel=1e-3)


def test_noise_grows_into_patterns_of_turings_wavelength():
    grid = DiffusionReaction().grid((64, 64), 20)
    noise, pattern = (frame[0] for frame in islice(DiffusionReaction().run(0, 0, grid).frames, 2))
    assert noise.std() == pytest.approx(1, abs=0.05)
    # The linearised system grows between k = 0 and 28.3, and fastest at k = 13.1.
    slopes = np.gradient(pattern, grid.axes[0].spacing)
    assert np.sqrt((np.hypot(*slopes) ** 2).mean()) / pattern.std() == pytest.approx(13, rel=0.25)
    assert 0.3 < pattern.std() < 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_stalled_solver_is_a_failure():
    grid = DiffusionReaction().grid((4, 4), 0.1)
    frames = solve(np.full((2, 4, 4), 1e200), grid, diffusivity_u=0, diffusivity_v=0, offset=0)
    with pytest.raises(DivergedError):
        list(islice(frames, 2))
