from dataclasses import replace
from itertools import islice

import flows
import numpy as np
import pytest
from flows import Torus, in_a_plane, packed, stored
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.experiments.equations.benchmark import with_noise
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.library.user import UserTerms
from pdecast.forecasters.terms.model import DEFAULT_LIBRARY, Terms
from pdecast.scores import nrmse
from pdecast.sources.simulate.incompressible_ns import IncompressibleNS


def forecast(frames, grid, steps=32, model=None):
    return (model or Terms()).forecast(frames[None, :16], steps, grid).values[0]


def worst_error(frames, grid):
    return nrmse(forecast(frames, grid)[None], frames[None, 16:]).max()


@pytest.mark.parametrize(
    ("physics", "names"),
    [
        ({}, "u v"),
        ({}, "s psi v p w u"),
        ({}, "psi"),
        ({"buoyancy": 1.0}, "u v s p"),
        ({"buoyancy": 1.0}, "w s"),
        ({"tension": 1.0}, "By u Bx v"),
        ({"tension": 1.0}, "w s"),
        ({"forcing": 0.3}, "u v s"),
    ],
)
def test_forecasts_a_flow_however_it_is_stored(physics, names):
    assert worst_error(*stored(in_a_plane(**physics), names)) < 1e-4


def test_frames_may_be_an_eddys_turn_apart():
    assert worst_error(*stored(in_a_plane(interval=0.8), "u v s")) < 1e-3


@pytest.mark.parametrize("names", ["w u v", "a b c", "a b c u v w"])
def test_forecasts_a_rotating_flow_in_three_dimensions(names):
    assert worst_error(*stored(flows.in_space(), names)) < 1e-4


@pytest.mark.parametrize(("names", "bound"), [("u v", 1e-4), ("w", 2e-3), ("u v psi w", 1e-3)])
def test_forecasts_a_flow_between_slippery_walls(names, bound):
    assert worst_error(*stored(flows.between_slippery_walls(), names)) < bound


def test_forecasts_a_cavity_under_a_moving_lid():
    assert worst_error(*stored(flows.in_a_cavity(), "u v")) < 3e-3


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dedalus")
@pytest.mark.parametrize(("noise", "bound"), [(0, 3e-3), (0.01, 0.05)])
def test_finds_boussinesqs_equations_in_dedalus_frames(noise, bound):
    frames, grid = flows.in_a_heated_layer()
    context = with_noise(frames[None], noise)[0, :16]
    found = explain(context, grid).equations
    assert found.keys() == {"u", "w", "b"}
    assert [found["w"][term] for term in ("b", "w_zz", "p_z")] == pytest.approx(
        [1, 0.01, -1], rel=bound
    )
    assert nrmse(forecast(context, grid)[None], frames[None, 16:]).max() < bound


def test_a_field_with_no_equation_leaves_the_others_theirs():
    fields, *rest = in_a_plane()
    frames, grid = stored(
        (fields | {"speed": np.hypot(fields["u"], fields["v"])}, *rest), "u v speed"
    )
    found = explain(frames[:16], grid)
    assert (set(found.equations), found.without_equation) == ({"u", "v"}, ("speed",))
    np.testing.assert_allclose(forecast(frames, grid, 4)[:, :2], frames[16:20, :2], atol=1e-5)


def test_prints_the_momentum_equation_with_its_pressure_and_constraints():
    frames, grid = stored(in_a_plane(buoyancy=1.0), "u v s p w")
    found = explain(frames[:16], grid)
    viscous = {"v_xx": 0.02, "v_yy": 0.02}
    assert found.equations.keys() == {"u", "v", "s"}
    assert found.equations["v"] == pytest.approx(
        {"u*v_x": -1, "v*v_y": -1, **viscous, "s": 1, "p_y": -1}, rel=1e-4
    )
    assert found.constraints == ("u_x + v_y = 0", "w = 1 v_x - 1 u_y")
    assert "\nu_x + v_y = 0\n" in str(found)
    assert found.verdict == "identified"
    assert abs(found.equations["v"]["v_xx"] - 0.02) < 3 * found.uncertainty["v"]["v_xx"] < 1e-5


def test_eddies_of_one_size_do_not_tell_viscosity_from_drag():
    box, t = Torus(32), 0.1 * np.arange(16)[:, None, None]
    x, y, decay = box.x[0] - 0.5 * t, box.x[1], np.exp(-0.1 * t)
    fields = {"u": 0.5 + decay * np.sin(x) * np.cos(y), "v": -decay * np.cos(x) * np.sin(y)}
    found = explain(*packed(fields, 0.1, box.points))
    assert found.verdict == "approximate"
    assert found.alternatives


