import numpy as np
import pytest
from scipy.integrate import solve_ivp

from pdecast.experiments.calibration.laws import Law
from pdecast.experiments.calibration.simulations import Simulation
from pdecast.experiments.calibration.windows import Window
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.development import outflow
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.notation import as_text
from pdecast.trajectories.grid import Axis, Grid

T = np.arange(16.0)[:, None, None]


def line(points, interval, boundary="wall", fields=("u",)):
    return Grid((Axis("x", points, boundary),), interval, fields)


def explained(law, start, dt, noise=0.0, **rest):
    frames, _, grid = Window(law, "", Simulation(law, start, dt, **rest), noise=noise).load()
    return explain(frames, grid)


def misses(found, true):
    """How many uncertainties each coefficient is from the truth."""
    assert found.equations["u"].keys() == true.keys()
    return [
        (found.equations["u"][term] - true[term]) / found.uncertainty["u"][term] for term in true
    ]


@pytest.mark.parametrize(
    ("exact", "true"),
    [
        ("burgers", {"u*u_x": -1, "u_xx": 0.1}),
        ("solitons", {"u*u_x": -6, "u_xxx": -1}),
        ("string", {"u_xx": 1}),
        ("cold faces", {"u_xx": 0.05}),
        ("plate", {"u_xx": 0.1, "u_yy": 0.03, "u_y": -1}),
    ],
    indirect=["exact"],
)
def test_a_rich_solution_identifies_its_equation(exact, true):
    found = explain(exact.context[0], exact.grid)
    assert (found.verdict, found.alternatives) == ("identified", [])
    assert np.abs(misses(found, true)).max() < 3
    assert all(found.uncertainty["u"][term] < 1e-3 * abs(true[term]) for term in true)


def test_one_sine_fits_the_heat_equation_too():
    x = np.linspace(0, 1, 101)
    found = explain(np.exp(-0.001 * np.pi**2 * T) * np.sin(np.pi * x), line(x, 0.01))
    assert found.verdict == "approximate"
    assert {"u": pytest.approx({"u_xx": 0.1}, rel=1e-3)} in found.alternatives
    assert "\nOr: u_t = 0.1 u_xx" in str(found)


def test_one_front_fits_fishers_equation_too():
    x = np.linspace(0, 60, 200)
    found = explain(1 / (1 + np.exp((x - 15) / 6**0.5 - 0.25 * T)) ** 2, line(x, 0.3))
    assert found.verdict == "approximate"
    assert {"u": pytest.approx({"u": 1, "u_xx": 1, "u^2": -1}, rel=1e-3)} in found.alternatives


def test_one_soliton_fits_korteweg_de_vries_too():
    x = np.linspace(-20, 20, 256, endpoint=False)
    found = explain(0.5 / np.cosh(0.5 * (x - 0.1 * T + 5)) ** 2, line(x, 0.1, "periodic"))
    assert found.verdict == "approximate"
    assert {"u": pytest.approx({"u_xxx": -1, "u*u_x": -6}, rel=1e-3)} in found.alternatives


def test_one_pulse_of_an_unknown_law_is_not_advection_but_a_rich_profile_is():
    x = np.linspace(-20, 20, 256, endpoint=False)
    grid, ahead = line(x, 0.1, "periodic"), x - 0.1 * T
    assert explain(np.exp(-(ahead**2) / 4), grid).verdict == "approximate"
    rich = sum(np.sin(k * np.pi * ahead / 20 + k**2) / k for k in range(1, 6))
    assert explain(rich, grid).verdict == "identified"


@pytest.mark.parametrize(
    ("law", "start", "timing"),
    [
        ("u_t = -smoothed(u + 0.5*u^2)_x", "0.1*waves(6, 4)", {"dt": 1, "length": 200}),
        ("u_t = -smoothed(u)_x", "waves(6, 3)", {"dt": 0.5, "length": 40}),
        ("u_tt = u_xx - sin(u)", "0.25*waves(1, 4); 0", {"dt": 0.3, "length": 40}),
        ("u_tt = u_xx - sin(u)", "0.06*waves(1, 4); 0", {"dt": 0.3, "length": 40}),
        ("u_t = 0.05*u_xx + u/(1 + u^2)", "0.07*waves(4, 4)", {"dt": 0.03}),
        ("u_t = 0.05*u_xx - sin(u)_x", "0.3*waves(11, 3)", {"dt": 0.06}),
        ("u_t = -0.3*halflap(u)", "waves(8, 2)", {"dt": 0.05, "noise": 0.001}),
    ],
)
def test_an_imitation_is_not_identified_however_close(law, start, timing):
    found = explained(law, start, substeps=8, **timing)
    assert found.unexplained - 1.5 * found.noise < 1e-3
    assert found.verdict == "approximate"


