"""Sources and coefficients that are estimated from the frames."""

import numpy as np
import pytest

from manufactured import (
    BUMP,
    FRAMES,
    START,
    K,
    X,
    carried,
    circle,
    linear,
    worst_error,
)
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.solvers import Box, by_lines
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.solve.solution import solve

DRIFT = -0.05 * K**2 - 0.5j * K - 0.2
TERMS = {"u": -0.2, "u_x": -0.5, "u_xx": 0.05}


def profile(found, name):
    return found.equation.discretisation.grid.static[name]


@pytest.mark.parametrize(("size", "duration"), [(1, 1), (1e-5, 300)])
def test_a_steady_source_is_read_in_the_units_of_the_data(size, duration):
    found = explain(size * linear(DRIFT, 0.1, BUMP)[:16], circle(0.1 * duration))
    expected = {name: value / duration for name, value in TERMS.items()} | {"source": 1}
    assert (found.time_order, found.estimated) == (1, ("source",))
    assert found.equations["u"] == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(profile(found, "source") * duration / size, BUMP, atol=1e-5)


def test_a_steady_source_is_found_through_noise():
    frames = linear(DRIFT, 0.1, BUMP)
    context = with_noise(frames[None], 0.01)[0, :16]
    assert explain(context, circle(0.1)).equations["u"] == pytest.approx(
        TERMS | {"source": 1}, rel=0.1
    )
    assert worst_error(frames, circle(0.1), context) < 0.03


def test_a_source_of_few_modes_is_written_in_them():
    found = explain(linear(DRIFT, 0.1, 2 * np.cos(7 * X) - np.sin(9 * X))[:16], circle(0.1))
    assert found.equations["u"] == pytest.approx(TERMS | {"cos(7*x)": 2, "sin(9*x)": -1}, rel=1e-4)
    assert found.estimated == ()


@pytest.mark.parametrize(
    "signal",
    [
        [(1, 0), (0.5, 3j), (0.5, -3j)],
        [(2, -0.7)],
        [(0.5, 2j), (0.5, -2j), (0.3j, 7j), (-0.3j, -7j)],
    ],
    ids=["pulsing", "fading", "two tones"],
)
def test_a_signal_is_continued(signal):
    assert worst_error(linear(DRIFT, 0.1, BUMP, signal), circle(0.1)) < 1e-4


def test_an_equation_with_a_signal_is_saved_and_solved_from_any_time(tmp_path):
    frames = linear(DRIFT, 0.1, BUMP, [(0.5, 3j), (0.5, -3j)])
    explain(frames[:16], circle(0.1)).equation.save(tmp_path / "pulse.json")
    solution = solve(FittedEquation.load(tmp_path / "pulse.json"), frames[20], 8, time=0.5)
    np.testing.assert_allclose(solution.values, frames[21:29], atol=1e-5)


def test_a_wind_is_read():
    wind, frames = carried(0.1)
    found = explain(frames[:16], circle(0.1))
    assert found.equations["u"] == pytest.approx({"coef*u_x": 1})
    np.testing.assert_allclose(profile(found, "coef"), -wind, atol=1e-4)


def test_a_rate_is_filled_in_where_the_field_is_zero():
    rate, start = 0.5 + BUMP, np.where(np.abs(X - 4) < 0.25, 0, 2 + START / 2)
    found = explain((start * np.exp(-rate * 0.1 * FRAMES[:16]))[:, None], circle(0.1))
    assert found.equations["u"] == pytest.approx({"coef*u": 1})
    np.testing.assert_allclose(profile(found, "coef"), -rate, atol=5e-3)


def test_only_the_field_that_has_a_source_gets_one():
    frames = np.concatenate(
        [linear(-0.1 * K**2, 0.1, start=BUMP), linear(DRIFT, 0.1, BUMP)], axis=1
    )
    found = explain(frames[:16], circle(0.1, ("source", "u")))
    assert found.equations["source"] == pytest.approx({"source_xx": 0.1}, rel=1e-4)
    assert found.equations["u"] == pytest.approx(TERMS | {"source2": 1}, rel=1e-4)


def test_a_term_outside_the_library_is_not_passed_off_as_a_profile():
    box = Box(2 * np.pi, 128)

    def rates(t, u):
        return [box.d(0.02 * np.exp(np.sin(2 * u)) * box.d(u))]

    slow = by_lines({"u": box.random(3)}, rates, box.points, interval=0.01, boundary="periodic")
    assert explain(slow.frames[:16], slow.grid).estimated == ()


def test_a_standing_wave_is_not_passed_off_as_a_pulsing_source():
    found = explain((np.cos(0.3 * FRAMES[:16]) * np.sin(3 * X))[:, None], circle(0.1))
    assert (found.time_order, found.estimated) == (2, ())
