"""Tables and figures as files, whatever the names in them."""

import csv
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

from pdecast.report.gallery import Gallery
from pdecast.report.style import Palette, as_typed, grid_of_panels
from pdecast.report.table import Cell, Table
from pdecast.report.tables import swap_table

names = st.text("ab \\{}$&#^_~%[]*<>|-=+@'\",;/.\n", min_size=1)


def table_of(name):
    return Table(name, [name], {name: [Cell.of(-0.5, -1, 2e-7, bold=True)]})


@given(names)
def test_no_name_becomes_a_formula_in_a_spreadsheet(name):
    header, row = table_of(name).csv_rows()
    for text in (*header, row[0]):
        assert not re.match(r"\s*[=+@-]", text) or re.fullmatch(r"[-+]\.+", text)
    assert row == [row[0], "-0.500", "-1.00", "2.00e-07"]
    assert row[0].endswith(name)


@given(names)
def test_no_name_becomes_a_command_in_latex(name):
    line = table_of(name).latex().splitlines()[2].removesuffix(r" \\")
    plain = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|-\{\}", "", line)
    assert re.fullmatch(r"\{[^\\{}$&#^_~%<>|]*\} & [^\\{}$&#^_~%<>|]*", plain)


@pytest.mark.parametrize(
    ("low", "high", "shown"),
    [(1, 2, ("1.00", "2.00")), (1.0001, 1.0003, ("1.0001", "1.0003")), (1, 1, ("", ""))],
)
def test_no_interval_is_shown_without_width(low, high, shown):
    cell = Cell.of(low, low, high)
    assert (cell.low, cell.high) == shown


def test_the_interval_of_a_swap_is_that_of_the_paired_difference():
    row = {"dataset": "waves", "horizon": 1, "label": "icnpde", "own": 0.1, "penalty": 0.1}
    swaps = pd.DataFrame([row | {"penalty_low": -0.2, "penalty_high": 0.5}])
    table = swap_table(swaps, pd.DataFrame(columns=["dataset", "horizon", "value"]))
    cells = dict(zip(table.columns, *table.rows.values(), strict=True))
    assert (cells["ratio"], cells["difference"]) == (Cell("2.00"), Cell("0.100", "-0.200", "0.500"))


def test_a_name_is_not_taken_for_mathematics():
    with pytest.raises(ValueError, match="frac"):
        MathTextParser("path").parse(r"$\frac$")
    figure, (axes,) = grid_of_panels(1)
    axes.set_title(as_typed(r"$\frac$"))
    figure.draw_without_rendering()


def test_files_stay_in_their_folder_and_apart(tmp_path):
    names = ["../../up", "a b", "a_b", "A;B", "$(ls)"]
    with Gallery(tmp_path / "study") as gallery:
        files = [gallery.table(table_of(each), each, "errors", each).file for each in names]
    assert len(set(files)) == len(names)
    assert all(re.fullmatch(r"tables/\w+/errors-\w+\.csv", each) for each in files)
    assert [pd.read_csv(tmp_path / "study" / each).iloc[0, 0] for each in files] == names


@pytest.mark.parametrize(("panels", "millimetres"), [(1, 89), (5, 183)])
def test_a_figure_is_one_or_two_columns_wide(tmp_path, panels, millimetres):
    with Gallery(tmp_path) as gallery:
        exhibit = gallery.figure(grid_of_panels(panels)[0], "joint", "growth")
    points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / exhibit.file).read_bytes())[1]
    assert float(points) / 72 * 25.4 == pytest.approx(millimetres, abs=0.5)


def test_the_next_report_replaces_its_own_files_and_no_others(tmp_path):
    with Gallery(tmp_path) as gallery:
        old = tmp_path / gallery.table(table_of("a"), "joint", "errors", "old").file
    mine = old.with_name("mine.csv")
    mine.write_text("kept")
    with (tmp_path / "tables/captions.csv").open("a") as index:
        csv.writer(index).writerow(["../precious.txt", ""])
    (tmp_path / "precious.txt").write_text("kept")
    with Gallery(tmp_path):
        pass
    assert not old.exists()
    assert mine.read_text() == (tmp_path / "precious.txt").read_text() == "kept"


def test_every_method_has_a_colour_of_its_own():
    palette = Palette(["icnpde", "avit", "mine", "yours", "big", "small"], ["big", "small"])
    del palette["llm"]
    assert len(set(palette.values())) == len(palette)
