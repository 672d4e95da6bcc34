"""Terms that hold a spatial mean."""

import numpy as np
import pytest
from scipy import fft

from manufactured import START, K, circle, linear
from pdecast.experiments.equations.solvers import by_lines, five_point
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.solve.solution import solve


def test_a_mean_that_is_taken_off_is_seen_although_its_mode_is_empty(tmp_path):
    """By Cole-Hopf, the logarithm of a heat solution obeys u_t = ν (u_xx + u_x²)."""
    heights = np.log(linear(-0.1 * K**2, 0.1, start=3 + START))
    frames = heights - heights.mean(axis=-1, keepdims=True)
    found = explain(frames[:16], circle(0.1))
    expected = {"u_xx": 0.1, "u_x^2": 0.1, "mean(u_x^2)": -0.1}
    assert found.equations["u"] == pytest.approx(expected, rel=1e-4)

    found.equation.save(tmp_path / "growth.json")
    solution = solve(FittedEquation.load(tmp_path / "growth.json"), frames[15], 32)
    np.testing.assert_allclose(solution.values, frames[16:], atol=1e-5)


def test_a_mean_multiplies_a_field():
    """u_t = L u − mean(u²) u is the linear solution w over √(1 + 2∫mean(w²))."""
    symbol, t = 1 - 0.07 * K**2, 0.1 * np.arange(16)[:, None]
    power = 2 * np.abs(fft.rfft(START, norm="forward")) ** 2
    spent = np.sum(power * np.expm1(2 * symbol * t) / symbol, axis=1)
    frames = linear(symbol, 0.1)[:16] / np.sqrt(1 + spent)[:, None, None]
    expected = {"u": 1, "u_xx": 0.07, "mean(u^2)*u": -1}
    assert explain(frames, circle(0.1)).equations["u"] == pytest.approx(expected, rel=1e-4)


def test_points_on_the_walls_count_half_in_a_mean():
    x = np.linspace(0, 1, 41)

    def rates(t, u):
        return [0.005 * five_point(u, 0.025, "reflect") - u**3 + np.trapezoid(u**3, x)]

    start = {"u": 0.3 + 0.6 * np.cos(np.pi * x) + 0.4 * np.cos(4 * np.pi * x)}
    rod = by_lines(start, rates, [x], interval=0.05)
    expected = {"u_xx": 0.005, "u^3": -1, "mean(u^3)": 1}
    assert explain(rod.frames[:16], rod.grid).equations["u"] == pytest.approx(expected, rel=1e-4)