def test_only_the_velocity_has_a_pressure_though_none_is_stored():
    frames, grid = stored(in_a_plane(tension=1.0), "u v Bx By")
    equations = explain(frames[:16], grid).equations
    assert (equations["u"]["p_x"], equations["u"]["By*Bx_y"]) == pytest.approx((-1, 1), rel=1e-4)
    assert "p_x" not in equations["Bx"]


def test_a_force_of_one_wave_is_written_out():
    box = Torus(48)

    def rate(w):
        forcing = -4 * np.cos(4 * box.x[1]) - 0.1 * w
        return 0.05 * box.laplacian(w) - box.bracket(box.inverse(w), w) + forcing

    psi = box.inverse(flows.runge_kutta(rate, 1.5 * box.random(0), 0.05, 2))
    frames, grid = packed({"u": -box.d(psi, 1), "v": box.d(psi, 0)}, 0.05, box.points)
    found = explain(frames[:16], grid)
    assert (found.equations["u"]["sin(4*y)"], found.equations["u"]["u"]) == pytest.approx(
        (1, -0.1), rel=1e-3
    )
    assert found.estimated == ()


def test_forecasts_keep_the_constraints():
    frames, grid = stored(in_a_plane(), "u v w")
    u, v, w = forecast(with_noise(frames[None], 0.01)[0], grid)[-1]
    box = Torus(48)
    assert np.abs(box.d(u, 0) + box.d(v, 1)).max() < 1e-10
    np.testing.assert_allclose(w, box.d(v, 0) - box.d(u, 1), atol=2e-3)


@pytest.mark.parametrize("physics", [{"buoyancy": 1.0}, {"forcing": 0.3}])
def test_a_forecast_from_noisy_frames_is_cleaner_than_they_are(physics):
    frames, grid = stored(in_a_plane(**physics), "u v s")
    values = forecast(with_noise(frames[None], 0.01)[0], grid)
    assert nrmse(values[None], frames[None, 16:]).max() < 0.007


@settings(max_examples=4)
@given(st.permutations(range(4)), st.integers(-9, 9), st.integers(-9, 9))
def test_names_order_and_units_do_not_matter(order, speed, length):
    frames, grid = stored(in_a_plane(buoyancy=1.0), "u v s p")
    sizes = 10.0 ** np.array([speed, speed, 1, -speed])[:, None, None]
    offsets = np.array([0, 0, 300, 0])[:, None, None]
    axes = tuple(replace(axis, points=axis.points * 10.0**length) for axis in grid.axes)
    other = replace(grid, axes=axes, interval=1.0, fields=tuple("abcd"))
    values = forecast((sizes * frames + offsets)[:, order], other, steps=4)
    restored = (values[:, np.argsort(order)] - offsets) / sizes
    np.testing.assert_allclose(restored, frames[16:20], atol=1e-5)


def test_a_term_of_the_users_joins_a_tracers_equation():
    box = Torus(32)

    def rate(state):
        reaction = np.stack([0 * state[0], box.apply(box.kept, np.exp(-3 * state[1]))])
        return 0.03 * box.laplacian(state) - box.bracket(box.inverse(state[0]), state) + reaction

    start = np.stack([box.random(0), 0.4 * box.random(1)])
    w, s = flows.runge_kutta(rate, start, 0.02, 2).swapaxes(0, 1)
    psi = box.inverse(w)
    frames, grid = packed({"u": -box.d(psi, 1), "v": box.d(psi, 0), "s": s}, 0.02, box.points)
    found = explain(frames[:16], grid, Terms(DEFAULT_LIBRARY + UserTerms("exp(-3*s)", grid)))
    assert found.equations["s"]["exp(-3*s)"] == pytest.approx(1, rel=1e-2)
    assert found.constraints == ("u_x + v_y = 0",)


def test_unrelated_fields_are_no_flow():
    box = Torus(32)
    times = 0.1 * np.arange(16)
    u, v = (
        np.stack([box.apply(np.exp(-t * box.k2 / 9), box.random(n)) for t in times]) for n in (0, 1)
    )
    found = explain(*packed({"u": u, "v": v}, 0.1, box.points))
    assert found.constraints == ()
    assert found.equations["u"] == pytest.approx({"u_xx": 1 / 9, "u_yy": 1 / 9})


def test_a_force_on_particles_is_found_where_viscosity_all_but_balances_it():
    family = IncompressibleNS()
    grid = family.grid((48, 48), 0.005)
    frames = np.array(list(islice(family.run(0, 1, grid).frames, 300, 316)))
    found = explain(frames, grid).equations["Vx"]
    assert found["Vx_xx"] == pytest.approx(family.viscosity, rel=0.05)
    assert "source_Vx*particles" in found
