import numpy as np
import pytest

from pdecast.forecasters.terms.course import course_of
from pdecast.forecasters.terms.edges import edge_readings

DEPTHS = np.linspace(0, 1, 51)
TIMES = 0.02 * np.arange(16)[:, None]


def likeliest(shape, gap=0.0):
    """The reading of three decaying modes, each of `shape(wavenumber, distance from the wall)`."""
    frames = sum(np.exp(-(k**2) * TIMES / 4) * shape(k, DEPTHS + gap) for k in (2, 5, 9))
    return edge_readings(frames, DEPTHS, noise=1e-15)["likeliest"]


@pytest.mark.parametrize("gap", [0.0, 0.01])
def test_fixed_value(gap):
    edge = likeliest(lambda k, x: np.sin(k * x), gap)
    assert (edge.kind, edge.gap, edge.level) == ("value", pytest.approx(gap), 0)


@pytest.mark.parametrize("gap", [0.0, 0.01])
def test_no_flux(gap):
    edge = likeliest(lambda k, x: np.cos(k * x), gap)
    assert (edge.kind, edge.gap) == ("slope", pytest.approx(gap))
    assert edge.leak == pytest.approx(0, abs=1e-3)


def test_robin():
    edge = likeliest(lambda k, x: np.cos(k * x) + 3 / k * np.sin(k * x))
    assert (edge.kind, edge.leak) == ("slope", pytest.approx(3, rel=1e-3))


def test_a_course_continues_a_sine_on_a_ramp():
    t = np.arange(48.0)
    series = np.sin(0.4 * t) + 0.05 * t + 2
    course = course_of(series[:16], noise=0.0)
    assert course.at(t, order=0) == pytest.approx(series, abs=1e-4)
    assert course.at(t, order=1) == pytest.approx(0.4 * np.cos(0.4 * t) + 0.05, abs=1e-4)
