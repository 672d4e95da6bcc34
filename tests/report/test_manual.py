"""The manual's result tables, against the committed results."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pdecast.report.manual.cells import two_digits
from pdecast.report.manual.pages import PLACE, TABLES, outdated

ROOT = Path(__file__).parents[2]


def test_every_table_stands_once_and_is_up_to_date():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert sorted(name for _, name in PLACE.findall(manual)) == sorted(TABLES)
    assert not outdated(ROOT), "run python -m pdecast.report.manual"


def test_a_new_result_changes_its_cell_and_nothing_else(tmp_path):
    for folder in ("docs", "results/reference"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.html"))
    path = tmp_path / "results/reference/held-out.csv"
    rows = pd.read_csv(path)
    rows.loc[0, "t+32"] = 0.777
    rows.to_csv(path, index=False)

    ((page, text),) = outdated(tmp_path).items()
    cells = zip(page.read_text("utf-8").split("|"), text.split("|"), strict=True)
    assert [new for old, new in cells if old != new] == [" 0.78 "]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (1.04e-4, "1.0e-4"),
        (3e-10, "3.0e-10"),
        (0.1, "0.10"),
        (9.97, "10"),
        (433.2, "433"),
    ],
)
def test_a_figure_has_two_digits(value, text):
    assert two_digits(value) == text


def test_the_reference_results_are_under_25_megabytes():
    files = filter(Path.is_file, ROOT.glob("results/reference/**/*"))
    assert sum(file.stat().st_size for file in files) < 25e6
