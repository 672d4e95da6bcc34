import numpy as np
import pytest

from pdecast.errors import PdecastError
from pdecast.forecasters.terms.discretisation.boundaries import BoundaryCondition
from pdecast.forecasters.terms.discretisation.schemes import Spectral
from pdecast.forecasters.terms.equation import FittedEquation
from pdecast.forecasters.terms.evaluator import Evaluator
from pdecast.forecasters.terms.expression import Coordinate, Field, Function, InverseLaplacian
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.notation import in_physical_units
from pdecast.trajectories.grid import Axis, Grid

RHO, M, X = Field(0), Field(1), Coordinate(0)
POINTS = (np.arange(128) + 0.5) * np.pi / 64
STATE = np.stack([2 + np.cos(POINTS), np.sin(POINTS)])[None]


def discretisation(boundary="periodic", shift=(0.0, 0.0), scale=(1.0, 1.0)):
    """Between walls, ρ has no slope there and m is zero."""
    grid = Grid((Axis("x", POINTS, boundary),), 1.0, ("rho", "m"))
    scaling = Units(grid, np.arange(2), np.array(shift), np.array(scale), np.arange(2))
    ends = {
        (field, 0, side): BoundaryCondition(kind, gap=POINTS[0])
        for field, kind in enumerate(["neumann", "dirichlet"])
        for side in (0, 1)
        if boundary == "wall"
    }
    return Spectral(scaling, ends)


def printed(term, **units):
    return in_physical_units(FittedEquation(discretisation(**units), ((1, term),), np.ones(1)))["m"]


@pytest.mark.parametrize(("boundary", "tolerance"), [("periodic", 1e-11), ("wall", 1e-5)])
@pytest.mark.parametrize(
    ("term", "exact"),
    [
        ((M**2 / RHO).d(0), lambda x, s, c: 2 * s * c / (2 + c) + s**3 / (2 + c) ** 2),
        ((RHO * M.d(0)).d(0), lambda x, s, c: -2 * s - 2 * s * c),
        ((Function("cos", X) * M).d(0), lambda x, s, c: c**2 - s**2),
        (Function("exp", 1 - M).d(0), lambda x, s, c: -c * np.exp(1 - s)),
        (3 / (1 + X) - M / 2, lambda x, s, c: 3 / (1 + x) - s / 2),
    ],
)
def test_nested_terms_have_their_exact_values(boundary, tolerance, term, exact):
    values = Evaluator(discretisation(boundary), STATE)(term)[0]
    assert values == pytest.approx(exact(POINTS, np.sin(POINTS), np.cos(POINTS)), abs=tolerance)


def test_the_inverse_laplacian_needs_a_periodic_grid():
    term = InverseLaplacian(RHO * M).d(0, 0)
    values = Evaluator(discretisation(), STATE)(term)
    assert values == pytest.approx(STATE.prod(axis=1), abs=1e-12)
    with pytest.raises(PdecastError, match="periodic"):
        Evaluator(discretisation("wall"), STATE)(term)


def test_the_jacobian_matches_finite_differences():
    term = M**2 / RHO + 2 * Function("log", RHO) * M.d(0)
    change = np.stack([np.sin(2 * POINTS), np.cos(3 * POINTS)])[None]
    values, changed = (Evaluator(discretisation(), state) for state in (STATE, change))
    linear = sum(a * changed(Field(f).d(*axes)) for a, f, axes in term.linearise(values))
    above, below = (Evaluator(discretisation(), STATE + h * change)(term) for h in (1e-5, -1e-5))
    assert linear == pytest.approx((above - below) / 2e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("term", "terms"),
    [
        ((M**2 / RHO).d(0), {"m^2*rho_x/rho^2": -1, "m*m_x/rho": 2}),
        (
            (RHO * M**2).d(0, 0),
            {"m^2*rho_xx": 1, "m*rho_x*m_x": 4, "rho*m*m_xx": 2, "rho*m_x^2": 2},
        ),
        (0.3 * M / (0.3 + RHO), {"m/(rho + 0.3)": 0.3}),
        (M * Function("cos", np.pi * X) * X**2, {"cos(3.14159*x)*x^2*m": 1}),
        (InverseLaplacian(2 * M * RHO + 1).d(0), {"invlap(rho*m)_x": 2}),
    ],
)
def test_prints_multiplied_out(term, terms):
    assert list(printed(term).items()) == list(terms.items())


def test_the_scaling_cancels_exactly_in_print():
    units = {"shift": (300.1, 0.0), "scale": (0.7, 1.0)}
    assert printed(M / (0.7 * RHO + 300.1), **units) == {"m/rho": 1}
    assert list(printed(RHO * M.d(0), **units)) == ["rho*m_x", "m_x"]
