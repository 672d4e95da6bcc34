from itertools import product

import numpy as np
import pytest

from pdecast.experiments.equations import development
from pdecast.experiments.equations.benchmark import with_noise
from pdecast.experiments.equations.solvers import Box
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.explain import explain
from pdecast.forecasters.terms.expression import Coordinate, Function, InverseLaplacian
from pdecast.forecasters.terms.library.base import Library
from pdecast.forecasters.terms.library.linear import LinearTerms
from pdecast.forecasters.terms.library.reactions import Reactions
from pdecast.forecasters.terms.library.transport import Transport
from pdecast.forecasters.terms.model import DEFAULT_LIBRARY, Terms
from pdecast.forecasters.terms.solve.solution import solve
from pdecast.scores import nrmse


class RationalFluxes(Library):
    def terms(self, of):
        rho = of.physical(of.fields[0])
        return [(flux / rho).d(0) for flux in of.monomials(3)]


class ProjectedAdvection(Library):
    """Each component of (1 − ∇∇⁻²∇·)(u·∇u)."""

    def terms(self, of):
        u, v = map(of.physical, of.fields)
        a, b = (u * w.d(0) + v * w.d(1) for w in (u, v))
        pressure = InverseLaplacian(a.d(0) + b.d(1))
        return [a - pressure.d(0), b - pressure.d(1)]


class Useless(Library):
    def terms(self, of):
        u, x = of.fields[0], Coordinate(0)
        yield 1 / (u - u)
        for k, name in product(range(20, 40), ("sin", "cos")):
            yield Function(name, k * x) * Function("tanh", k * u)


def gas(seed, points):
    """ρ_t = −m_x, m_t = −(m²/ρ + ρ)_x + 0.2 m_xx."""
    box = Box(2 * np.pi, points)
    x = box.x[0] + seed
    start = {"rho": 1 + 0.5 * np.sin(x) + 0.1 * np.cos(2 * x), "m": 0.3 * np.cos(x + seed)}
    return box.solve(
        start,
        [0, -0.2 * box.k2],
        lambda rho, m: [-box.d(m), -box.d(m**2 / rho + rho)],
        interval=0.04,
        substeps=20,
    )


def test_a_rational_flux_is_fitted_saved_and_solved(tmp_path):
    seen, model = gas(0, 96), Terms(DEFAULT_LIBRARY + RationalFluxes())
    forecast = model.forecast(seen.frames[None, :16], 32, seen.grid)
    assert nrmse(forecast.values, seen.frames[None, 16:]).max() < 1e-5

    explanation = explain(seen.frames[:16], seen.grid, model)
    momentum = {"rho_x": -1, "m_xx": 0.2, "m*m_x/rho": -2, "m^2*rho_x/rho^2": 1}
    assert explanation.equations["rho"] == pytest.approx({"m_x": -1}, rel=1e-4)
    assert explanation.equations["m"] == pytest.approx(momentum, rel=1e-4)

    explanation.equation.save(tmp_path / "gas.json")
    other = gas(1, 144)
    solution = solve(FittedEquation.load(tmp_path / "gas.json"), other.frames[0], 47, other.grid)
    np.testing.assert_allclose(solution.values, other.frames[1:], atol=1e-5)


def test_a_projected_product_gives_navier_stokes_without_its_pressure():
    box = Box(2 * np.pi, 32, 32)

    def rates(u, v):
        a, b = (u * box.d(w, 0) + v * box.d(w, 1) for w in (u, v))
        p = box.apply(1 / np.maximum(box.k2, 1), box.d(a, 0) + box.d(b, 1))
        return [-a - box.d(p, 0), -b - box.d(p, 1)]

    stream = 0.5 * box.random(0, 2)
    start = {"u": box.d(stream, 1), "v": -box.d(stream, 0)}
    flow = box.solve(start, [-0.1 * box.k2] * 2, rates, interval=0.05, substeps=2)
    forecast = Terms(LinearTerms() + ProjectedAdvection()).forecast(
        flow.frames[None, :16], 32, flow.grid
    )
    assert nrmse(forecast.values, flow.frames[None, 16:]).max() < 1e-4


@pytest.mark.parametrize(
    ("problem", "noise"),
    [
        (development.varying_wind, 0),
        (development.outflow, 0),
        (development.plucked_string, 0),
        (development.varying_wind, 0.01),
    ],
)
def test_a_useless_kind_changes_no_forecast(problem, noise):
    reference = problem()
    context = with_noise(reference.frames[None], noise)[:, :16]
    plain, burdened = (
        Terms(library).forecast(context, 8, reference.grid).values
        for library in (DEFAULT_LIBRARY, Useless() + DEFAULT_LIBRARY)
    )
    assert nrmse(plain, reference.frames[None, 16:24]).max() < 0.01
    np.testing.assert_array_equal(burdened, plain)


def test_only_the_given_kinds_are_offered(exact):
    def found(library):
        return set(explain(exact.context[0], exact.grid, Terms(library)).equations.get("u", ()))

    assert found(LinearTerms() + Transport()) == {"u_xx", "u*u_x"}
    assert "u*u_x" not in found(LinearTerms() + Reactions())


def test_a_new_kind_can_be_the_whole_library(exact):
    class Burgers(Library):
        def terms(self, of):
            return [(u**2).d(0) for u in of.fields] + [of.laplacian(u) for u in of.fields]

    assert exact.errors(Terms(Burgers()).forecast(exact.context, 8, exact.grid)).max() < 1e-5
