import numpy as np
import pytest
from scipy.fftpack import diff

from pdecast.errors import PdecastError
from pdecast.sources.simulate.waves import Waves


@pytest.mark.parametrize("index", range(3))
def test_the_frames_satisfy_the_equation_with_their_own_coefficients(index):
    run = Waves().run(index, 0, Waves().grid((64,), 1e-5))
    before, u, after = (next(run.frames)[0] for _ in range(3))
    speed, diffusivity = run.parameters["speed"], run.parameters["diffusivity"]
    rate = -speed * diff(u, 1, period=1) + diffusivity * diff(u, 2, period=1)
    np.testing.assert_allclose((after - before) / 2e-5, rate, atol=1e-5)


def test_waves_go_either_way():
    grid = Waves().grid((64,), 0.1)
    speeds = np.array([Waves().run(n, 0, grid).parameters["speed"] for n in range(200)])
    assert np.quantile(speeds, [0.1, 0.5, 0.9]) == pytest.approx([-0.8, 0, 0.8], abs=0.15)


def test_a_grid_that_cannot_hold_the_waves_is_refused():
    with pytest.raises(PdecastError, match="more than 14 cells"):
        Waves().run(0, 0, Waves().grid((14,), 0.1))
