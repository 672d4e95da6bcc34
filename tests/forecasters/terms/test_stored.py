"""Static and given fields in terms."""

from dataclasses import replace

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
from pdecast.errors import PdecastError
from pdecast.experiments.equations.solvers import by_lines
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid

HEAT = -0.1 * K**2 - 0.2


def gusts(interval=0.05, start=0.0):
    """Frames of u_t = −v u_x + 0.05 u_xx, and those of a wind v(t) that is no sum of few waves."""
    t = start + interval * FRAMES
    way, wind = t + 0.2 * np.sin(2 * t**2 + 3 * t), 1 + 0.2 * (4 * t + 3) * np.cos(2 * t**2 + 3 * t)
    modes = np.fft.rfft(START) * np.exp(-1j * K * way - 0.05 * K**2 * t)
    return np.fft.irfft(modes)[:, None], wind + 0 * X


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_stored_wind_carries_the_field(unit):
    wind, frames = carried(0.1)
    grid = circle(0.1, static={"w": unit * wind})
    assert explain(frames[:16], grid).equations["u"] == pytest.approx({"w*u_x": -1 / unit})
    assert worst_error(frames, grid) < 1e-5


def test_a_stored_source_is_preferred_to_the_time_derivative_that_hides_it():
    found = explain(linear(HEAT, 0.1, BUMP)[:16], circle(0.1, static={"s": BUMP}))
    assert found.time_order == 1
    assert found.equations["u"] == pytest.approx({"u": -0.2, "u_xx": 0.1, "s": 1}, rel=1e-4)
    assert found.estimated == ()


def test_a_stored_diffusivity_keeps_the_heat_between_closed_walls():
    x = (np.arange(40) + 0.5) / 40
    d = 0.01 * (1 + x + 0.5 * np.sin(7 * x))

    def rates(t, u):
        return [40**2 * np.diff(np.pad((d[1:] + d[:-1]) / 2 * np.diff(u), 1))]

    rod = by_lines({"u": np.cos(np.pi * x) + np.cos(4 * np.pi * x)}, rates, [x], interval=0.05)
    grid = replace(rod.grid, static={"D": d})
    assert explain(rod.frames[:16], grid).equations["u"] == pytest.approx(
        {"D*u_xx": 1, "D_x*u_x": 1}, rel=1e-4
    )
    assert worst_error(rod.frames, grid) < 1e-5


@pytest.mark.parametrize("exact", ["burgers", "string"], indirect=True)
def test_useless_static_fields_change_no_forecast(exact):
    x = exact.grid.axes[0].points
    static = {"one": 1 + 0 * x, "none": np.nan * x, "holed": np.where(x > 0.5, np.nan, np.cos(x))}
    plain, burdened = (
        Terms().forecast(exact.context, 8, grid).values
        for grid in (exact.grid, replace(exact.grid, static=static))
    )
    np.testing.assert_array_equal(burdened, plain)


def test_static_fields_are_thinned_with_a_long_axis():
    x, t = np.linspace(0, 1, 1500), 0.05 * np.arange(48)[:, None, None]
    rate = np.exp(-30 * (x - 0.4) ** 2)
    frames = (2 + np.cos(3 * np.pi * x)) * np.exp(-rate * t)
    grid = Grid((Axis("x", x, "wall"),), 0.05, ("u",), static={"r": rate})
    assert explain(frames[:16], grid).equations["u"] == pytest.approx({"r*u": -1}, rel=1e-4)


def test_a_saved_equation_keeps_the_static_fields_that_it_uses_and_takes_others(tmp_path):
    grid = circle(0.1, static={"s": BUMP, "unused": np.cos(7 * X)})
    explain(linear(HEAT, 0.1, BUMP)[:16], grid).equation.save(tmp_path / "heat.json")
    equation = FittedEquation.load(tmp_path / "heat.json")
    assert list(equation.discretisation.grid.static) == ["s"]
    for source, other in [(BUMP, None), (BUMP**2, circle(0.1, static={"s": BUMP**2}))]:
        frames = linear(HEAT, 0.1, source)
        np.testing.assert_allclose(
            solve(equation, frames[0], 8, other).values, frames[1:9], atol=1e-5
        )


@pytest.mark.parametrize("most_frames", [24, 10])
def test_a_given_field_drives_the_forecast(most_frames):
    frames, wind = gusts()
    model = Terms(settings=TermsSettings(most_frames=most_frames))
    forecast = model.forecast(frames[None, :16], 32, circle(0.05, given={"v": wind}))
    assert nrmse(forecast.values, frames[None, 16:]).max() < 1e-5


def test_a_given_field_must_last_as_long_as_the_forecast():
    frames, wind = gusts()
    with pytest.raises(PdecastError, match="v does not cover all the steps"):
        Terms().forecast(frames[None, :16], 32, circle(0.05, given={"v": wind[:47]}))


def test_a_saved_equation_is_solved_with_other_inputs_at_another_interval(tmp_path):
    frames, wind = gusts()
    explain(frames[:16], circle(0.05, given={"v": wind[:16]})).equation.save(
        tmp_path / "gusts.json"
    )
    equation, (frames, wind) = FittedEquation.load(tmp_path / "gusts.json"), gusts(0.02, start=1)
    solution = solve(equation, frames[0], 20, circle(0.02, given={"v": wind}))
    np.testing.assert_allclose(solution.values, frames[1:21], atol=1e-5)
    with pytest.raises(PdecastError, match="needs v as a given field"):
        solve(equation, frames[0], 20, circle(0.02))


def test_a_field_without_an_equation_is_taken_as_given():
    t = 0.05 * FRAMES[:16]
    heating = np.sin(X + 9 * t**2) + np.cos(3 * X + 1) * np.cos(14 * t)
    rod = by_lines(
        {"u": START},
        lambda t, u: [np.sin(X + 9 * t**2) + np.cos(3 * X + 1) * np.cos(14 * t) - u],
        [X],
        interval=0.05,
        boundary="periodic",
    )
    found = explain(np.stack([heating, rod.frames[:16, 0]], axis=1), circle(0.05, ("q", "u")))
    assert found.without_equation == ("q",)
    assert found.equations == {"u": pytest.approx({"u": -1, "q": 1}, rel=1e-3)}
    assert "No equation fits q" in str(found)
