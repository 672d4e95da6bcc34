"""speed.csv, arranged for reading."""

from typing import Any

import pandas as pd

from pdecast.report.table import Cell, Table

MEASURES = {"seconds": "Seconds", "peak_mb": "Peak MB", "nrmse": "NRMSE"}
MAIN = {"ours": "{}", "baseline": "{}, baseline"}


def main_table(speed: pd.DataFrame) -> Table:
    """A row for each benchmark and size, with ours beside the baseline."""
    cells = []
    for row in _rows(speed, main=True):
        measures = {MAIN[row["variant"]].format(MEASURES[k]): row.get(k) for k in MEASURES}
        if row["variant"] == "ours":
            measures["Speed-up"] = row["speedup"]
        cells += [(_case(row, speed), *each) for each in _known(measures)]
    paired = (form.format(title) for title in MEASURES.values() for form in MAIN.values())
    return Table.of("Benchmark", cells, order=["Speed-up", *paired])


def other_table(speed: pd.DataFrame) -> Table:
    """A row for each of the other variants."""
    titles = {"speedup": "Speed-up"} | MEASURES
    cells = (
        (f"{_case(row, speed)}: {row['variant']}", *each)
        for row in _rows(speed, main=False)
        for each in _known({title: row.get(key) for key, title in titles.items()})
    )
    return Table.of("Benchmark", cells, order=list(titles.values()))


def _rows(speed: pd.DataFrame, *, main: bool) -> list[Any]:
    return [row for row in speed.to_dict("records") if (row["variant"] in MAIN) == main]


def _case(row: Any, speed: pd.DataFrame) -> str:
    device = f" on {row['device']}" if speed["device"].nunique() > 1 else ""
    return f"{row['benchmark']}{device} ({row['size'].replace(';', ', ')})"


def _known(measures: dict[str, Any]) -> list[tuple[str, Cell]]:
    return [(title, Cell.of(value)) for title, value in measures.items() if pd.notna(value)]
