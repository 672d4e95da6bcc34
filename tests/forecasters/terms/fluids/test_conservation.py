import tracemalloc
from dataclasses import replace

import gases
import numpy as np
import pytest
from flows import stored
from gases import by_rusanov, centres, channel, tube
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.development import outflow
from pdecast.experiments.equations.fluids import traffic_jam
from pdecast.forecasters.auto import Auto
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.fluids.conservation.fit import (
    fit_bores,
    fit_gas,
    fit_generic_law,
    fit_hidden_momentum,
)
from pdecast.forecasters.terms.fluids.conservation.previews import is_large
from pdecast.forecasters.terms.fluids.tracking import Tracked
from pdecast.forecasters.terms.library.user import UserTerms
from pdecast.forecasters.terms.model import DEFAULT_LIBRARY, Terms
from pdecast.scores import nrmse

X = centres(800)


def forecast(frames, grid, steps=32):
    return Terms().forecast(frames[None, :16], steps, grid).values[0]


def worst_error(frames, grid):
    return nrmse(forecast(frames, grid)[None], frames[None, 16:]).max()


@pytest.mark.parametrize(
    ("boundary", "names"),
    [
        ("periodic", "E rho m"),
        ("periodic", "rho u T"),
        ("periodic", "rho m E p u"),
        ("wall", "rho m E"),
        ("open", "p u rho"),
    ],
)
def test_forecasts_a_gas_with_shocks_however_it_is_stored(boundary, names):
    assert worst_error(*stored(tube(boundary), names)) < 0.015


def test_prints_the_euler_fluxes():
    frames, grid = stored(tube(), "rho m E")
    assert explain(frames[:16], grid).equations == {
        "rho": pytest.approx({"m_x": -1}),
        "m": pytest.approx({"E_x": -0.4, "(m^2/rho)_x": -0.8}, rel=2e-3),
        "E": pytest.approx({"(m^3/rho^2)_x": 0.2, "(m*E/rho)_x": -1.4}, rel=2e-3),
    }


def test_finds_the_energy_of_a_gas_in_primitive_variables():
    frames, grid = stored(tube(gamma=5 / 3), "rho u p")
    *_, (name, terms) = explain(frames[:16], grid).equations.items()
    assert name.startswith("(p + 0.333")
    assert terms["(u*p)_x"] == pytest.approx(-5 / 3, rel=2e-3)


def test_totals_are_kept_and_a_near_vacuum_stays_positive():
    def flux(q, _):
        p = 0.4 * (q[2] - q[1] ** 2 / q[0] / 2)
        return q * q[1] / q[0] + np.stack([0 * p, p, p * q[1] / q[0]])

    u = 2.5 * np.tanh(20 * np.sin(2 * np.pi * X))
    start = {"rho": 1 + 0 * u, "m": u, "E": 1 + u**2 / 2}
    frames, grid = by_rusanov(flux, start, speed=4.5, interval=0.002, factor=4)
    rho, m, energy = (values := forecast(frames, grid)).swapaxes(0, 1)
    assert 0 < rho.min() < 0.05
    assert (energy - m**2 / rho / 2).min() > 0
    np.testing.assert_allclose(values.mean(axis=-1), frames[16:].mean(axis=-1), atol=1e-12)
    assert nrmse(values[None], frames[None, 16:]).max() < 0.05


@settings(max_examples=3)
@given(st.permutations(range(3)), st.integers(-20, 9), st.integers(-9, 12))
def test_names_order_and_units_do_not_matter(order, mass, length):
    frames, grid = stored(tube(), "rho m E")
    sizes = 10.0 ** (mass + length * np.arange(3))[:, None]
    axis = replace(grid.axes[0], points=grid.axes[0].points * 10.0**length)
    values = forecast(
        (sizes * frames)[:, order], replace(grid, axes=(axis,), fields=("a", "b", "c")), 4
    )
    np.testing.assert_allclose(
        values[:, np.argsort(order)] / sizes, forecast(frames, grid, 4), atol=1e-4
    )


def test_a_polytropic_gas_in_a_plane():
    def flux(q, axis):
        return (
            q * q[1 + axis] / q[0] + 0.8 * q[0] ** 1.4 * (np.arange(3) == 1 + axis)[:, None, None]
        )

    x, y = np.meshgrid(centres(64), centres(64), indexing="ij")
    start = {
        "r": 1 + 0.8 * (np.hypot(x - 0.4, y - 0.5) < 0.2),
        "a": 0.2 * np.sin(2 * np.pi * y),
        "b": 0 * x,
    }
    frames, grid = by_rusanov(flux, start, speed=1.8, interval=0.012, factor=2)
    result = Auto().forecast(frames[None, :16], 32, grid)
    assert result.method == ["terms"]
    assert nrmse(result.values, frames[None, 16:]).max() < 0.1
    np.testing.assert_allclose(result.values[0].mean((2, 3)), frames[16:].mean((2, 3)), atol=1e-7)


