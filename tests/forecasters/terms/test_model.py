import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.errors import PdecastError
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.solvers import Box, by_lines, five_point
from pdecast.forecasters.terms.discretisation.schemes import Mirrored, SecondOrder, Spectral
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.model import Terms
from pdecast.forecasters.terms.settings import TermsSettings
from pdecast.scores import nrmse
from pdecast.trajectories.grid import Axis, Grid

PERIODIC = ["burgers", "solitons", "breather", "fourth order", "plate"]
BOUNDED = ["cold ends", "cold faces", "closed faces", "chebyshev", "long wall", "heated end"]


def last_error(frames, grid):
    forecast = Terms().forecast(frames[None, :16], 32, grid)
    return nrmse(forecast.values, frames[None, 16:])[0, -1]


@pytest.mark.parametrize("exact", [*PERIODIC, *BOUNDED, "string"], indirect=True)
def test_continues_an_exact_solution(exact):
    assert last_error(exact.frames, exact.grid) < 1e-4


@pytest.mark.parametrize("exact", ["burgers", "plate", "closed faces", "string"], indirect=True)
def test_forecast_from_noisy_frames_is_cleaner_than_they_are(exact):
    context = with_noise(exact.frames[None], 0.01)[:, :16]
    assert exact.errors(Terms().forecast(context, 4, exact.grid)).max() < 0.01


@settings(max_examples=8)
@given(*[st.integers(-9, 9).map(lambda power: 10.0**power)] * 3)
def test_units_do_not_matter(size, length, duration):
    x, t = np.linspace(0, 2 * np.pi, 64, endpoint=False), 0.1 * np.arange(48)[:, None, None]
    frames = size * sum(np.exp(-0.1 * k**2 * t) * np.sin(k * (x - t)) for k in (1, 2, 4))
    assert last_error(frames, Grid((Axis("x", length * x, "periodic"),), duration, ("u",))) < 1e-6


def test_stiff_start_from_white_noise():
    x = (np.arange(24) + 0.5) / 24
    start = {"u": np.random.default_rng(0).standard_normal((24, 24))}
    solution = by_lines(
        start, lambda t, u: [0.02 * five_point(u, 1 / 24) + u - u**3], [x, x], interval=0.05
    )
    assert last_error(solution.frames, solution.grid) < 1e-5


def test_shocks_thinner_than_a_cell_keep_their_speed():
    box = Box(2 * np.pi, 128, finer=8)
    start, linear = {"u": 0.5 + np.sin(box.x[0])}, [-0.01 * box.k2]
    solution = box.solve(
        start, linear, lambda u: [-u * box.d(u)], interval=0.06, substeps=30, skip=15
    )
    persistence = nrmse(solution.frames[None, 15:16], solution.frames[None, -1:])[0, 0]
    values = Terms().forecast(solution.frames[None, :16], 32, solution.grid).values
    assert nrmse(values, solution.frames[None, 16:])[0, -1] < persistence / 3

    # By Rankine-Hugoniot it moves at the mean of its two sides.
    x = solution.grid.axes[0].points
    assert shock_speed(solution.frames[16:, 0], x) == pytest.approx(0.5, rel=1e-3)
    assert shock_speed(values[0, :, 0], x) == pytest.approx(0.5, rel=0.01)


def shock_speed(frames, x):
    """From where u falls through 0.5, in frames 0.06 apart."""
    places = []
    for u in frames - 0.5:
        after = np.roll(u, -1)
        cell = np.argmax(np.where((u > 0) & (after <= 0), u - after, 0))
        places.append(x[cell] + (x[1] - x[0]) * u[cell] / (u[cell] - after[cell]))
    return np.polyfit(0.06 * np.arange(len(places)), np.unwrap(places), 1)[0]