def test_a_plane_wave_says_nothing_of_the_other_axis():
    law, start = "u_t = 0.05*(u_xx + u_yy) + u - u^3", "0.4*sin(x) + 0.3*cos(2*x)"
    assert explained(law, start, 0.1, points=(32, 8), substeps=4).verdict == "approximate"


def test_open_ends_bend_no_terms():
    solution = outflow()
    found = explain(solution.frames[:16], solution.grid)
    assert found.verdict == "identified"
    assert np.abs(misses(found, {"u_x": -1, "u_xx": 0.01})).max() < 3


def test_uncertainties_match_the_scatter_under_noise(exact):
    clean, spread = exact.context[0], 0.003 * exact.context.std()
    noises = spread * np.random.default_rng(0).standard_normal((8, *clean.shape))
    found = [explain(clean + noise, exact.grid) for noise in noises]
    errors = np.array([misses(each, {"u*u_x": -1, "u_xx": 0.1}) for each in found])
    assert np.abs(errors).max() < 3
    assert np.sqrt(np.mean(errors**2)) > 0.2


def test_noise_that_could_hide_a_term_leaves_the_equation_approximate(exact):
    verdicts = [
        explain(with_noise(exact.frames[None], noise)[0, :16], exact.grid).verdict
        for noise in (0.001, 0.02)
    ]
    assert verdicts == ["identified", "approximate"]


def test_sound_that_crosses_most_of_the_box_between_frames_gives_no_equation():
    x, k = (np.arange(32) + 0.5) / 32, 2j * np.pi * np.arange(17)

    def rates(t, state):
        rho, v, p = state.reshape(3, -1)
        rho_x, v_x, p_x = np.fft.irfft(k * np.fft.rfft([rho, v, p]))
        return -np.ravel([v * rho_x + rho * v_x, v * v_x + p_x / rho, v * p_x + 5 / 3 * p * v_x])

    waves = [sum(np.sin(2 * np.pi * m * x + s * m * m) / m for m in (1, 2)) for s in (1, 2, 3)]
    start = np.ravel([1 + 0.05 * waves[0], 0.1 * waves[1], 100 + waves[2]])
    frames = solve_ivp(rates, (0, 0.75), start, t_eval=0.05 * T.ravel(), rtol=1e-6).y.T
    found = explain(frames.reshape(16, 3, -1), line(x, 0.05, "periodic", ("rho", "v", "p")))
    assert (found.verdict, found.equations, found.uncertainty) == ("none", {}, {})


def test_smooth_shallow_water_is_identified():
    law = "h_t = -m_x; m_t = -(m^2/h + 0.5*h^2)_x"
    found = explained(law, "1 + 0.05*waves(35, 2); 0.05*waves(36, 2)", 0.06, substeps=10)
    assert found.verdict == "identified"
    assert found.uncertainty["m"].keys() == found.equations["m"].keys()


@pytest.mark.parametrize(
    ("uncertainty", "text"),
    [
        (0, "0.29876"),
        (1e-9, "0.29876"),
        (5e-5, "0.2988"),
        (6e-4, "0.299"),
        (0.004, "0.3"),
        (9, "0.3"),
    ],
)
def test_coefficients_are_printed_to_the_digits_that_they_have(uncertainty, text):
    assert as_text({"u": 0.2987612}, {"u": uncertainty}) == f"{text} u"


@pytest.mark.parametrize(
    ("law", "start", "rest"),
    [
        ("u_tt = u_xx + u_yy", "waves(51, 3); 0", {"points": (32, 32), "noise": 0.001}),
        ("u_tt = 2*u_xx - 0.5*u_t - u", "waves(48, 4); waves(49, 3)", {"noise": 0.01}),
    ],
)
def test_a_noisy_wave_gets_its_own_terms(law, start, rest):
    found = explained(law, start, 0.1, substeps=6, **rest)
    assert Law(law).agrees_with(found.equations, found.time_order)
