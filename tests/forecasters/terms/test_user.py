"""Terms that users write as text."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import j0, jn_zeros

import pdecast
from pdecast import PdecastError
from pdecast.experiments.equations.solvers import Box
from pdecast.forecasters.terms.expression import Field
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.library.user import UserTerms, parse
from pdecast.forecasters.terms.notation import Symbolic
from pdecast.trajectories.grid import Axis, Grid

AXES = tuple(Axis(name, np.arange(8.0), "periodic") for name in ("x", "lat"))
NAMES = ("u", "v", "flow_x", "sea-ice", "lambda")
GRID = Grid(AXES, 0.1, NAMES, static={"H": np.ones((8, 8))}, given={"f": np.ones((2, 8, 8))})


def printed(text):
    every = np.arange(len(NAMES))
    values = Symbolic(Units(GRID, every, 0.0 * every, np.ones(len(NAMES)), every))
    term = parse(text, GRID, {name: Field(index) for index, name in enumerate(NAMES)})
    return values.named([(1.0, values(term))])


@pytest.mark.parametrize(
    "text",
    [
        *("1", "u^2*u_xx", "u_x/x", "sin(2*x)*u", "exp(-u)", "u*exp(-v)/H", "u/(u + 1)", "sqrt(u)"),
        *("invlap(v)_x*u_lat", "u_xlatlat", "flow_x*flow_x_x", "sea-ice*lambda_x", "f*H_x"),
        *("mean(u^2)*u", "u^(1.5)", "log(u)"),
    ],
)
def test_what_explain_prints_reads_back_as_itself(text):
    assert printed(text) == {text: 1}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("(u*v)_x", {"u*v_x": 1, "v*u_x": 1}),
        ("-u**2 / 4", {"u^2": -0.25}),
        ("2^3*u^-1 - v^2", {"1/u": 8, "v^2": -1}),
        ("(3 + .5e1*u)_x_x", {"u_xx": 5}),
        ("pi * (x*u_x)_x", {"u_x": np.pi, "x*u_xx": np.pi}),
    ],
)
def test_other_ways_to_write_a_term(text, meaning):
    assert printed(text) == meaning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("w*u", "w is not one of pi, x, lat, u, v, flow_x, sea-ice, lambda, H, f$"),
        ("u_y", "_y is no derivative along x or lat"),
        ("max(u, v)", "max is not one of the functions sin, "),
        ("sin(u, v)", "sin takes one argument"),
        ("2 u", "write products with"),
        ("(u*v", "check its brackets"),
        ("u.v", "no formula"),
        ("u // v", "no formula"),
        ("u[0]", r"'\[' has no place"),
        ("__import__('os')", "has no place"),
        ("u^v", "exponent must be a number"),
        ("u^1e9", "exponent must lie between"),
        ("9^9^9^9", "not finite"),
        ("1e300*1e300*u", "not finite"),
        ("u/(1-1)", "divides by zero"),
        ("(-1)^0.5", "root of a negative"),
        ("((sin(1)^9)^9)^9", "more than 10 factors"),
        ("(u*u_xxxx)_xxx", "order above 6"),
        ("-" * 30 + "u", "nests more than"),
        ("u+" * 100 + "u", "over 200 characters"),
        ("u," * 51, "up to 50 terms"),
    ],
)
def test_refusals_name_their_cause(text, cause):
    with pytest.raises(PdecastError, match=cause):
        UserTerms(text, GRID)


def test_the_grid_must_allow_the_operator():
    strip = replace(GRID, axes=(AXES[0], Axis("lat", np.arange(3.0), "wall")))
    for text, cause in {"invlap(u)": "needs a periodic grid", "u_lat": "too short"}.items():
        with pytest.raises(PdecastError, match=cause):
            UserTerms(text, strip)


@given(st.lists(st.sampled_from([*"ux_()^*/-+.,0 2e\\\0é²", "sin(", "u_t", "1e308"]), max_size=12))
def test_any_text_is_read_or_refused_in_one_line(pieces):
    try:
        UserTerms("".join(pieces), GRID)
    except PdecastError as error:
        assert str(error).isprintable()  # noqa: PT017


def solved(start, rates):
    box = Box(2 * np.pi, 96)
    fields = start(box.waves(1, 3))
    linear = [-0.05 * box.k2] if len(fields) == 1 else [0, 0]
    run = box.solve(fields, linear, lambda *u: rates(box, *u), interval=0.04, substeps=20)
    coords = {"time": 0.04 * np.arange(48), "x": box.x[0]}
    return xr.Dataset({"u": (list(coords), run.frames[:, 0])}, coords)


def disc(r):
    t, r = xr.DataArray(0.02 * np.arange(48), dims="time"), xr.DataArray(r, dims="x")
    modes = (j0(k * r) * np.exp(-0.05 * k**2 * t) for k in jn_zeros(1, 4))
    return xr.Dataset({"u": sum(modes).T}, {"time": t, "x": r})


PROBLEMS = {
    "u_x/x": (lambda: disc((np.arange(128) + 0.5) / 128), {"u_xx": 0.05, "u_x/x": 0.05}),
    "exp(-u), sin(x)*u": (
        lambda: solved(lambda w: {"u": w}, lambda box, u: [0.7 * np.exp(-u)]),
        {"u_xx": 0.05, "exp(-u)": 0.7},
    ),
    "u/(1000+u)": (
        lambda: 1e3 * solved(lambda w: {"u": 1.5 + 0.6 * w}, lambda box, u: [-2 * u / (1 + u)]),
        {"u_xx": 0.05, "u/(u + 1000)": -2000},
    ),
    "u_t^3": (
        lambda: solved(
            lambda w: {"u": w, "_v": 0 * w}, lambda box, u, v: [v, box.d(u, 0, 2) - 0.3 * v**3]
        ),
        {"u_xx": 1, "u_t^3": -0.3},
    ),
}


@pytest.mark.parametrize("terms", PROBLEMS)
def test_a_term_outside_the_library_is_found_and_auto_forecasts_with_it(terms):
    problem, equation = PROBLEMS[terms]
    data = problem()
    found = pdecast.explain(data, frames=slice(16), terms=terms.split(","))
    assert found.equations == {"u": pytest.approx(equation, rel=1e-3)}
    forecast = pdecast.forecast(data, 32, frames=slice(16), terms=terms)
    assert abs(forecast["u"].values - data["u"].values[16:]).max() < 1e-4 * data["u"].std()


@pytest.mark.parametrize(
    ("method", "cause"),
    [("terms", "'u_x/x' is not finite at x = 0"), ("linear", "goes with --method terms or auto")],
)
def test_terms_that_cannot_be_used_are_refused(method, cause):
    with pytest.raises(PdecastError, match=cause):
        pdecast.forecast(disc(np.linspace(0, 1, 32)), method=method, terms="u_x/x")
