"""Find the table in a text file, under its titles and comments, and parse its cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_VALUES_IN_MEMORY, check_bytes, check_size
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.numbering import TIME_IN_TITLE

# A value takes at least a digit and a separator.
MAX_BYTES = 2 * MAX_VALUES_IN_MEMORY
MAX_COLUMNS = 2**16
# A space stands for any run of white space. Of two that fit alike, the first is taken.
SEPARATORS = ";\t|, "
NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][A-Z][a-z]{2}[- ]\d{2,4}"
DATE = rf"(?:{DAY})(?:[T ]\d[\d:.+\-Z APM]*)?|\d{{4}}-\d\d"
MISSING = ["", "nan", "NaN", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None"]
VALUE = re.compile(rf"{NUMBER}|{DATE}|[-+]?[iI]nf|{'|'.join(MISSING[1:])}")
# A spreadsheet's errors, such as #DIV/0!, are cells.
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//)+")
FORTRAN_EXPONENT = re.compile(r"[dD](?<=[\d.].)(?=[-+]\d)")
UNITS = re.compile(r"(?s)(.+?)\s*(?:[(\[](.*)[)\]])?")


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame
    """Numbers, dates or text, by the number of their line and of their column."""
    names: list[str]
    """Of each column, and empty where it has none."""
    units: list[str]
    title: str = ""
    """The lines above the values."""
    notes: list[str] = field(default_factory=list)
    times: dict[int, float] = field(default_factory=dict)
    """From titles and comments such as `# t = 0.5`, by the number of their line."""

    def attrs(self, column: int) -> dict[str, str]:
        return {"units": self.units[column]} if self.units[column] else {}

    def blocks(self) -> tuple[int, np.ndarray | None]:
        """How many equal blocks the rows come in, if three or more, and their titles' times."""
        lines = self.cells.index.to_numpy()
        titled = dict(
            zip(np.searchsorted(lines, list(self.times)), self.times.values(), strict=True)
        )
        titled.pop(len(lines), None)
        gaps = np.diff(lines, prepend=lines[0])
        # gnuplot has one blank line between a frame's rows, and two between frames.
        for starts in (list(titled), *([0, *np.flatnonzero(gaps > least)] for least in (2, 1))):
            lengths = np.diff([*starts, len(lines)])
            if len(starts) > 2 and lengths.min() * len(starts) == len(lines) > len(starts):
                is_timed = starts == list(titled) and len(set(titled.values())) == len(starts)
                return len(starts), np.array(list(titled.values())) if is_timed else None
        return 0, None


