import re

from pdecast.experiments.equations import benchmark, development, held_out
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
