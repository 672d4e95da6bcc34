import numpy as np
import pytest
from flows import in_a_plane, stored

from pdecast.forecasters.terms.fit.search import Search
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.rematch import Rematch
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid

X = np.linspace(0, 2 * np.pi, 96, endpoint=False)
GRID = Grid((Axis("x", X, "periodic"), Axis("y", X, "periodic")), 1.0, ("u",))


def carried_and_diffused(distances):
    """Exactly, with the distance that the field has moved by in each frame."""
    k, start = np.fft.fftfreq(96, 1 / 96), np.random.default_rng(0).standard_normal((96, 96))
    times, squares = np.arange(len(distances))[:, None, None], k[:, None] ** 2 + k**2
    exponents = -squares * (0.05 + 1e-3 * times) - 1j * k * distances[:, None, None]
    return np.fft.ifft2(np.fft.fft2(start) * np.exp(exponents)).real[:, None]


def after_four_more(frames, grid):
    earlier, whole = (Terms().contest(frames[:count], grid) for count in (12, 16))
    return earlier, Rematch(whole, earlier, frames[12:16])


def last_error(contest, frames, grid):
    values = Terms().continued(contest, frames[:16], len(frames) - 16, grid).values
    return nrmse(values, frames[None, 16:])[0, -1]


def test_an_equation_that_still_holds_is_not_sought_again(monkeypatch):
    frames = carried_and_diffused(0.02 * np.arange(24))
    _, contest = after_four_more(frames, GRID)
    monkeypatch.setattr(Search, "run", lambda self: pytest.fail("it searched again"))
    assert last_error(contest, frames, GRID) < 1e-6


def test_one_that_has_changed_is():
    frames = carried_and_diffused(np.cumsum(np.where(np.arange(24) < 13, 0.02, 0.05)))
    earlier, contest = after_four_more(frames, GRID)
    searched = Terms().contest(frames[:16], GRID).candidates[0].equation
    assert earlier.candidates[0].good
    np.testing.assert_array_equal(
        contest.candidates[0].equation.coefficients, searched.coefficients
    )


@pytest.mark.parametrize("names", ["u v p", "psi"])
def test_a_flow_is_carried_on_with_its_hidden_fields(names, monkeypatch):
    monkeypatch.setattr("pdecast.forecasters.terms.frames.LARGE", 0)
    frames, grid = stored(in_a_plane(), names)
    earlier, contest = after_four_more(frames, grid)
    assert contest.fluid.equation.coefficients is earlier.fluid.equation.coefficients
    assert last_error(contest, frames, grid) < 1e-3