def test_a_gas_is_found_though_sound_crosses_its_short_waves_between_frames():
    frames, grid = gases.ringing()
    *_, energy = explain(frames[:16], grid).equations.values()
    assert energy["(u*p)_x"] == pytest.approx(-5 / 3, rel=5e-3)
    assert nrmse(forecast(frames, grid, 4)[None], frames[None, 16:20]).max() < 0.02


def large(frames, grid):
    axis = replace(grid.axes[0], points=grid.axes[0].spacing * np.arange(frames.shape[-1]))
    contest = Terms().contest(frames, replace(grid, axes=(axis,)))
    assert is_large(contest.frames)
    return contest.frames, contest.toolkit


@pytest.mark.parametrize("kind", ["small features", "large features"])
def test_a_gas_shows_in_a_small_view_of_large_frames(kind):
    frames, grid = stored(tube(), "rho m E")
    if kind == "small features":
        frames = np.tile(frames[:16], 45)
    else:
        frames = frames[:16].repeat(45, axis=-1)
        grid = replace(grid, axes=(replace(grid.axes[0], points=centres(9000)),))
    assert fit_gas(*large(frames, grid)).unexplained < 0.5


@pytest.mark.parametrize(
    ("fit", "fields"), [(fit_gas, 3), (fit_generic_law, 3), (fit_hidden_momentum, 1)]
)
def test_large_frames_that_follow_no_law_are_given_up_in_little_memory(fit, fields):
    frames = np.random.default_rng(0).uniform(1, 2, (16, fields, 2**16))
    grid = stored(tube(), "rho m E")[1]
    data, toolkit = large(frames, replace(grid, fields=grid.fields[:fields]))
    tracemalloc.start()
    found, peak = fit(data, toolkit), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found is None
    assert peak < 15e6


def test_finer_cells_are_used_for_rough_frames_of_a_finer_solution():
    frames, grid = gases.quadrants()
    fit = Terms().contest(frames[:16], grid).fluid
    usual = Tracked(replace(fit.equation, refinement=0, sharpness=1.0, chaotic=False), fit.data)
    ours, theirs = (
        nrmse(fit.data.physical(np.stack(each.roll_out(4)))[None], frames[None, 16:]).mean()
        for each in (fit, usual)
    )
    assert 1.1 * ours < theirs
    totals = fit.data.physical(np.stack(fit.roll_out(4))).mean((2, 3))
    np.testing.assert_allclose(totals, frames[16:].mean((2, 3)), atol=1e-6)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_noise_is_noticed_but_eddies_within_cells_do_not_pass_for_it(noise):
    frames, grid = gases.quadrants()
    data = Terms().contest(with_noise(frames[None], noise)[0, :16], grid).fluid.data
    found = data.noise * data.scale / frames[:16].std((0, 2, 3))
    assert noise <= found.min() <= found.max() < 3 * noise + 1e-4


def test_a_dam_breaks_onto_a_dry_bed_and_is_one_riemann_problem():
    frames, grid = gases.onto_a_dry_bed()
    found, values = explain(frames[:16], grid), forecast(frames, grid)
    assert found.equations["m"] == pytest.approx({"(h^2)_x": -0.5, "(m^2/h)_x": -1}, rel=0.01)
    assert "one Riemann problem" in str(found)
    assert found.verdict == "approximate"
    assert values[:, 0].min() == 0
    assert nrmse(values[None], frames[None, 16:]).max() < 0.005


def test_several_jumps_are_no_riemann_problem():
    frames, grid = stored(tube("open"), "rho m E")
    assert not explain(frames[:16], grid).one_riemann_problem


@pytest.mark.parametrize(
    ("flow", "names", "offsets"),
    [(tube, "rho u p", [0, 0, 0.6]), (tube, "rho u T", [0, 0, 0.003]), (channel, "h u", [1.1, 0])],
    ids=["gauge pressure", "temperature above a level", "height of the surface"],
)
def test_a_field_may_be_stored_from_another_zero(flow, names, offsets):
    frames, grid = stored(flow(), names)
    offsets = np.array(offsets)[:, None]
    values = forecast(frames - offsets, grid) + offsets
    assert nrmse(values[None], frames[None, 16:]).max() < 0.015


def test_a_plane_wave_on_a_grid_of_two_axes():
    frames, grid = stored(tube(), "rho u p")
    wide = np.concatenate([frames, 0 * frames[:, :1]], axis=1)[:, :, None].repeat(4, axis=2)
    axes = (replace(grid.axes[0], name="y", points=centres(4)), *grid.axes)
    values = forecast(wide, replace(grid, axes=axes, fields=(*grid.fields, "v")), 4)
    np.testing.assert_allclose(values[:, :3, 2], forecast(frames, grid, 4), atol=1e-6)


def test_an_end_that_fluid_crosses_is_no_wall_though_no_wave_has_reached_it():
    def flux(q, axis):
        return q * q[1 + axis] / q[0] + q[0] ** 2 / 2 * (np.arange(3) == 1 + axis)[:, None, None]

    # A hump that is even about y = 0 meets its own image there, as at a wall.
    x, y = np.meshgrid(centres(64), centres(64), indexing="ij")
    h = 1 + 0.3 * np.exp(-((x - 0.45) ** 2 + np.minimum(y, 1 - y) ** 2) / 0.004)
    frames, grid = by_rusanov(flux, {"h": h, "a": 0.4 * h, "b": 0 * h}, 1.6, 0.005, factor=1)
    axes = tuple(
        replace(a, points=a.points[:n], boundary="wall")
        for a, n in zip(grid.axes, (64, 32), strict=True)
    )
    walls = explain(frames[:16, ..., :32], replace(grid, axes=axes)).equation.walls
    assert (1, 0) in walls
    assert not {(0, 0), (0, 1)}.intersection(walls)


