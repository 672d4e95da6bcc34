"""What the report opens with: the size, and the winner on each data set."""

import html
import re

import pandas as pd
import pytest
import yaml

from own_study import MINE, TANK, write_curve, write_own_study
from pdecast.experiments.rivals import RIVALS
from pdecast.forecasters.methods import METHODS
from pdecast.report import glossary, speed
from pdecast.report.page import write_report
from pdecast.report.results import Results
from pdecast.report.size import size_of
from pdecast.report.standings import standings_of
from pdecast.report.table import in_prose
from planning import STUDIES


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.partition("<main>")[2])).split())


def test_a_users_own_data_and_model_come_first_and_no_claim_is_listed(own_report):
    page = own_report.read_text("utf-8")
    words, interval = words_of(page), r"\([\d.]+ to [\d.]+(, unpaired)?\)"
    cards = [
        rf"{re.escape(TANK)} yours unet wins at t\+16, 3.00× {interval} below {MINE}\.",
        rf"{MINE} is number 2 of 4, with 3.00× {interval} the lowest error\.",
        rf"burgers terms and auto tie at t\+16, 4.00× {interval} below {MINE}\.",
    ]
    assert re.search(" ".join(cards), words)
    assert re.search(rf"PDF \S+ {MINE} \(yours\)", words)
    assert not re.search("[Cc]laim|reproduction|paper are|authors'", words)
    assert TANK not in page


def test_the_size_is_that_of_the_main_experiment_and_not_of_a_side_run(own_report):
    assert size_of(Results(own_report.parent)).line == (
        "2 data sets on grids of 12 to 12×10 cells, with 8 test trajectories each; in joint, "
        f"{MINE} (3,400 weights, 1.0 min) and unet (1,200 weights, 1.5 min) trained on 500 samples."
    )


def test_a_margin_is_the_paired_one_where_the_two_have_met(own_report):
    folder = own_report.parent
    winners = pd.read_csv(folder / "tables/head_to_head/winners-all.csv", index_col=0)
    pairs = pd.read_csv(folder / "comparisons.csv").set_index(
        ["dataset", "horizon", "model", "against_model"]
    )
    paired = pairs.sort_index().loc[(TANK, 16, MINE, "unet"), ["ratio", "ci_low", "ci_high"]]
    shown = winners.loc[f"{TANK}, t+16", ["Margin", "Margin, low", "Margin, high"]]
    assert shown.tolist() == pytest.approx(paired.squeeze().tolist(), abs=0.005)
    assert winners["Margin, note"].fillna("").tolist() == ["", "", "unpaired", "unpaired"]


def test_entries_that_were_scored_in_another_way_do_not_compete(tmp_path, description):
    folder = write_own_study(tmp_path, description, side={"windows": 1})
    _, burgers = standings_of(Results(folder))
    assert burgers.best()["model"].tolist() == [MINE, "unet", "linear", "persistence"]

    # The user's own model stays, whichever of the two was scored in the usual way.
    results = Results(folder)
    experiments = results.study["experiments"]
    experiments["side"]["evaluation"], experiments["joint"]["evaluation"] = {}, {"windows": 1}
    assert standings_of(results)[1].best()["model"].iloc[0] == MINE


@pytest.mark.parametrize(
    ("side", "chosen", "winner"),
    [({5: 0.1}, "side", MINE), ({4: 0.1, 5: 0.3}, "joint", "unet"), ({}, "joint", "unet")],
)
def test_of_a_methods_runs_the_best_on_validation_competes_whatever_its_test_error(
    tmp_path, description, side, chosen, winner
):
    folder = write_own_study(tmp_path, description)
    write_curve(folder, "joint-unet", TANK, {5: 0.2})
    write_curve(folder, "side-unet", TANK, side)
    best = standings_of(Results(folder))[0].best().set_index("model")
    assert (best.loc["unet", "trained_in"], best.index[0]) == (chosen, winner)


@pytest.mark.parametrize(
    ("figure", "said"), [("6.84e+05", "684,000"), ("12345", "12,300"), ("3.00", "3.00")]
)
def test_a_large_margin_is_written_out(figure, said):
    assert in_prose(figure) == said


def test_on_a_field_that_never_changes_all_methods_tie(tmp_path, description):
    folder = write_own_study(tmp_path, description)
    for name, columns in {"metrics.csv": {"value": 0}, "comparisons.csv": {"ratio": None}}.items():
        table = pd.read_csv(folder / name).assign(ci_low=0, ci_high=0, **columns)
        table.to_csv(folder / name, index=False)
    results = Results(folder, ["persistence"])
    words = words_of(write_report(results).read_text("utf-8"))
    assert "burgers persistence and linear tie at t+16." in words


def test_over_several_seeds_an_error_is_the_mean_that_the_ratios_take(as_published):
    results = Results(as_published(scatter=0.3))
    rows = results.metrics
    rows.loc[(rows["seed"] == 1) & (rows["model"] == "avit"), "value"] *= 3
    first = rows.query("model == 'avit' and metric == 'nrmse'").iloc[0]
    mean = results.mean_of(*first[["experiment", "dataset", "model", "variant", "horizon"]])
    assert (mean.value, mean.seeds) == (pytest.approx(2 * first["value"]), 2)


def test_every_shipped_method_experiment_and_setting_has_its_line():
    assert glossary.METHODS.keys() == {*METHODS, *RIVALS}
    for path in STUDIES.glob("*.yaml"):
        for name, its in yaml.safe_load(path.read_text()).get("experiments", {}).items():
            vary = (its or {}).get("vary", [])
            grids = vary if isinstance(vary, list) else [vary]
            assert name in glossary.EXPERIMENTS
            assert {key for grid in grids for key in grid} <= glossary.SETTINGS.keys()


@pytest.mark.parametrize("has_errors", [True, False])
def test_a_benchmark_is_one_row_with_or_without_a_baseline(has_errors):
    rows = pd.DataFrame(
        [
            ("forecast", "baseline", 6, 1, 0.2),
            ("forecast", "ours", 2, 3, 0.1),
            ("backtest", "ours", 5, None, None),
            ("backtest", "python", 4, None, None),
        ],
        columns=["benchmark", "variant", "seconds", "speedup", "nrmse"],
    ).assign(size="a=1;b=2", device="cpu")
    rows = rows if has_errors else rows.drop(columns="nrmse")
    header, first, second = speed.main_table(rows).csv_rows()
    assert header[1:4] == ["Speed-up", "Seconds", "Seconds, baseline"]
    assert first == [
        "forecast (a=1, b=2)",
        "3.00",
        "2.00",
        "6.00",
        *["0.100", "0.200"] * has_errors,
    ]
    assert second[1:4] == ["", "5.00", ""]
    assert list(speed.other_table(rows).rows) == ["backtest (a=1, b=2): python"]
