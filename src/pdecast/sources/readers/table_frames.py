"""Tables with a block of rows or a group of columns for each frame, made into long tables."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.table_matrix import LEAST_NUMBERED
from pdecast.sources.readers.table_text import DATE, NUMBER, Table, name_and_unit, parsed_dates

# As in `0.5`, `t=0.5`, a date, or COMSOL's `T (K) @ t=0.5`.
TIMED_COLUMN = re.compile(rf"(?:(.*?) *@ *)?((?:t|time) *= *)?({DATE}|{NUMBER})(?: *[a-z]+)?")


def with_frames_down(table: Table, path: Path) -> Table:
    """The table itself, if it is of neither kind."""
    return _from_column_groups(table, path) or _from_row_blocks(table) or table


def _from_column_groups(table: Table, path: Path) -> Table | None:
    """A row for each point: its coordinates, and then its values at each time."""
    start = next((i for i, name in enumerate(table.names) if role_of(name) != "space"), 0)
    found = [match for name in table.names[start:] if (match := TIMED_COLUMN.fullmatch(name))]
    if not start or len(found) < max(2, len(table.names) - start):
        return None
    fields, labels, texts = (
        pd.Series(each) for each in zip(*(m.groups("") for m in found), strict=True)
    )
    are_dates = texts.str.fullmatch(DATE).all()
    # Bare numbers beside `x` may as well be the `y` of one frame.
    if start == 1 and not (are_dates or labels.all()):
        return None
    times = parsed_dates(texts, path) if are_dates else texts.str.replace(",", ".").astype(float)
    groups = [np.flatnonzero(fields == name) for name in fields.unique()]
    if not all(np.array_equal(times[group], times[groups[0]]) for group in groups):
        return None
    points = table.cells.iloc[np.tile(np.arange(len(table.cells)), len(groups[0])), :start]
    values = [table.cells.iloc[:, start + group].to_numpy().ravel("F") for group in groups]
    columns = [times[groups[0]].repeat(len(table.cells)), *(points[c] for c in points), *values]
    names, units = zip(*(name_and_unit(name or "u") for name in fields.unique()), strict=True)
    return replace(
        table,
        cells=pd.DataFrame(dict(enumerate(map(np.asarray, columns))), points.index),
        names=["time", *table.names[:start], *names],
        units=["", *table.units[:start], *units],
    )


def _from_row_blocks(table: Table) -> Table | None:
    """Blocks that list the same points again, as gnuplot's data sets do."""
    count, times = table.blocks()
    is_narrow = 1 < len(table.names) < LEAST_NUMBERED or role_of(table.names[0]) == "space"
    if not (count and is_narrow):
        return None
    blocks = table.cells.to_numpy().reshape(count, -1, len(table.names))
    repeats = (blocks == blocks[0]).all(axis=(0, 1))
    is_level = (blocks == blocks[:, :1]).all(axis=(0, 1))
    # A column that has one value in each block is their time already, or another coordinate.
    if not repeats[0] or is_level[0] or (is_level & ~repeats).any():
        return None
    cells = table.cells.rename(columns=lambda column: column + 1)
    cells.insert(0, 0, np.repeat(np.arange(count) if times is None else times, blocks.shape[1]))
    notes = ["each block of lines is a frame, and they are 1 apart; --dt sets it"]
    return replace(
        table,
        cells=cells,
        names=["time", *table.names],
        units=["", *table.units],
        notes=[*table.notes, *notes * (times is None)],
    )
