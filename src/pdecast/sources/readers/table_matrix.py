"""A table that is a matrix of values, perhaps with coordinates along its top and its side."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.coordinates import is_monotonic
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.table_text import NUMBER, Table

COUNTERS = re.compile(r"(?i)|[ijk]|i[xyzt]|id|idx|index|row|node|unnamed: \d+")
NUMBERED = re.compile(rf"(.*?)[_ =]*({NUMBER})\D*")
# Fewer columns such as `u1`, `u2` and `u3` are fields.
LEAST_NUMBERED = 6

type Coords = dict[str, xr.Variable]


def from_matrix(table: Table, choices: Choices, path: Path) -> xr.Dataset:
    cells, names, notes = table.cells, list(table.names), []
    if not any(names) and len(cells) > 2 and (top := _top_row(cells)) is not None:
        cells, names = cells.iloc[1:], top
        notes.append("the first row is taken as the columns' coordinates")
    across = ""
    # `t\x` in the corner names both axes.
    if len(corner := re.split(r"\s*[\\/]\s*", names[0])) == 2 and all(map(role_of, corner)):
        names[0], across = corner
    start = int(len(names) > 1 and _is_margin(cells, names))
    # An index may stand before the coordinates.
    if start and len(names) > 2 and (any(names) or counts_up(cells[0].to_numpy())):
        start += _is_margin(cells.iloc[:, 1:], names[1:])
    if len(texts := cells.iloc[:, start:].select_dtypes(exclude="number").columns):
        raise PdecastError(f"column {texts[0] + 1} of {path} holds text or dates; remove it")
    values = cells.iloc[:, start:].to_numpy(float)
    words = [name for name in names[start:] if not re.fullmatch(NUMBER, name)]
    if 0 < 2 * len(words) < values.shape[1]:
        raise PdecastError(f"the header of {path} has {words[0]!r} among its coordinates")

    down = "dim_0"
    coords: Coords = {}
    if start:
        down, coords = _side(cells[start - 1], names[start - 1], table.attrs(start - 1), path)
        if down == "dim_0":
            notes.append("the first column is taken as the rows' coordinates")
    is_timeless = role_of(down) != "time" and choices.time_axis is None
    # A few columns are the fields of one frame, if they are named or stand beside its points.
    if is_timeless and coords and not any(names):
        words = [f"u{place}" for place in range(values.shape[1])]
    if (
        is_timeless
        and all(words)
        and not numbered_columns(words)
        and 0 < len(set(words)) == values.shape[1] < LEAST_NUMBERED
    ):
        fields = {name: (down, column) for name, column in zip(words, values.T, strict=True)}
        return xr.Dataset(fields, coords, {"assumed": notes})
    count, times = table.blocks()
    if count and not start and len(cells) == len(table.cells):
        frames = np.stack(np.split(values, count)).squeeze()
        return xr.Dataset(
            {"u": (("time", "dim_0", "dim_1")[: frames.ndim], frames)},
            {} if times is None else {"time": times},
            {"assumed": ["each block of lines is a frame"]},
        )
    if 1 in values.shape:
        return xr.Dataset({"u": ("dim_0", values.ravel())}, attrs={"assumed": notes})
    dataset = _by_columns(values, names[start:], down, across)
    return dataset.assign_coords(coords).assign_attrs(assumed=notes)


def _side(column: pd.Series, name: str, attrs: dict[str, str], path: Path) -> tuple[str, Coords]:
    """The rows' axis, and its coordinates unless they merely count."""
    points = column.to_numpy()
    if 2 * column.nunique() <= len(points):
        raise PdecastError(
            f"the rows of {path} repeat their {name or 'first column'}; save one matrix, or a long "
            "table with a column for the time and for each coordinate"
        )
    is_named = not (COUNTERS.fullmatch(name) or re.fullmatch(NUMBER, name))
    dim = "time" if points.dtype.kind == "M" else name if is_named else "dim_0"
    has_points = points.dtype.kind in "iufM" and (is_named or not counts_up(points))
    return dim, {dim: xr.Variable(dim, points, attrs)} if has_points else {}


