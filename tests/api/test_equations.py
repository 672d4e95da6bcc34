"""Using what `pdecast.explain` returns, against solutions in closed form."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import sympy
import xarray as xr
from matplotlib.mathtext import MathTextParser

import pdecast
from pdecast import PdecastError

TIMES = 0.05 * np.arange(16)


def circle(count, endpoint=False):
    return np.linspace(0, 2 * np.pi, count, endpoint=endpoint)


def sampled(formula, times=TIMES, name="u", **axes):
    axes = {"time": times, **(axes or {"x": circle(64)})}
    values = formula(*np.meshgrid(*axes.values(), indexing="ij"))
    return xr.Dataset({name: (list(axes), values, {"units": "m"})}, axes)


def burgers(*sizes):
    """u_t = −u u_x + 0.1 u_xx, by Cole and Hopf."""

    def formula(t, x):
        modes = [(k, a * np.exp(-0.1 * k**2 * t), k * x + k) for k, a in enumerate(sizes, 1)]
        heat = 1 + sum(size * np.cos(phase) for _, size, phase in modes)
        return 0.2 * sum(k * size * np.sin(phase) for k, size, phase in modes) / heat

    return formula


def waves(*numbers, speed=1.0):
    return lambda t, x: sum(np.sin(k * x + k) * np.cos(k * speed * t + k * k) for k in numbers)


def cooling(*numbers, shape=np.sin):
    return lambda t, x: sum(
        np.exp(-0.1 * (k * np.pi) ** 2 * t) * shape(k * np.pi * x) for k in numbers
    )


NEW = burgers(-0.3, 0.1, 0.2)


@pytest.fixture(scope="module")
def equation():
    return pdecast.explain(sampled(burgers(0.5, 0.2)))


@pytest.fixture(scope="module")
def wave():
    return pdecast.explain(sampled(waves(1, 2, 3, 5)))


def assert_close(solution, truth, atol=1e-5):
    xr.testing.assert_allclose(solution, truth, atol=atol)


@pytest.mark.parametrize(
    "x", [circle(64), circle(100), circle(81, endpoint=True), circle(64)[::-1], circle(96) + 0.03]
)
def test_solves_from_a_new_start_on_any_grid_of_the_box(equation, x):
    truth = sampled(NEW, 2 + 0.05 * np.arange(9), x=x)
    solution = equation.solve(truth.isel(time=0), steps=8)
    assert_close(solution, truth.isel(time=slice(1, None)))
    assert solution["u"].attrs == {"units": "m"}


def test_a_start_may_come_in_any_form(equation, tmp_path):
    truth = sampled(NEW, 0.05 * np.arange(-2, 5), x=circle(80))
    frames, frame = truth.isel(time=slice(3)), truth.isel(time=2, drop=True)
    frames.to_netcdf(tmp_path / "frames.nc")
    frames.isel(time=[-1]).to_netcdf(tmp_path / "one.nc")
    frames.isel(time=[-1]).rename(time="t").to_netcdf(tmp_path / "one_t.nc")
    frames.isel(time=-1).to_netcdf(tmp_path / "scalar.nc")
    frame.to_netcdf(tmp_path / "untimed.nc")
    np.save(tmp_path / "bare.npy", u := frame["u"].values)
    np.savez(tmp_path / "named.npz", u=u, x=frame["x"].values)
    in_memory = [frames, frame, frame["u"], frame["u"].rename("v"), pdecast.open(frames)]
    arrays = [u, u[None], u.tolist(), frames["u"].values, {"u": u}, xr.DataArray(u, dims="x")]
    for start in [*in_memory, *arrays, *sorted(tmp_path.iterdir())]:
        (solution,) = equation.solve(start, steps=4).data_vars.values()
        assert_close(solution, truth["u"].isel(time=slice(3, None)))


def test_the_interval_is_the_starts_own_or_is_given(equation):
    truth = sampled(NEW, 0.2 * np.arange(-1, 4))
    later = truth.isel(time=slice(2, None))
    assert_close(equation.solve(truth.isel(time=slice(2)), 3), later)
    assert_close(equation.solve(truth["u"].values[1], 3, dt=0.2), later)
    assert_close(equation.solve(truth.isel(time=1), 3, dt=0.2), later)


@pytest.mark.parametrize("count", [2, 3, 16])
def test_frames_give_the_velocity_of_a_wave(wave, count):
    truth = sampled(waves(2, 7, 11), 0.05 * np.arange(count + 20))
    assert_close(wave.solve(truth.isel(time=slice(count)), 20), truth.isel(time=slice(count, None)))


def test_one_frame_of_a_wave_needs_a_velocity(wave):
    truth = sampled(lambda t, x: np.sin(4 * t) * np.cos(4 * x))
    with pytest.raises(PdecastError, match="two frames"):
        wave.solve(truth.isel(time=0))
    solution = wave.solve(truth.isel(time=0), 15, velocity=4 * np.cos(4 * truth["x"]))
    assert_close(solution, truth.isel(time=slice(1, None)))


def test_noisy_frames_are_filtered_before_the_start(wave):
    truth = sampled(waves(2, 4), 0.05 * np.arange(24))
    noisy = truth + 0.01 * np.random.default_rng(0).standard_normal(truth["u"].shape)
    solution = wave.solve(noisy.isel(time=slice(16)), 8)
    assert (solution - truth)["u"].std() < 0.01


@pytest.mark.parametrize(
    ("shape", "points"),
    [(np.sin, lambda n: np.linspace(0, 1, n)), (np.cos, lambda n: (np.arange(n) + 0.5) / n)],
)
def test_walls_stay_where_they_were_for_a_bare_array(shape, points):
    found = pdecast.explain(sampled(cooling(1, 2, 3, shape=shape), x=points(48)))
    truth = sampled(cooling(4, shape=shape), x=points(75))
    assert_close(found.solve(truth["u"].values[0], 15), truth.isel(time=slice(1, None)), 1e-4)


def test_several_fields_in_two_dimensions_in_any_order():
    def pair(*numbers):
        def wave(part):
            return lambda t, x, y: sum(
                part(np.exp(1j * (a * x + b * y + t)) * np.exp(-0.1 * a * a * t))
                for a, b in numbers
            )

        axes = {"x": circle(16), "y": circle(12)}
        return xr.merge([sampled(wave(np.real), **axes), sampled(wave(np.imag), name="v", **axes)])

    found, truth = pdecast.explain(pair((1, 0), (2, 1), (3, -2), (0, 3), (-1, 2))), pair((4, 1))
    start, later = truth.isel(time=0), truth.isel(time=slice(1, 3))
    assert_close(found.solve(start[["v", "u"]].transpose().assign(w=start["u"]), 2), later)
    assert_close(found.solve(start.to_array().values, 2), later)
    with pytest.raises(PdecastError, match="needs the field v"):
        found.solve(start["u"])


def test_static_and_given_fields_come_from_the_start():
    def run(number, rate):
        """u_t = −H u + s."""
        times, x = 0.05 * np.arange(24), circle(32)
        u = sampled(lambda t, x: np.sin(number * x + t * t) + t * np.cos(5 * x), times, x=x)["u"]
        t, x = u["time"], u["x"]
        u_t = 2 * t * np.cos(number * x + t * t) + np.cos(5 * x)
        return xr.Dataset({"u": u, "s": u_t + rate(x) * u, "H": rate(x)})

    found = pdecast.explain(run(1, lambda x: np.exp(np.cos(x))), given="s")
    truth = run(3, lambda x: 2 + np.sin(2 * x))
    solution = found.solve(truth, 8, frames=slice(5, 6))
    assert_close(solution["u"].drop_vars("H"), truth["u"][6:14])
    with pytest.raises(PdecastError, match="needs s as a given field"):
        found.solve(truth.drop_vars("s"))


def test_a_complex_field_may_start_real():
    def packet(*numbers):
        return sampled(lambda t, x: sum(np.exp(1j * k * (x - k * t / 2)) for k in numbers))

    truth = packet(-4, 4)
    solution = pdecast.explain(packet(1, 2, -3, 5)).solve(truth.isel(time=0).real, 4)
    np.testing.assert_allclose(
        solution["u_real"] + 1j * solution["u_imag"], truth["u"][1:5], atol=1e-5
    )


def test_dates_go_in_and_come_out():
    dates = np.datetime64("2020-03-01") + np.arange(20) * np.timedelta64(6, "h")
    data = sampled(burgers(0.5, 0.2), 0.05 * np.arange(20)).assign_coords(time=dates)
    found = pdecast.explain(data, frames=slice(16))
    assert_close(found.solve(data.isel(time=17), 2), data.isel(time=slice(18, None)))


def test_a_driven_end_goes_on_from_the_starts_time():
    def heated(t, x):
        return sum(np.exp(-k * x) * np.cos(2 * k * k * t - k * x) for k in (1, 2))

    data = sampled(heated, 3 + 0.05 * np.arange(28), x=np.linspace(0, 1, 65))
    solution = pdecast.explain(data, frames=slice(16)).solve(data.isel(time=20), 7)
    assert_close(solution, data.isel(time=slice(21, None)), 1e-4)
    assert "goes on in time" in solution.attrs["warnings"]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (sampled(NEW, x=circle(64) / 2), "the equation's box"),
        (sampled(lambda t, x, y: x + t, x=circle(8), y=circle(9)), "is over x, but"),
        (np.zeros((3, 4, 5, 64)), "has the shape"),
        (np.full(64, np.nan), "all NaN"),
    ],
)
def test_a_start_that_does_not_suit_is_refused(equation, start, message):
    with pytest.raises(PdecastError, match=message):
        equation.solve(start)


def test_a_solution_that_blows_up_is_refused():
    found = pdecast.explain(sampled(lambda t, x: 1 / (3 + np.sin(x) - t), x=circle(32)))
    with pytest.raises(PdecastError, match=r"t\+3; ask for at most 2"):
        found.solve(7 + np.sin(circle(32)), 8)


def test_sympys_equation_holds_for_an_exact_solution(equation):
    (law,), (x, t) = equation.sympy(), sympy.symbols("x t")
    heat = 2 + sympy.exp(-0.1 * t) * sympy.cos(x)
    rest = (law.lhs - law.rhs).subs(sympy.Function("u")(x, t), -0.2 * heat.diff(x) / heat).doit()
    assert abs(rest.subs({x: 1, t: 0.5})) < 1e-6 < abs(law.rhs.atoms(sympy.Float).pop())


def test_latex(equation, wave):
    assert equation.latex() == r"u_{t} = 0.1\, u_{x x} - u\, u_{x}"
    assert wave.latex() == "u_{t t} = u_{x x}"
    assert equation.latex() in equation._repr_latex_()
    assert repr(equation) == str(equation)


@pytest.mark.parametrize("name", ["rho", "sea_level_2", "a$b \\input{c}%", "<b>"])
def test_a_fields_name_is_text_in_latex(name):
    text = pdecast.explain(sampled(burgers(0.5, 0.2), name=name)).latex()
    MathTextParser("path").parse(f"${text}$")
    assert not any(part in text for part in ("$", "%", "<", "\\input"))


def test_a_saved_equation_is_the_same(equation, tmp_path):
    equation.save(path := tmp_path / "burgers.json")
    for loaded in (pdecast.load_equation(path), pickle.loads(pickle.dumps(equation))):
        assert (loaded, loaded.verdict, loaded.latex()) == (
            equation,
            "identified",
            equation.latex(),
        )
    truth = sampled(NEW)
    solution = pdecast.forecast(truth.isel(time=[0]), 15, equation=path)
    assert_close(solution, truth.isel(time=slice(1, None)))


def test_saving_replaces_only_an_equation(equation, wave, tmp_path):
    equation.save(path := tmp_path / "found.json")
    wave.save(path)
    assert pdecast.load_equation(path).time_order == 2
    path.write_text('{"version": 1, "equation": "mine"}')
    with pytest.raises(PdecastError, match="no earlier equation"):
        equation.save(path)
    assert "mine" in path.read_text()


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"labels": {"axes": 3}},
        {"explanation": {"x": 1}},
        {"explanation": 3},
        {"equation": {}},
    ],
)
def test_a_damaged_file_is_refused(equation, tmp_path, damage):
    equation.save(path := tmp_path / "found.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(PdecastError, match="cannot be read as an equation"):
        pdecast.load_equation(path)


def test_no_equation_cannot_be_used():
    found = pdecast.explain(np.ones((4, 8)))
    assert (found.verdict, found._repr_latex_()) == ("none", None)
    with pytest.raises(PdecastError, match="nothing changes"):
        found.solve(np.ones(8))


def test_two_sines_identify_the_heat_equation_though_neither_does():
    runs = [sampled(cooling(k), x=np.linspace(0, 1, 64)) for k in (1, 2)]
    stacked = xr.concat([*runs, -runs[0]], "trajectory")
    assert pdecast.explain(stacked).verdict == "approximate"
    assert pdecast.explain(stacked, trajectory=[0, 2]).verdict == "approximate"
    finer = sampled(cooling(3), x=np.linspace(0, 1, 90)).assign_coords(time=5 + TIMES)
    together = [pdecast.explain(stacked, trajectory="all"), pdecast.explain([runs[0], finer])]
    for found in together:
        assert found.verdict == "identified"
        assert found.equations == {"u": pytest.approx({"u_xx": 0.1}, rel=1e-4)}


def test_two_solitons_identify_korteweg_de_vries():
    def soliton(c):
        x = np.linspace(-24, 24, 192, endpoint=False)
        return sampled(lambda t, x: c / 2 / np.cosh(c**0.5 / 2 * (x - c * t)) ** 2, x=x)

    found = pdecast.explain([soliton(1), soliton(2)])
    assert found.verdict == "identified"
    assert found.equations == {"u": pytest.approx({"u_xxx": -1, "u*u_x": -6}, rel=1e-4)}


def test_waves_that_go_opposite_ways_give_the_wave_equation():
    def travelling(speed):
        return sampled(lambda t, x: sum(np.sin(k * (x - speed * t) + k * k) for k in (1, 2, 4)))

    found = pdecast.explain([travelling(2), travelling(-2)])
    assert (found.time_order, found.equations) == (2, {"u": pytest.approx({"u_xx": 4})})


def test_noisy_runs_together():
    random, x = np.random.default_rng(0), np.linspace(0, 1, 48)
    runs = [sampled(cooling(k), x=x) + 0.005 * random.standard_normal((16, 48)) for k in (1, 3)]
    found = pdecast.explain(runs)
    assert found.equations == {
        "u": pytest.approx({"u_xx": 0.1}, abs=3 * found.uncertainty["u"]["u_xx"])
    }


def test_runs_of_different_laws_identify_nothing():
    runs = [sampled(waves(1, 2, 3, speed=speed)) for speed in (1, 1.1)]
    assert pdecast.explain(runs).verdict != "identified"


def test_runs_must_be_alike():
    run = sampled(NEW)
    with pytest.raises(PdecastError, match="one interval"):
        pdecast.explain([run, sampled(NEW, 2 * TIMES)])
    with pytest.raises(PdecastError, match="another v over x"):
        pdecast.explain([run, run.rename(u="v")])
    with pytest.raises(PdecastError, match="takes all, or numbers"):
        pdecast.explain(run, trajectory="both")


def test_the_manuals_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/equations.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], names := {})
    assert str(names["heat"]).startswith("u_t = 0.1 u_xx\n")
    assert names["heat"].verdict == "identified"
    last, k = names["solution"]["u"][-1], np.pi * np.arange(1, 40, 2)[:, None]
    series = 8 / k**3 * np.exp(-0.1 * k**2 * float(last["time"])) * np.sin(k * last["x"].values)
    np.testing.assert_allclose(last, series.sum(axis=0), atol=1e-4)
