import numpy as np
import pytest

from pdecast.forecasters.terms.discretisation.boundaries import Prony, guess_conditions

DEPTHS = np.linspace(0, 1, 51)
TIMES = 0.02 * np.arange(16)[:, None]


def likeliest(shape, gap=0.0):
    """For three decaying modes, each of `shape(wavenumber, distance from the wall)`."""
    frames = sum(np.exp(-(k**2) * TIMES / 4) * shape(k, DEPTHS + gap) for k in (2, 5, 9))
    return guess_conditions(frames, DEPTHS, noise=1e-15)["likeliest"]


@pytest.mark.parametrize("gap", [0.0, 0.01])
def test_dirichlet(gap):
    condition = likeliest(lambda k, x: np.sin(k * x), gap)
    assert (condition.kind, condition.gap, condition.value) == ("dirichlet", pytest.approx(gap), 0)


@pytest.mark.parametrize("gap", [0.0, 0.01])
def test_neumann(gap):
    condition = likeliest(lambda k, x: np.cos(k * x), gap)
    assert (condition.kind, condition.gap) == ("neumann", pytest.approx(gap))
    assert condition.robin == pytest.approx(0, abs=1e-3)


def test_robin():
    condition = likeliest(lambda k, x: np.cos(k * x) + 3 / k * np.sin(k * x))
    assert (condition.kind, condition.robin) == ("neumann", pytest.approx(3, rel=1e-3))


def test_prony_continues_a_sine_on_a_ramp():
    t = np.arange(48.0)
    series = np.sin(0.4 * t) + 0.05 * t + 2
    prony = Prony.fit(series[:16], noise=0.0, end=15)
    assert prony.at(t, order=0) == pytest.approx(series, abs=1e-4)
    assert prony.at(t, order=1) == pytest.approx(0.4 * np.cos(0.4 * t) + 0.05, abs=1e-4)
