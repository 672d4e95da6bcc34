import pytest

from pdecast.experiments.equations import benchmark, development, held_out


def test_no_held_out_equation_is_also_tuned_on():
    tuned, fresh = ({e.__name__ for e in each.EQUATIONS} for each in (development, held_out))
    assert len(fresh) >= 10
    assert not tuned & fresh


def test_accuracy_row():
    (row,) = benchmark.accuracy([development.varying_wind], noise=0)
    assert (row["method"], row["within 3×"]) == ("terms", "yes")
    assert row["t+32"] < 1e-5 < 0.1 < row["persistence t+32"]


def test_pysindy_gets_a_library_in_which_it_can_succeed():
    pytest.importorskip("pysindy")
    (row,) = benchmark.against_pysindy([development.kuramoto_sivashinsky], noise=0)
    assert row["PySINDy t+8"] < 1e-3
