"""The benchmark's simulations against exact solutions, and its judge of equations."""

import numpy as np
import pytest

from pdecast.experiments.calibration.laws import Law
from pdecast.experiments.calibration.simulations import Simulation
from pdecast.experiments.calibration.windows import Window, load, windows
from pdecast.forecasters.terms.explain import explain


def solved(law, start, dt, **more):
    u = Simulation(law, start, dt, **more).dataset(4)["u"]
    return u.values, u["time"].values[:, None], u["x"].values


@pytest.mark.parametrize("stored", ["left", "both", "centres"])
@pytest.mark.parametrize(("end", "echo"), [("fixed", -1), ("free", 1), ("open", 0)])
def test_a_pulse_meets_each_kind_of_end_as_d_alembert_says(stored, end, echo):
    u, t, x = solved(
        "u_tt = u_xx", "2*exp(-((x - 0.6)/0.08)^2); 0", 0.02,
        length=1, points=(64,), ends=(end,), stored=stored, origin=3, descending=True,
    )  # fmt: skip
    pulses = [(1, 3.6), (echo, 2.4), (echo, 4.4)]
    exact = sum(a * np.exp(-(((x - at + s) / 0.08) ** 2)) for a, at in pulses for s in (t, -t))
    np.testing.assert_allclose(u, exact, atol=1e-5)


@pytest.mark.parametrize(
    ("law", "speed", "shape"),
    [
        ("u_t = -3*(u^2)_x - u_xxx", 1, "0.5/cosh(0.5*(x - 25))^2"),
        ("u_t = -smoothed(u + 0.5*u^2)_x", 4 / 3, "1/cosh(0.25*(x - 25))^2"),
    ],
)
def test_solitary_waves_keep_their_shape(law, speed, shape):
    u, t, x = solved(law, shape, 0.1, length=60)
    exact = eval(shape.replace("^", "**"), {"cosh": np.cosh, "x": x - speed * t})
    np.testing.assert_allclose(u, exact, atol=1e-4)


@pytest.mark.parametrize(
    ("terms", "agrees"),
    [
        ({"u*u_x": -1.02, "u_xx": 0.1}, True),
        ({"(u^2)_x": -0.5, "u_xx": 0.1}, True),
        ({"u*u_x": -1, "u_xx": 0.12}, False),
        ({"u*u_x": -1}, False),
        ({"u*u_x": -1, "u_xx": 0.1, "1": 1e-4}, False),
        ({"u*u_x": -1, "coef*u_xx": 0.1}, False),
    ],
)
def test_an_equation_is_true_with_all_its_terms_and_no_others(terms, agrees):
    law = Law("u_t = -u*u_x + 0.1*u_xx")
    assert law.agrees_with({"u": terms}, 1) == agrees
    assert not law.agrees_with({"u": terms}, 2)
    assert not law.agrees_with({}, 1)


def test_a_law_may_be_found_for_a_product_of_the_fields():
    found = {"h": {"(h*u)_x": -1}, "(h*u)": {"(h*u^2)_x": -1, "(h^2)_x": -1}}
    assert Law("h_t = -(h*u)_x; u_t = -u*u_x - 2*h_x").agrees_with(found, 1)
    found = {"a": {"a_x": 1}, "(b + 0.5 a^2)": {"a*a_x": 1, "b": -1}}
    assert Law("a_t = a_x; b_t = -b").agrees_with(found, 1)


def test_what_explain_finds_is_judged_in_its_own_notation():
    context, _, grid = load("sine_gordon")
    found = explain(context, grid)
    assert Law("u_tt = u_xx - sin(u)").agrees_with(found.equations, found.time_order)
    assert not Law("u_tt = u_xx - u").agrees_with(found.equations, found.time_order)


def test_noise_is_in_the_truth_too_and_is_the_same_each_time():
    source = Simulation("u_t = -u_x", "3*sin(x)", 0.1, substeps=1)
    clean, noisy, again = (Window("a", "noisy", source, 20, n).load() for n in (0, 0.01, 0.01))
    assert [len(each) for each in noisy[:2]] == [20, 32]
    assert np.std(noisy[1] - clean[1]) == pytest.approx(0.01 * 3 / 2**0.5, rel=0.05)
    np.testing.assert_array_equal(noisy[1], again[1])


def test_the_held_out_windows_are_many_and_apart():
    held_out, development = windows("held-out").values(), windows("development").values()
    assert len(held_out) >= 60
    assert {each.kind for each in held_out} == {each.kind for each in development}
    assert not any(ours.source == theirs.source for ours in held_out for theirs in development)
    assert not {each.name for each in held_out} & {each.name for each in development}


def test_a_real_record_keeps_its_land():
    pytest.importorskip("iris_sample_data")
    context, truth, grid = load("atlantic")
    assert 0.1 < grid.mask.mean() < 0.5
    assert (np.isnan(truth) == grid.mask).all()
    assert 290 < np.nanmean(context) < 305
