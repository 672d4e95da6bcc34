import pandas as pd
import pytest

from pdecast.experiments.calibration import __main__ as command
from pdecast.experiments.calibration import scoring
from pdecast.experiments.calibration.simulations import Simulation
from pdecast.experiments.calibration.windows import Window


def row(name, kind, errors, expected, **more):
    found = {f"error_{lead}": each for lead, each in zip(scoring.LEADS, errors, strict=True)}
    found |= {f"expected_{lead}": each for lead, each in zip(scoring.LEADS, expected, strict=True)}
    usual = {
        "in_bounds": 0.9,
        "over_persistence": 1,
        "verdict": "identified",
        "true_equation": True,
    }
    return {"window": name, "kind": kind} | found | usual | more


def test_the_figures_count_what_they_say():
    rows = [
        row("a", "clean", [1e-9, 2e-4, 0.1], [1e-5, 1e-12, 0.5]),
        row("b", "edge", [0.01, 0.05, 2], [0.01] * 3, over_persistence=1.3, true_equation=False),
        row("c", "edge", [1] * 3, [1] * 3, in_bounds=0.6, verdict="none", true_equation=False),
    ]
    figures = scoring.figures(pd.DataFrame(rows))
    assert figures.loc["all"].tolist() == pytest.approx([3, 6 / 9, 1 / 9, 0.8, 2 / 3, 1 / 3, 1])
    assert figures.loc["clean"].tolist() == pytest.approx([1, 2 / 3, 0, 0.9, 1, 1, 0])


def test_it_measures_a_window_once(tmp_path, monkeypatch, capsys):
    heat = Simulation("u_t = 0.05*u_xx", "waves(1, 4)", 0.1, points=(32,), substeps=1)
    monkeypatch.setattr(command, "windows", lambda which: {"heat": Window("heat", "clean", heat)})
    command.main(out=tmp_path / "table.csv")
    (found,) = pd.read_csv(tmp_path / "table.csv").itertuples()
    assert (found.true_equation, found.verdict) == (True, "identified")
    assert found.error_32 < 1e-4
    first = capsys.readouterr().out
    monkeypatch.delattr(scoring, "measure")
    command.main(out=tmp_path / "table.csv")
    assert capsys.readouterr().out == first
