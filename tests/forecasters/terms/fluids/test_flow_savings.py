"""Each short cut of the flows' fit and solver, against the long way."""

from dataclasses import replace

import numpy as np
import pytest
from flows import Torus, between_slippery_walls, in_a_plane, packed, stored
from hypothesis import given, settings
from hypothesis import strategies as st

from pdecast.forecasters.terms.expression import Field, Static
from pdecast.forecasters.terms.fluids.incompressible.equation import FlowEquation
from pdecast.forecasters.terms.fluids.incompressible.galerkin import (
    AtQuadrature,
    Galerkin,
    History,
)
from pdecast.forecasters.terms.fluids.incompressible.library import (
    Advection,
    FlowTerms,
    summands_of,
)
from pdecast.forecasters.terms.fluids.incompressible.rates import Rates
from pdecast.forecasters.terms.fluids.incompressible.regression import Regression
from pdecast.forecasters.terms.fluids.incompressible.screening import self_advected
from pdecast.forecasters.terms.fluids.incompressible.structure import Structure, with_stored_vectors
from pdecast.forecasters.terms.fluids.tracking import Tracked, free_run
from pdecast.forecasters.terms.frames import Units
from pdecast.forecasters.terms.model import Terms

FLOWS = {
    "periodic": lambda: stored(in_a_plane(tension=1.0), "u v Bx By"),
    "walled": lambda: stored(between_slippery_walls(), "u v"),
}


def contest_of(frames, grid):
    return Terms().contest(frames[:16], grid)


def history_of(kind):
    contest = contest_of(*FLOWS[kind]())
    data, structure = reading = with_stored_vectors(contest.frames)
    galerkin = Galerkin(structure, data.grid, structure.modes(data.grid))
    return reading, History.of(galerkin, data.values[-3:]), contest.toolkit


@settings(max_examples=6, deadline=None)
@given(st.sampled_from(list(FLOWS)), st.integers(0, 99))
def test_planned_rates_are_those_of_the_terms_one_by_one(kind, seed):
    (data, structure), (galerkin, states), _ = history_of(kind)
    library = FlowTerms(data.grid, structure.vectors, structure.scalars)
    terms = [term for fields in structure.groups for term in library.of(fields)]
    # Viscosity is not planned: it is diagonal.
    terms = [term for term in terms if term not in library.viscous(tuple(f for f, _ in term))]
    summands = list(summands_of(np.random.default_rng(seed).normal(size=len(terms)), terms))
    planned = Rates(galerkin, summands, np.float64)(states[0])
    plain = AtQuadrature(galerkin, states[0]).rates(summands, galerkin.spaces)
    found, expected = (galerkin.stacked(galerkin.projected(each)) for each in (planned, plain))
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


@pytest.mark.parametrize("kind", FLOWS)
def test_test_functions_give_the_rows_of_any_force(kind):
    reading, history, toolkit = history_of(kind)
    galerkin, vector = history.galerkin, reading.structure.vectors[0]
    regression = Regression(reading, history, vector, toolkit)
    force = np.random.default_rng(0).normal(size=(2, *galerkin.box.shape))
    spaces = [galerkin.spaces[field] for field in vector]
    tested = {f: s.tested(each) * s.free for f, s, each in zip(vector, spaces, force, strict=True)}
    found = np.tensordot(np.concatenate(list(regression.test_functions())), force, 3)
    np.testing.assert_allclose(found, regression.rows(galerkin.projected(tested)), atol=1e-12)


def navier_stokes(box, force):
    """With a tracer, on frames 0.2 apart."""
    grid = packed(dict.fromkeys("uvs", box.x[0][None]), 0.2, box.points)[1]
    fields, vector = np.arange(3), (0, 1)
    units = Units(replace(grid, static={"f": force}), fields, np.zeros(3), np.ones(3), fields)
    terms = [((0, Static("f")),)]
    for group in (vector, (2,)):
        terms.append(tuple((f, Advection(vector, f)) for f in group))
        terms.append(tuple((f, Field(f).d(0, 0) + Field(f).d(1, 1)) for f in group))
    structure = Structure((vector,), conditions={f: {} for f in range(3)})
    return FlowEquation(units, 0.2 * np.array([1, -1, 0.01, -1, 0.01]), tuple(terms), structure)


@pytest.mark.parametrize("start", ["eddies", "two waves", "rest", "a faint tracer"])
def test_a_solver_with_tolerances_keeps_to_them_with_less_work(start):
    box = Torus(96)
    x, y = box.x
    stream, tracer, force = box.inverse(box.random(0)), box.random(1), 0 * x
    if start == "two waves":  # Their products lie far beyond them, with nothing between.
        stream, tracer = 0.003 * (np.cos(12 * x) + np.cos(9 * x + 5 * y)), np.cos(12 * x)
    if start == "rest":
        stream, force = 0 * x, 0.3 * np.sin(22 * y)
    sizes = np.array([1, 1, 1e-4 if start == "a faint tracer" else 1])[:, None, None]
    frame = sizes * np.stack([-box.d(stream, 1), box.d(stream, 0), tracer])
    equation = navier_stokes(box, force)
    exact, relaxed = equation.solver(), equation.within(np.full(3, 1e-4)).solver()
    expected, found = (np.stack(free_run(each, each.start(frame), 4)) for each in (exact, relaxed))
    assert np.std((found - expected) / sizes, axis=(2, 3)).max() < 1e-4
    assert relaxed.work < 0.7 * exact.work


def test_the_screen_passes_a_vorticity_and_no_field_that_only_reacts_or_drifts():
    fields, interval, points = in_a_plane()
    box, t = Torus(48), 0.1 * np.arange(len(fields["w"]))[:, None, None]
    others = {
        "logistic": 1 / (1 + np.exp(box.random(3) - t)),
        "drifting": box.apply(np.exp(-t * (0.7j * box.k[0] + 0.05 * box.k2)), box.random(4)),
    }
    guesses = self_advected(
        contest_of(*packed(others | {"w": fields["w"]}, interval, points)).frames
    )
    assert ((2,), "curl") in guesses
    assert {sources for sources, _ in guesses} == {(2,)}


def test_tuning_mends_a_coefficient_and_is_not_done_twice(monkeypatch):
    found = contest_of(*stored(in_a_plane(), "u v")).fluid
    true = found.equation.coefficients
    wrong = replace(found.equation, coefficients=true * [1.02, 0.7])
    assert found.against(wrong) > 100
    tuned = Tracked(wrong, found.data).tuned().tuned()
    np.testing.assert_allclose(tuned.equation.coefficients, true, rtol=1e-3)
    monkeypatch.setattr(FlowEquation, "solver", None)
    assert tuned.tuned() is tuned
