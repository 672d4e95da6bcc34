from dataclasses import replace

import numpy as np
import pytest

from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.development import varying_wind
from pdecast.forecasters.terms.explain import Explanation, explain
from pdecast.forecasters.terms.model import Terms
from pdecast.trajectories.grid import Axis, Grid

BURGERS = {"u*u_x": -1.0, "u_xx": 0.1}


@pytest.mark.parametrize(
    ("exact", "field", "terms"),
    [
        ("burgers", "u", BURGERS),
        ("solitons", "u", {"u*u_x": -6.0, "u_xxx": -1.0}),
        ("plate", "u", {"u_xx": 0.1, "u_yy": 0.03, "u_y": -1.0}),
        ("breather", "u_imag", {"u_real_xx": 0.5, "u_real^3": 1.0, "u_real*u_imag^2": 1.0}),
    ],
    indirect=["exact"],
)
def test_finds_exactly_the_true_terms(exact, field, terms):
    explanation = explain(exact.context[0], exact.grid)
    assert explanation.equations[field] == pytest.approx(terms, rel=1e-4)
    assert explanation.unexplained < 1e-4


def test_uses_the_names_and_units_of_the_file(exact):
    # T = 300 + 2u along r = 1000 x, with time in sixtieths.
    axis = Axis("r", 1000 * exact.grid.axes[0].points, "periodic")
    grid = replace(exact.grid, axes=(axis,), interval=60 * exact.grid.interval, fields=("T",))
    expected = {"T*T_r": -1000 / 120, "T_r": 300 * 1000 / 120, "T_rr": 1e5 / 60}
    assert explain(300 + 2 * exact.context[0], grid).equations == {
        "T": pytest.approx(expected, rel=1e-4)
    }


@pytest.mark.parametrize("exact", ["string"], indirect=True)
def test_a_wave_is_of_second_order_in_time(exact):
    assert str(explain(exact.context[0], exact.grid)).startswith("u_tt = 1 u_xx\n")


def test_a_coefficient_that_varies_in_space():
    solution = varying_wind()
    expected = {"u_x": -1.0, "sin(x)*u_x": -0.5, "u_xx": 0.02}
    assert explain(solution.frames[:16], solution.grid).equations["u"] == pytest.approx(
        expected, rel=1e-4
    )


def test_noise_is_told_apart_from_a_wrong_equation(exact):
    explanation = explain(with_noise(exact.frames[None], 0.01)[0, :16], exact.grid)
    assert explanation.equations["u"] == pytest.approx(BURGERS, rel=0.03)
    assert "noise alone" in str(explanation)


def test_a_front_too_sharp_for_the_grid_is_left_out():
    x, t = np.linspace(-1, 1, 200), 1 + 0.02 * np.arange(16)[:, None, None]
    # The N-wave of u_t = −u u_x + 0.002 u_xx.
    frames = x / t / (1 + np.sqrt(t) * np.exp((x**2 / t - 0.3) / 0.008))
    grid = Grid((Axis("x", x, "wall"),), 0.02, ("u",))
    assert explain(frames, grid).equations["u"] == pytest.approx(
        {"u*u_x": -1, "u_xx": 0.002}, rel=1e-3
    )
    explanation = explain(frames, grid, Terms(families=()))
    assert explanation.equations["u"]["u*u_x"] == pytest.approx(-1, rel=1e-3)
    assert "away from fronts" in str(explanation)


@pytest.mark.parametrize("memory", [np.cumsum, np.flip], ids=["random walk", "white noise"])
def test_no_equation_fits_chance(exact, memory):
    frames = memory(np.random.default_rng(0).standard_normal((16, 1, 128)), axis=0)
    explanation = explain(frames, exact.grid)
    assert explanation.equations == {}
    assert str(explanation).startswith("No equation fits")


def test_prints_like_mathematics():
    text = str(Explanation({"u": {"u*u_x": -1.0, "1": 2.5e-7, "u^3": -5.0}}, 0.02))
    lines = ["u_t = -1 u*u_x + 2.5e-07 - 5 u^3", "This leaves 2% of the change unexplained."]
    assert text.splitlines()[:2] == lines