def read_table(path: Path) -> Table:
    check_bytes(path, MAX_BYTES, "save it in a binary format, or as one file per frame")
    lines = enumerate(_text_of(path).split("\n"), 1)
    rows = {n: line for n, line in lines if line.strip(SEPARATORS + '"')}
    body = {n: line for n, line in rows.items() if not COMMENT.match(line)}
    # Titles are at the top, so the second half shows what the table's rows are like.
    later = list(body.values())[len(body) // 2 :]
    sample = later[:: len(later) // 16 + 1]
    separator = _separator(sample, next(iter(body.values()), ""), path)
    shape = _Shape.of([_cells(line, separator) for line in sample])
    check_size(f"a row of {path}", shape.width, "save it in a binary format", MAX_COLUMNS)

    first = next((n for n in body if shape.fits(_cells(body[n], separator))), None)
    if first is None:
        raise PdecastError(f"{path} holds no table of real numbers")
    last = next(n for n in reversed(body) if shape.fits(_cells(body[n], separator), whole=False))
    times = {
        n: float(found[0])
        for n, line in rows.items()
        if ("=" in line or ":" in line) and len(found := TIME_IN_TITLE.findall(line)) == 1
        if n not in body or not shape.fits(_cells(line, separator))
    }
    above = [line for n, line in rows.items() if n < first and n not in times]
    # Files that were put end to end repeat their header.
    data = {
        n: line
        for n, line in body.items()
        if first <= n <= last and n not in times and line not in above[-2:]
    }
    width = _common_width(data, separator, shape.width, path)
    cells = _parsed(data, separator, width, path)
    header = _header(above, separator, cells.notna().any().to_numpy())

    used = np.flatnonzero(cells.notna().any().to_numpy() | (np.array(header) != ""))
    kept = slice(used[0], used[-1] + 1) if used.size else slice(None)
    names, units = map(list, zip(*map(name_and_unit, header[kept]), strict=True))
    notes = [f"what follows line {last} of {path.name} is not data"] if last < max(body) else []
    cells = cells.iloc[:, kept].set_axis(range(len(names)), axis="columns")
    title = "\n".join(line for n, line in rows.items() if n < first)
    return Table(cells, names, units, title, notes, times)


def name_and_unit(heading: str) -> tuple[str, str]:
    return (match[1], match[2] or "") if (match := UNITS.fullmatch(heading)) else ("", "")


@dataclass(frozen=True)
class _Shape:
    """What a row of data looks like."""

    width: int
    """Up to the last column that has anything in it."""
    numeric: frozenset[int]

    @classmethod
    def of(cls, sample: list[list[str]]) -> "_Shape":
        values = Counter(i for row in sample for i, c in enumerate(row) if VALUE.fullmatch(c))
        filled = Counter(i for row in sample for i, cell in enumerate(row) if cell)
        usual = Counter(map(len, sample)).most_common(1)[0][0] if sample else 0
        width = min(max(filled, default=-1) + 1, usual)
        return cls(width, frozenset(i for i in values if 2 * values[i] >= filled[i]))

    def fits(self, row: list[str], whole: bool = True) -> bool:
        kinds = [bool(VALUE.fullmatch(c)) for i, c in enumerate(row) if c and i in self.numeric]
        is_long = len(row) >= self.width or not whole
        # A word in the corner heads a row of coordinates. A mistyped number does not.
        is_typo = len(kinds) == len(self.numeric) > 2 and re.search(
            r"^#|(?<![_a-zA-Z])(?<!: )\d\W*$", row[0]
        )
        starts_well = bool(kinds) and bool(kinds[0] or is_typo)
        return is_long and starts_well and 2 * sum(kinds) >= len(kinds)


def _text_of(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise PdecastError(f"{path} is not UTF-8 text; save it with that encoding")
    if text.startswith("# Created by Octave") and text.count("# name:") > 1:
        raise PdecastError(f"{path} is in Octave's own text format; save it with -v7")
    return FORTRAN_EXPONENT.sub("e", text.replace("−", "-"))


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [c.strip() for c in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _separator(sample: list[str], top: str, path: Path) -> str:
    """The one that makes numbers of most of the text."""

    def explained(separator: str) -> int:
        cells = (cell for line in sample for cell in _cells(line[:1000], separator))
        return sum(len(cell) for cell in cells if VALUE.fullmatch(cell))

    # `1,5` alone on each line is one number or two.
    if sample and all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in sample):
        if not VALUE.fullmatch(top.strip()):
            return "," if "," in top else ";"
        if not any(re.search(r",0\d|^-0,", line) for line in sample):
            raise PdecastError(
                f"in {path}, the comma of {sample[0].strip()} may be a decimal comma or a "
                "separator; add a header that names the columns"
            )
    return max(SEPARATORS, key=explained)


def _common_width(data: dict[int, str], separator: str, least: int, path: Path) -> int:
    """Rows may differ only in the empty cells at their ends."""
    counts = [len(_cells(line, separator)) for line in data.values()]
    usual = Counter(counts).most_common(1)[0][0]
    for number, count in zip(data, counts, strict=True):
        if count < least or (count > usual and any(_cells(data[number], separator)[usual:])):
            cause = "; is it truncated?" if number == max(data) and count < least else ""
            raise PdecastError(
                f"line {number} of {path} has {count} cells, and most lines {usual}{cause}"
            )
    return max(counts)


def _parsed(data: dict[int, str], separator: str, width: int, path: Path) -> pd.DataFrame:
    text = "\n".join(data.values())
    comma = r'"[-+]?\d+,\d+(?![\d.,])' if separator == "," else r"\d,\d+(?![\d.,])"
    decimal = "," if re.search(comma, text) else "."
    cells = pd.read_csv(
        io.BytesIO(text.encode()), sep=r"\s+" if separator == " " else separator, decimal=decimal,
        names=range(width), index_col=False, na_values=MISSING, keep_default_na=False,
        skipinitialspace=True, float_precision="round_trip", low_memory=False,
    )  # fmt: skip
    if len(cells) < len(data):
        raise PdecastError(f"{path} has a quoted cell of several lines; remove its line breaks")
    cells.index = pd.Index(data)
    for column in cells.select_dtypes(exclude="number"):
        cells[column] = _converted(cells[column], decimal, path)
    return cells


def _converted(column: pd.Series, decimal: str, path: Path) -> pd.Series:
    """A column in which pandas met text: dates, labels, or numbers with a fault among them."""
    texts = column.dropna().astype(str).str.strip()
    texts = texts[~texts.isin(MISSING)]
    if len(texts) and texts.str.fullmatch(DATE).all():
        return parsed_dates(texts, path)
    if texts.str.match(r"[-+($€£]*[.,]?\d").mean() < 0.5:
        return texts
    # One column may keep its points, as an index does. They could also separate thousands.
    if not texts.str.contains(r",|^[-+]?[1-9]\d{0,2}\.\d{3}$").any():
        decimal = "."
    other = "." if decimal == "," else ","
    plain = texts.str.replace(other, "?").str.replace(decimal, ".")
    if (wrong := pd.to_numeric(plain, errors="coerce").isna()).any():
        line = wrong.idxmax()
        cure = f"; keep to the decimal mark {decimal!r}, and do not separate thousands"
        raise PdecastError(
            f"line {line} of {path} has {texts[line]!r} in place of a number"
            + (cure if re.search(rf"\d[{other}\s']\d", texts[line]) else "")
        )
    return plain.astype(float)


def parsed_dates(texts: pd.Series, path: Path) -> pd.Series:
    distinct, readings = texts.drop_duplicates(), []
    year_last = ["%d.%m.%Y", "%d-%m-%Y", "%d-%b-%Y", "%d %b %Y", "%d/%m/%Y", "%m/%d/%Y"]
    patterns = ["%Y-%m-%d", "%Y/%m/%d", *year_last, *(p.replace("Y", "y") for p in year_last)]
    clocks = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
    for formats in [["ISO8601"], *([day + clock for clock in clocks] for day in patterns)]:
        tried = (pd.to_datetime(distinct, format=f, errors="coerce", utc=True) for f in formats)
        dates = reduce(pd.Series.fillna, tried)
        if dates.notna().all():
            readings.append(dates.dt.tz_localize(None).set_axis(distinct))
    cure = "write dates as 2024-12-31"
    if not readings:
        raise PdecastError(f"the dates in {path}, such as {texts.iloc[0]}, cannot be read; {cure}")
    if (differ := readings[0] != readings[-1]).any():
        raise PdecastError(
            f"the dates in {path} are ambiguous: {differ.idxmax()} may begin with the day or the "
            f"month; {cure}"
        )
    return texts.map(readings[0])


def _header(above: list[str], separator: str, filled: np.ndarray) -> list[str]:
    """The nearest line that names an axis, or else the one just above, if it is no comment."""
    needed = np.flatnonzero(filled).max(initial=0) + 1
    fitting = []
    # pandas may name the rows' axis on a line of its own, under that of the columns.
    corner = [_cells(above[-2], separator)[0], above[-1].rstrip(SEPARATORS)] if above[1:] else []
    if corner and all(map(role_of, corner)):
        above = [f"{corner[1]}\\{above[-2]}"]
    for line in above[:-4:-1]:
        comment = COMMENT.match(line)
        # The spaces in `T (K) @ t=0` separate nothing.
        bare = re.sub(r"\s+(?=[(\[@])|(?<=@)\s+", "", line[comment.end() :] if comment else line)
        for each in (separator, " ", ",") if comment else separator:
            cells = _cells(bare, each)
            # R leaves the column of row names without a name.
            cells = ["", *cells] if len(cells) == needed - 1 > 1 and not comment else cells
            cells += [""] * (len(filled) - len(cells))
            named = [cell for cell, used in zip(cells, filled, strict=False) if used]
            if all(named[1:]) and any(named) and not any(cells[len(filled) :]):
                words = (re.split(r"[^A-Za-z_]", cell)[0] for cell in named)
                if any(role_of(word) in ("time", "space") for word in words):
                    return cells[: len(filled)]
                if not comment and line == above[-1]:
                    fitting.append(cells[: len(filled)])
    return fitting[0] if fitting else [""] * len(filled)
