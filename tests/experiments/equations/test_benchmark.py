import re

import numpy as np
import pytest

from builders import unit_grid
from pdecast.experiments.equations import benchmark, development, held_out
from pdecast.experiments.equations.sindy import Sindy
from pdecast.experiments.equations.solvers import CONTEXT
from pdecast.forecasters.terms.explain import explain


def form_of(problem):
    """The terms that its frames follow, with their signs, whatever its fields are called."""
    solution = problem()
    found, fields = explain(solution.frames[:CONTEXT], solution.grid), solution.grid.fields
    names = "|".join(sorted(fields, key=len, reverse=True))
    terms = (
        (
            fields.index(field),
            re.sub(rf"\b({names})", lambda m: f"#{fields.index(m[0])}", term),
            c > 0,
        )
        for field, equation in found.equations.items()
        for term, c in equation.items()
    )
    return found.time_order, frozenset(terms)


def test_no_held_out_equation_is_also_tuned_on_under_any_name():
    tuned, fresh = (list(map(form_of, each.EQUATIONS)) for each in (development, held_out))
    assert sum(bool(terms) for _, terms in fresh) >= 10
    assert [form for form in fresh if form[1] and form in tuned] == []
    # Burgers' equation from another start, on another grid, would be found out.
    assert form_of(lambda: benchmark.burgers(256)) in tuned


def test_accuracy_row():
    (row,) = benchmark.accuracy([development.varying_wind], noise=0)
    assert (row["method"], row["within 3×"]) == ("terms", "yes")
    assert row["t+32"] < 1e-5 < 0.1 < row["persistence t+32"]


def test_pysindy_gets_a_library_in_which_it_can_succeed():
    (row,) = benchmark.against_pysindy([development.kuramoto_sivashinsky], noise=0)
    assert row["PySINDy t+8"] < 1e-3


@pytest.mark.parametrize("still", ["level", "shape", "beside a wave"])
def test_pysindy_holds_a_field_that_does_not_change(still):
    x, time = np.arange(64) * np.pi / 32, 0.1 * np.arange(20)[:, None]
    fields = [0 * time + (0 * x + 0.3 if still == "level" else np.cos(2 * x))]
    fields += [np.sin(x - time)] * (still == "beside a wave")
    frames = np.stack(fields, axis=1)[None]
    grid = unit_grid((64,), "uv"[: len(fields)])
    forecast = Sindy().forecast(frames[:, :16], 4, grid)
    np.testing.assert_allclose(forecast.values, frames[:, 16:], atol=1e-4)