def _by_columns(
    values: Float[np.ndarray, "row column"], names: list[str], down: str, across: str
) -> xr.Dataset:
    """The columns' word names their axis, as in `x=0.5`, or their field, as in `u_7`."""
    everything = np.arange(len(names))
    groups = numbered_columns(names) or {"": (everything, everything)}
    word, (_, numbers) = next(iter(groups.items()))
    # Beside a column of times, `T1`, `T2`, ... are temperatures.
    role = (
        role_of(word) if len(groups) == 1 and not role_of(word) == role_of(down) == "time" else None
    )
    is_axis = role in ("time", "space")
    across = across or (word if is_axis else "x" if role_of(down) == "time" else "dim_1")
    fields = {
        word if word and not is_axis else "u": ((down, across), values[:, columns])
        for word, (columns, _) in groups.items()
    }
    return xr.Dataset(fields, {across: numbers} if role == "time" or not counts_up(numbers) else {})


def numbered_columns(names: list[str]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The places and the numbers of columns such as `x=0.5` or `u_7`, by their word."""
    found = [NUMBERED.fullmatch(name) for name in names]
    # An index or a time may come first.
    start = int(len(names) > LEAST_NUMBERED and found[0] is None)
    parts = [match.groups() for match in found[start:] if match]
    if not parts or len(parts) < len(names) - start:
        return {}
    words = np.array([word for word, _ in parts])
    numbers = np.array([number.replace(",", ".") for _, number in parts], float)
    groups = {
        str(word): (start + np.flatnonzero(words == word), numbers[words == word])
        for word in dict.fromkeys(words)
    }
    (word, (_, first)), *others = groups.items()
    is_axis = (not others and role_of(word) in ("time", "space")) or not word
    alike = all(np.array_equal(first, each) for _, (_, each) in others)
    return groups if alike and (is_axis or len(first) >= LEAST_NUMBERED) else {}


def _top_row(cells: pd.DataFrame) -> list[str] | None:
    """The first row as names, if it holds coordinates. Its corner is then empty or a filler."""
    if len(cells.select_dtypes("number").columns) < len(cells.columns) - 1:
        return None
    values = cells.iloc[:4].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if not holds_coordinates(values[:, 1:]):
        return None
    has_side = not holds_coordinates(values) or _is_margin(cells.iloc[1:], [""])
    return ["" if has_side and not i else repr(float(v)) for i, v in enumerate(values[0])]


def _is_margin(cells: pd.DataFrame, names: list[str]) -> bool:
    """Whether the first of these columns labels the rows."""
    first = cells.iloc[:, 0]
    if first.dtype.kind not in "iuf" or role_of(names[0]) in ("time", "space"):
        return True
    if numbered := numbered_columns(names):
        return not any(0 in columns for columns, _ in numbered.values())
    if any(names[1:]) and COUNTERS.fullmatch(names[0]):
        return True
    return holds_coordinates(
        cells.iloc[:, :4].apply(pd.to_numeric, errors="coerce").to_numpy(float).T
    )


def holds_coordinates(lines: Float[np.ndarray, "line point"]) -> bool:
    """Whether the first line holds coordinates: it runs one way, and is unlike the next lines."""
    if lines.dtype.kind not in "iuf" or lines.shape[1] < 3 or not is_monotonic(lines[0]):
        return False
    if len(lines) < 4 or counts_up(lines[0]):
        return len(lines) > 1
    if _is_a_transient(np.nan_to_num(np.diff(lines[:4], axis=0))):
        return False
    outer, inner = np.nan_to_num(np.abs(np.diff(lines[:4], 2, axis=0))).mean(axis=1)
    is_even = np.allclose(np.diff(lines[0]), lines[0, 1] - lines[0, 0], rtol=0.02, atol=0)
    return bool(outer > (1.5 if is_even else 10) * inner + 1e-4 * np.ptp(lines[0]))


def _is_a_transient(steps: Float[np.ndarray, "3 point"]) -> bool:
    """Whether the steps between lines point one way and shrink steadily, as a ramp's decay does."""
    first, second, third = np.abs(steps).sum(axis=1)
    is_aligned = steps[0] @ np.sign(steps[1]) > 0.5 * first
    return bool(is_aligned and third < second and first * third < 3 * second**2)


def counts_up(values: np.ndarray) -> bool:
    """Whether these are 0, 1, 2, ... or 1, 2, 3, ..."""
    is_number = values.dtype.kind in "iuf" and len(values) > 1
    return is_number and values[0] in (0, 1) and bool((np.diff(values) == 1).all())