def test_nothing_diffuses_into_a_mask():
    x = np.arange(24.0)
    sea = np.hypot(x[:, None] - 9.5, x - 12.5) > 4

    def rates(t, u):
        return [
            sea * sum((np.roll(u, s, a) - u) * np.roll(sea, s, a) for s in (1, -1) for a in (0, 1))
        ]

    start = {"u": Box(24, 24, 24).random(0)}
    solution = by_lines(start, rates, [x, x], interval=0.2, boundary="periodic")
    frames, grid = np.where(sea, solution.frames, np.nan), replace(solution.grid, mask=~sea[None])
    values = Terms().forecast(frames[None, :16], 32, grid).values
    np.testing.assert_allclose(values[0], frames[16:], atol=1e-6)


def test_large_mean_in_single_precision_beside_constant_fields(exact):
    u = exact.frames
    frames = np.concatenate([0 * u, 300 + u, 0 * u + 7], axis=1).astype(np.float32)
    grid = replace(exact.grid, fields=("zero", "u", "seven"))
    values = Terms().forecast(frames[None, :16], 32, grid).values
    assert values.dtype == np.float32
    np.testing.assert_allclose(values[0], frames[16:], atol=2e-4, rtol=0)


def test_an_equation_that_blows_up_is_held_before_it_does():
    x, t = np.linspace(0, 2 * np.pi, 32, endpoint=False), 0.04 * np.arange(16)[:, None, None]
    frames = 1 / (1.5 + 0.5 * np.sin(x) - t)  # u_t = u², infinite ten frames later.
    grid = Grid((Axis("x", x, "periodic"),), 0.04, ("u",))
    forecast = Terms().forecast(frames[None], 32, grid)
    assert forecast.diagnostics["held"][0] >= 22
    assert np.isfinite(forecast.values).all()


def test_two_frames_are_enough_and_one_is_not(exact):
    assert exact.errors(Terms().forecast(exact.context[:, -2:], 8, exact.grid)).max() < 1e-4
    with pytest.raises(PdecastError, match="at least 2 frames"):
        Terms().forecast(exact.context[:, -1:], 8, exact.grid)


def test_frames_that_never_change_are_held(exact):
    for frames in (np.ones((4, 1, 128)), np.repeat(exact.frames[:1], 4, axis=0)):
        assert (Terms().forecast(frames[None], 2, exact.grid).values == frames[:2]).all()


@pytest.mark.parametrize("scheme", [Spectral, Mirrored, SecondOrder])
def test_only_the_given_discretisation_is_used(exact, scheme):
    explanation = explain(exact.context[0], exact.grid, Terms(discretisations=[scheme]))
    assert type(explanation.equation.discretisation) is scheme
    assert explanation.equations["u"]["u*u_x"] == pytest.approx(-1, rel=0.05)


def test_the_given_optimizer_chooses_the_terms(exact):
    def none(columns, target, penalties):
        return np.zeros(len(penalties))

    assert explain(exact.context[0], exact.grid, Terms(optimizer=none)).equations == {}


def test_frames_before_most_frames_are_ignored(exact):
    spoilt = np.concatenate([-exact.context[:, :8], exact.context[:, 8:]], axis=1)
    model = Terms(settings=TermsSettings(most_frames=8))
    assert exact.errors(model.forecast(spoilt, 8, exact.grid)).max() < 1e-4


def test_a_high_penalty_leaves_no_terms(exact):
    model = Terms(settings=TermsSettings(penalty=100))
    assert explain(exact.context[0], exact.grid, model).equations == {}


@pytest.mark.parametrize(
    ("code", "slow"),
    [
        ("import pdecast.forecasters.terms.settings", {"sympy", "scipy", "torch"}),
        (
            "import numpy as np\n"
            "from pdecast.forecasters.terms.model import Grid, Terms\n"
            "from pdecast.trajectories.grid import Axis\n"
            "x = np.arange(16) * np.pi / 8\n"
            "frames = 2 * np.sin(x - 0.1 * np.arange(8)[:, None, None])\n"
            "Terms().forecast(frames[None], 2, Grid((Axis('x', x, 'periodic'),), 0.1, ('u',)))",
            {"torch"},
        ),
    ],
    ids=["settings", "forecast"],
)
def test_slow_imports_are_avoided(code, slow):
    command = [sys.executable, "-c", f"{code}\nimport sys\nprint(*sys.modules)"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not slow.intersection(modules)
