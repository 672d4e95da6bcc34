"""CSV and other text: a long table with a row for each point, or a matrix."""

import re
from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.numbering import time_in_title
from pdecast.sources.readers.table_frames import with_frames_down
from pdecast.sources.readers.table_long import from_rows, key_columns
from pdecast.sources.readers.table_matrix import from_matrix
from pdecast.sources.readers.table_text import NUMBER, Table, read_table

# In the title of an ESRI grid.
NO_DATA = re.compile(rf"(?i)NODATA_value\s+({NUMBER})")


def read(path: Path, choices: Choices) -> xr.Dataset:
    return from_table(read_table(path), choices, path)


def from_table(table: Table, choices: Choices, path: Path) -> xr.Dataset:
    if len(table.cells.select_dtypes("number").columns) == 0:
        raise PdecastError(f"{path} holds no table of real numbers")
    table = with_frames_down(table, path)
    keys = key_columns(table, choices, path)
    dataset = from_rows(table, keys, path) if keys else from_matrix(table, choices, path)
    dataset.attrs["assumed"] = [*table.notes, *dataset.attrs["assumed"]]
    if match := NO_DATA.search(table.title):
        dataset = dataset.where(dataset != float(match[1].replace(",", ".")))
    return dataset.assign_attrs(time_in_title(table.title))
