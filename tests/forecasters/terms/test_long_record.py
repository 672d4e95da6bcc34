import numpy as np
import pytest

from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.fit.weak_form import whitened
from pdecast.forecasters.terms.frames import normalise
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.trajectories.grid import Axis, Grid


def draining(frames, noise, seed=0):
    """u_t = 0.3 u_zz between a drained and a sealed end. Soon only one mode is left."""
    z, t = np.linspace(0, 1, 61), 0.005 * np.arange(1, frames + 1)[:, None]
    k = (np.arange(200) + 0.5) * np.pi
    u = ((2 / k * np.exp(-0.3 * k**2 * t)) @ np.sin(k[:, None] * z))[:, None]
    u += noise * u.std() * np.random.default_rng(seed).standard_normal(u.shape)
    return u, Grid((Axis("z", z, "wall"),), 0.005, ("u",))


@pytest.mark.parametrize("seed", range(3))
def test_all_frames_count_under_noise(seed):
    frames, grid = draining(200, 0.01, seed)
    assert explain(frames, grid).equations == {"u": pytest.approx({"u_zz": 0.3}, rel=0.005)}


def test_the_forecast_starts_from_all_frames():
    noisy, grid = draining(200, 0.01)
    values = Terms().forecast(noisy[None], 32, grid).values[0]
    assert np.abs(values - draining(232, 0)[0][200:]).max() < 0.2 * 0.01 * noisy.std()


def test_clean_frames_need_only_the_last():
    frames, grid = draining(60, 0)
    whole, last = (Terms().forecast(each[None], 4, grid) for each in (frames, frames[-16:]))
    np.testing.assert_array_equal(whole.values, last.values)


def test_earlier_frames_of_another_law_do_no_harm():
    x, t = np.linspace(0, 2 * np.pi, 64, endpoint=False), 0.1 * np.arange(-80, 24)[:, None, None]
    u = sum(np.sin(k * (x - np.abs(t)) + k) / k for k in range(1, 5))
    noisy = u + 0.01 * np.random.default_rng(0).standard_normal(u.shape)
    grid = Grid((Axis("x", x, "periodic"),), 0.1, ("u",))
    values = Terms().forecast(noisy[None, :-8], 8, grid).values[0]
    assert np.abs(values - u[-8:]).max() < 0.01


@pytest.mark.parametrize("order", [1, 2])
def test_whitening_makes_differences_of_noise_independent(order):
    data = normalise(*draining(16, 0.1), TermsSettings())
    differences, whitening = (
        np.diff(np.eye(12), order, axis=0),
        whitened(np.eye(12 - order), data, order),
    )
    covariance = differences @ differences.T + 1e-2 * np.eye(12 - order)
    np.testing.assert_allclose(whitening @ covariance @ whitening.T, np.eye(12 - order), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_noisy_window_gets_no_false_terms(seed):
    frames, grid = draining(200, 0.01, seed)
    assert explain(frames[20:36], grid).equations == {"u": pytest.approx({"u_zz": 0.3}, rel=0.03)}


def heated(frames, periodic):
    """u_t = 0.05 u_xx + s(x), with a source that the frames do not hold."""
    x = np.linspace(0, 2 * np.pi, 64, endpoint=not periodic)
    t, k = 0.1 * np.arange(frames)[:, None], np.arange(1, 13)
    steady = np.cos(2.0 * k) * np.exp(-((k / 5) ** 2)) / (0.05 * k**2)
    modes = steady + (3 * np.sin(k) / k - steady) * np.exp(-0.05 * k**2 * t)
    u = (modes @ np.sin(k[:, None] * x))[:, None]
    return u, Grid((Axis("x", x, "periodic" if periodic else "wall"),), 0.1, ("u",))


@pytest.mark.parametrize("periodic", [True, False])
def test_an_estimated_source_is_kept_over_all_frames(periodic):
    u, grid = heated(48, periodic)
    noise = 0.002 * u.std()
    noisy = u[:40] + noise * np.random.default_rng(0).standard_normal(u[:40].shape)
    values = Terms().forecast(noisy[None], 8, grid).values[0]
    assert np.std(values - u[40:]) < noise
    assert explain(noisy, grid).equations["u"]["u_xx"] == pytest.approx(0.05, rel=0.05)
