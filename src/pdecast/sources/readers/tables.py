"""CSV and other text: a long table with a row for each point, or a matrix."""

from pathlib import Path

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.numbering import time_in_title
from pdecast.sources.readers.table_long import from_rows, key_columns
from pdecast.sources.readers.table_matrix import from_matrix
from pdecast.sources.readers.table_text import read_table


def read(path: Path, choices: Choices) -> xr.Dataset:
    table = read_table(path)
    if len(table.cells.select_dtypes("number").columns) == 0:
        raise PdecastError(f"{path} holds no table of real numbers")
    keys = key_columns(table, choices, path)
    dataset = from_rows(table, keys, path) if keys else from_matrix(table, choices, path)
    dataset.attrs["assumed"] = [*table.notes, *dataset.attrs["assumed"]]
    return dataset.assign_attrs(time_in_title(table.title))
