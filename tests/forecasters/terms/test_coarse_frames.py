"""Frames that carry their solver's errors, or are too far apart for a quadrature."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import fft

from manufactured import FRAMES, START, K, X, circle, linear, worst_error
from pdecast.errors import PdecastError
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.forecasters.terms.solve.stepping import METHODS

DIFFUSION = -0.02 * K**2
ALLEN_CAHN = {"u": 2, "u_xx": 0.02, "u^3": -2}


def reaction(modes):
    u = fft.irfft(modes)
    return fft.rfft(2 * u - 2 * u**3)


def euler(modes, h):
    return modes + h * (DIFFUSION * modes + reaction(modes))


def heun(modes, h):
    return (modes + euler(euler(modes, h), h)) / 2


def semi_implicit(modes, h):
    return (modes + h * reaction(modes)) / (1 - h * DIFFUSION)


def stepped(step, steps, interval=0.08):
    modes = [fft.rfft(0.3 * START)]
    while len(modes) < 48 * steps:
        modes.append(step(modes[-1], interval / steps))
    return fft.irfft(modes[::steps])[:, None]


@pytest.mark.parametrize(
    ("step", "method", "steps"),
    [
        (euler, "Euler", 1),
        (euler, "Euler", 12),
        (heun, "Heun", 1),
        (semi_implicit, "semi-implicit Euler", 3),
    ],
)
def test_the_steps_that_made_the_frames_are_found(step, method, steps):
    frames = stepped(step, steps)
    found = explain(frames[:16], circle(0.08))
    assert (found.equation.stepping.method, found.equation.stepping.steps) == (method, steps)
    assert found.equations["u"] == pytest.approx(ALLEN_CAHN, rel=1e-4)
    assert worst_error(frames, circle(0.08)) < 1e-5


def test_a_saved_equation_keeps_its_steps_only_at_its_own_interval(tmp_path):
    frames, path = stepped(euler, 2), tmp_path / "euler.json"
    found = explain(frames[:16], circle(0.08))
    assert "2 steps of Euler per frame" in str(found)
    found.equation.save(path)
    equation = FittedEquation.load(path)
    np.testing.assert_allclose(solve(equation, frames[0], 8).values, frames[1:9], atol=1e-6)
    finely = stepped(heun, 50, interval=0.05)
    np.testing.assert_allclose(
        solve(equation, frames[0], 8, circle(0.05)).values, finely[1:9], atol=1e-5
    )

    content = json.loads(path.read_text())
    content["equation"]["stepping"]["method"] = "leapfrog"
    path.write_text(json.dumps(content))
    with pytest.raises(PdecastError, match="leapfrog"):
        FittedEquation.load(path)


@pytest.mark.parametrize("name", METHODS)
def test_each_method_converges_at_its_order(name):
    """On u' = (i − 1) u + cos t − u², or on its linear part where only that has the order."""
    method, rate = METHODS[name], np.array([[[1j - 1]]])
    rest = 0 if name == "Crank-Nicolson" else 1

    def end(steps):
        step, u = method.integrator(rate, 1 / steps), np.ones((1, 1, 1), complex)
        for index in range(steps):
            u = step(u, lambda u, t: rest * (np.cos(t) - u**2), index / steps)
        return u.item()

    order = np.log2(abs(end(128) - end(64)) / abs(end(256) - end(128)))
    assert order == pytest.approx(method.order, abs=0.15)


@pytest.mark.parametrize("before", [False, True])
def test_a_solver_that_dealiases_is_followed(before):
    inside, start = K <= 21, np.tanh(5 * np.sin(X) + 2 * np.cos(2 * X))

    def rate(modes):
        cut = reaction(inside * modes) if before else inside * reaction(modes)
        return -0.004 * K**2 * modes + cut

    modes = [(1 if before else inside) * fft.rfft(0.5 * start)]
    while len(modes) < 48 * 40:
        modes.append(modes[-1] + 0.002 * rate(modes[-1] + 0.001 * rate(modes[-1])))
    frames = fft.irfft(modes[::40])[:, None]
    assert explain(frames[:16], circle(0.08)).equation.discretisation.band.before == before
    assert worst_error(frames, circle(0.08)) < 1e-5


def by_midpoints(rate, start, step, steps):
    modes = [fft.rfft(start)]
    while len(modes) < 48 * steps:
        modes.append(modes[-1] + step * rate(modes[-1] + step / 2 * rate(modes[-1])))
    return fft.irfft(modes[::steps])


def test_so_is_one_that_keeps_a_reactions_linear_part_out_of_the_cut():
    def rate(modes):
        return (2 - 0.004 * K**2) * modes - 2 * fft.rfft(fft.irfft((K < 16) * modes) ** 3)

    frames = by_midpoints(rate, 0.3 * START[None], 0.002, 20)
    found = explain(frames[:16], circle(0.04))
    assert found.equation.discretisation.band.spares_linear
    assert found.equations["u"] == pytest.approx(ALLEN_CAHN | {"u_xx": 0.004}, rel=1e-3)


def test_a_cut_is_found_where_no_equation_without_it_comes_close():
    def rate(modes):
        u, v = fft.irfft((K < 16) * modes)
        reactions = fft.rfft([0.04 * (1 - u) - u * v**2, u * v**2 - 0.1 * v])
        return reactions - [[1.2e-4], [6e-5]] * K**2 * modes

    blobs = np.exp(-4 * (X - [[3.0], [3.3]]) ** 2)
    frames = by_midpoints(rate, [1 - blobs[0], blobs[1]], 0.25, 40)
    grid = replace(circle(10), fields=("u", "v"))
    assert explain(frames[:16], grid).equations["v"] == pytest.approx(
        {"v": -0.1, "v_xx": 6e-5, "u*v^2": 1}, rel=1e-2
    )


def test_a_cut_is_found_beneath_the_error_of_coarse_steps():
    def rate(modes):
        return -0.035 * K**2 * modes - 0.5j * K * fft.rfft(fft.irfft((K <= 20) * modes) ** 2)

    frames = by_midpoints(rate, 0.15 * START[None], 0.05, 1)
    equation = explain(frames[:16], circle(0.05)).equation
    assert equation.stepping.method == "midpoint"
    np.testing.assert_array_equal(equation.discretisation.band.weights(X.shape), K <= 20)


@pytest.mark.parametrize("radians", [3, 6])
@pytest.mark.parametrize(
    ("symbol", "terms"),
    [(-1j * K - 0.002 * K**2, {"u_x": -1, "u_xx": 0.002}), (0.1j * K**3, {"u_xxx": -0.1})],
    ids=["advection", "dispersion"],
)
def test_modes_may_turn_by_several_radians(symbol, terms, radians):
    interval = radians / abs(symbol[3].imag)
    found = explain(linear(symbol, interval)[:16], circle(interval))
    assert found.equations["u"] == pytest.approx(terms, rel=1e-5)


def test_so_may_those_of_a_wave_with_a_hidden_velocity():
    frames = fft.irfft(fft.rfft(START) * np.cos(np.hypot(K, 1) * 1.3 * FRAMES))[:, None]
    found = explain(frames[:16], circle(1.3))
    assert found.time_order == 2
    assert found.equations["u"] == pytest.approx({"u": -1, "u_xx": 1}, rel=1e-5)
