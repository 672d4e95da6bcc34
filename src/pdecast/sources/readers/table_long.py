"""A long table: a row for each point, with columns for its time, coordinates and values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.coordinates import PLAIN_AXES, is_mesh_name, not_a_box
from pdecast.sources.readers.lattice import Lattice, levels
from pdecast.sources.readers.names import role_of, stem
from pdecast.sources.readers.table_matrix import (
    COUNTERS,
    counts_up,
    holds_coordinates,
    numbered_columns,
)
from pdecast.sources.readers.table_text import Table

PARAVIEW = {"Points:0": "x", "Points:1": "y", "Points:2": "z"}
# A wider table is a matrix.
MAX_COLUMNS = 64


def key_columns(table: Table, choices: Choices, path: Path) -> list[int]:
    """The columns that say where a row belongs. A matrix has none."""
    return _named_keys(table, choices, path) or _leading_keys(table)


def from_rows(table: Table, keys: list[int], path: Path) -> xr.Dataset:
    cells = table.cells
    if (gaps := cells[keys].replace([np.inf, -np.inf], np.nan).isna().any(axis="columns")).any():
        raise PdecastError(f"line {gaps.idxmax()} of {path} lacks its time or a coordinate")
    named = [name for column in cells if (name := _name(table, column))]
    if twice := [name for name in named if named.count(name) > 1]:
        raise PdecastError(f"{path} has two columns called {twice[0]}")
    dims = {column: _name(table, column) or f"dim_{place}" for place, column in enumerate(keys)}
    lattice = Lattice.of({dim: cells[column].to_numpy() for column, dim in dims.items()})
    coords = {dim: xr.Variable(dim, lattice.axes[dim], table.attrs(c)) for c, dim in dims.items()}

    fields: dict[str, xr.Variable] = {}
    notes = []
    others = [column for column in cells if column not in keys and cells[column].notna().any()]
    for column in others:
        name, values = _name(table, column), cells[column].to_numpy()
        is_time = role_of(name) == "time" and name != "T"
        if (is_time or stem(name) in PLAIN_AXES) and len(levels(values)[0]) == 1:
            coords[name] = xr.Variable((), values[0], table.attrs(column))
        elif is_mesh_name(name) and column != others[-1]:
            raise not_a_box(f"{' and '.join([*dims.values(), name])} list scattered points")
        elif values.dtype.kind not in "iuf":
            notes.append(f"the column {name or column + 1} is left out, since it holds text")
        elif not (is_time or _is_counter(values, name)):
            unnamed = f"u{len(fields)}" if len(others) > 1 else "u"
            fields[name.replace(":", "_").replace("/", "_") or unnamed] = xr.Variable(
                list(dims.values()), lattice.gridded(values.astype(float)), table.attrs(column)
            )
    if not fields:
        raise PdecastError(f"{path} has columns for coordinates, and none with values")
    by_role = {role_of(dim): dim for dim in dims.values()}
    if (dim := by_role.get("field")) and len(fields) == 1:
        (field,), labels = fields.values(), coords.pop(dim).values
        fields = {str(label): field.isel({dim: place}) for place, label in enumerate(labels)}
    return xr.Dataset(_without_idle_axes(fields, by_role.get("time")), coords, {"assumed": notes})


def _name(table: Table, column: int) -> str:
    name = table.names[column]
    is_date = table.cells[column].dtype.kind == "M"
    return PARAVIEW.get(name, "time" if is_date and role_of(name) != "time" else name)


def _tell_rows_apart(table: Table, columns: Sequence[int]) -> bool:
    return bool(columns) and not table.cells.duplicated(columns).any()


def _heads_a_matrix(names: list[str]) -> bool:
    """As `x, u_0, u_1, ...` does, while in `t, x, u_0, u_1, ...` the numbered ones are fields."""
    numbered = numbered_columns(names[1:])
    are_fields = all(word and not role_of(word) for word in numbered)
    return bool(numbered) and not (are_fields and all(map(role_of, names[:2])))


def _named_keys(table: Table, choices: Choices, path: Path) -> list[int]:
    """`T` or `z` is a field, if the other columns suffice to tell the rows apart."""
    if len(table.names) > MAX_COLUMNS or _heads_a_matrix(table.names):
        return []
    names = {column: _name(table, column) for column in table.cells}
    chosen = [c for c, name in names.items() if name in (*choices.axes, choices.time_axis)]
    keys = [c for c, name in names.items() if role_of(name) not in (None, "wavenumber")]
    keys = sorted({*keys, *chosen})
    if not any(role_of(names[column]) == "space" or column in chosen for column in keys):
        return []

    def doubt(column: int) -> tuple[bool, bool, bool, int]:
        plain = stem(names[column]) in ("t", "time", "x", "y", "lon", "lat")
        return column not in chosen, names[column] == "T" or not plain, names[column] != "z", column

    if not _tell_rows_apart(table, keys):
        if _leading_keys(table):
            return []
        line, shown = table.cells.duplicated(keys).idxmax(), ", ".join(names[c] for c in keys)
        raise PdecastError(
            f"line {line} of {path} repeats the {shown} of an earlier line; remove one, or name "
            "the columns that tell them apart with --axes"
        )
    for column in sorted(keys, key=doubt, reverse=True):
        if _tell_rows_apart(table, others := [each for each in keys if each != column]):
            keys = others
    return keys if any(role_of(names[column]) != "time" for column in keys) else []


def _leading_keys(table: Table) -> list[int]:
    """The first columns, whatever their names, if they run through a grid."""
    rows = len(table.cells)
    if numbered_columns(table.names[1:]):
        return []
    for start in (0, 1) if counts_up(table.cells[0].to_numpy()) else (0,):
        points = 1
        for column in table.cells.columns[start : min(start + 5, len(table.names) - 1)]:
            points *= table.cells[column].nunique()
            keys = list(range(start, column + 1))
            varying = sum(table.cells[key].nunique() > 1 for key in keys)
            if varying > 1 and rows <= points < 1.5 * rows and _tell_rows_apart(table, keys):
                return [key for key in keys if table.cells[key].nunique() > 1]
    # A frame in 1D, as its points and its values.
    is_pair = len(table.names) == 2 and holds_coordinates(table.cells.to_numpy().T)
    return [0] if is_pair and role_of(_name(table, 0)) != "time" else []


def _is_counter(values: np.ndarray, name: str) -> bool:
    return bool(COUNTERS.fullmatch(name)) and (
        values.dtype.kind in "iu" if name else counts_up(values)
    )


def _without_idle_axes(fields: dict[str, xr.Variable], time: str | None) -> dict[str, xr.Variable]:
    """A long table repeats a static field in each frame, and a frame's total at each point."""
    if time is None:
        return fields
    reduced = {}
    for name, field in fields.items():
        for part in (field.isel({d: 0 for d in field.dims if d != time}), field.isel({time: 0})):
            if part.broadcast_equals(field):
                reduced[name] = part
                break
    return fields if len(reduced) == len(fields) else fields | reduced