def test_a_stored_bed_pushes_shallow_water():
    frames, grid = gases.over_a_bed()
    expected = {"h*b_x": -1, "(h^2)_x": -0.5, "(m^2/h)_x": -1}
    assert explain(frames[:16], grid).equations["m"] == pytest.approx(expected, rel=0.01)
    assert worst_error(frames, grid) < 0.04


@pytest.mark.parametrize("flow", [{}, {"current": 1.0}, {"boundary": "open"}])
def test_the_momentum_of_shallow_water_is_found_from_its_depth(flow):
    frames, grid = stored(channel(**flow), "h")
    assert explain(frames[:16], grid).equations["mx"]["(h^2)_x"] == pytest.approx(
        -9.81 / 2, rel=1e-3
    )
    assert worst_error(frames, grid) < 1e-3


@pytest.mark.parametrize("linear", [False, True])
def test_a_depth_with_bores_needs_no_contest_unless_its_waves_are_linear(linear):
    def flux(q, axis):
        push = (np.arange(3) == 1 + axis)[:, None, None]
        if linear:
            return np.stack([q[1 + axis], 0 * q[0], 0 * q[0]]) + q[0] * push
        return q * q[1 + axis] / q[0] + q[0] ** 2 / 2 * push

    x, y = np.meshgrid(centres(64), centres(64), indexing="ij")
    h = 1.0 + (np.hypot(x - 0.5, y - 0.5) < 0.15)
    frames, grid = by_rusanov(flux, {"h": h, "a": 0 * h, "b": 0 * h}, 1.8, 0.012, factor=2)
    contest = Terms().contest(frames[:16, :1], replace(grid, fields=("h",)))
    assert contest.frames.roughness[0] > 0.2
    assert (fit_bores(contest.frames, contest.toolkit) is None) == linear


def test_a_field_that_is_merely_carried_has_no_momentum():
    reference = outflow()
    assert explain(reference.frames[:16], reference.grid).equations.keys() == {"u"}


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_pulse_that_keeps_its_shape_is_no_gas(noise):
    pulse = np.exp(-((centres(128) - 0.3 - 0.01 * np.arange(16)[:, None]) ** 2) / 0.003)
    frames, grid = stored(({"eta": pulse, "u": pulse}, 0.01, [centres(128)]), "eta u")
    assert not Terms().forecast(with_noise(frames[None], noise), 1, grid).is_fluid[0]


def test_a_smooth_wave_that_breaks_becomes_a_shock_of_the_right_speed():
    frames, grid = gases.breaking_wave()
    values = forecast(frames, grid)
    assert np.abs(values - frames[16:])[:2].max() < 1e-3
    assert frames.min() - 1e-2 < values.min() < values.max() < frames.max() + 1e-2
    assert np.median(np.abs(values - frames[16:])[-1]) < 1e-4
    assert abs(np.diff(values[-1, 0]).argmin() - np.diff(frames[-1, 0]).argmin()) <= 1


def test_a_law_takes_over_from_a_front_that_fitted_damping_keeps_smooth():
    run = traffic_jam()
    values = forecast(run.frames, run.grid)
    assert nrmse(values[None], run.frames[None, 16:])[0, -1] < 1e-3


def test_a_flux_with_a_free_power():
    start = {"v": 1 + 0.3 * np.sin(2 * np.pi * X), "u": 0.3 * np.sin(4 * np.pi * X)}
    frames, grid = by_rusanov(lambda q, _: np.stack([-q[1], q[0] ** -1.4]), start, 2.2, 0.012, 4)
    ((term, coefficient),) = explain(frames[:16], grid).equations["u"].items()
    assert float(term.removeprefix("(v^(").removesuffix("))_x")) == pytest.approx(-1.4, abs=0.01)
    assert coefficient == pytest.approx(-1, rel=0.01)
    assert worst_error(frames, grid) < 0.015


def two_phases():
    start = {"s": 0.5 + 0.45 * np.sin(2 * np.pi * X)}
    return by_rusanov(lambda s, _: s**2 / (s**2 + (1 - s) ** 2 / 2), start, 2.1, 0.008, 4)


def test_buckley_leveretts_flux_is_found_with_no_hint():
    assert worst_error(*two_phases()) < 0.02


def test_a_flux_of_the_users_is_solved_across_shocks():
    frames, grid = two_phases()
    model = Terms(DEFAULT_LIBRARY + UserTerms("(s^2/(s^2 + 0.5*(1 - s)^2))_x", grid))
    (coefficient,) = explain(frames[:16], grid, model).equations["s"].values()
    assert coefficient == pytest.approx(-1, rel=0.01)
