"""A table as the report shows it, and as CSV and LaTeX."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "\r": " "}
    | {"×": r"$\times$", "²": "$^2$", "θ": r"$\theta$", "−": "$-$"}
)
NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?")


def three_digits(value: float) -> str:
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e5 else f"{value:#.3g}"


def in_prose(figure: str) -> str:
    """A large figure of a cell, such as 6.84e+05, as a sentence has it: 684,000."""
    return f"{float(f'{float(figure):.3g}'):,.0f}" if 1000 <= float(figure) < 1e12 else figure


def grid_text(shape: Sequence[int]) -> str:
    return "×".join(map(str, shape))


@dataclass(frozen=True)
class Cell:
    value: str = ""
    low: str = ""
    high: str = ""
    warning: str = ""
    bold: bool = False
    note: str = ""
    links: tuple[tuple[str, str], ...] = ()
    """Anchors in the page with their texts, which it shows in place of the value."""

    @classmethod
    def of(
        cls,
        value: float,
        low: float = math.nan,
        high: float = math.nan,
        *,
        warning: str = "",
        bold: bool = False,
        note: str = "",
        form: Callable[[float], str] = three_digits,
    ) -> Self:
        """A narrow interval gets the digits that it needs. One of no width says nothing."""
        forms = form, *(f"{{:#.{digits}g}}".format for digits in (4, 5, 6))
        limits = ((each(low), each(high)) for each in forms if low < high)
        lower, upper = next((pair for pair in limits if pair[0] != pair[1]), ("", ""))
        return cls("" if math.isnan(value) else form(value), lower, upper, warning, bold, note)

    @property
    def remark(self) -> str:
        return ", ".join(filter(None, [self.note, self.warning]))


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: dict[str, list[Cell]]

    @classmethod
    def of(
        cls, title: str, cells: Iterable[tuple[str, str, Cell]], order: Sequence[str] = ()
    ) -> Self:
        """From (row, column, cell), as they first occur, or with the columns in an `order`."""
        known = {(row, column): cell for row, column, cell in cells}
        columns = list(dict.fromkeys(column for _, column in known))
        columns = sorted(columns, key=order.index) if order else columns
        rows = {row: [known.get((row, column), Cell()) for column in columns] for row, _ in known}
        return cls(title, columns, rows)

    @property
    def has_intervals(self) -> bool:
        return any(cell.low for row in self.rows.values() for cell in row)

    @property
    def wordy(self) -> list[bool]:
        """For each column, whether it holds words and not numbers."""
        columns = zip(*self.rows.values(), strict=True)
        return [any(cell.value[:1].isalpha() for cell in column) for column in columns]

    def csv_rows(self) -> Iterator[list[str]]:
        """Intervals and remarks get columns of their own, where there are any."""
        parts = {"value": "{}", "low": "{}, low", "high": "{}, high", "remark": "{}, note"}
        used = [
            (place, part)
            for place in range(len(self.columns))
            for part in parts
            if part == "value" or any(getattr(row[place], part) for row in self.rows.values())
        ]
        header = (parts[part].format(self.columns[place]) for place, part in used)
        yield list(map(_no_formula, [self.title, *header]))
        for label, row in self.rows.items():
            yield list(map(_no_formula, [label, *(getattr(row[at], part) for at, part in used)]))

    def latex(self) -> str:
        """A tabular for booktabs."""
        header = [_latex(each) for each in (self.title, *self.columns)]
        rows = [[_latex(label), *map(_latex_cell, row)] for label, row in self.rows.items()]
        # The braces keep a label from being read as an option of the line break before it.
        lines = [" & ".join([f"{{{label}}}", *cells]) + r" \\" for label, *cells in (header, *rows)]
        start = rf"\begin{{tabular}}{{l{'r' * len(self.columns)}}}"
        body = [r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"]
        return "\n".join([start, *body, r"\end{tabular}", ""])


def _no_formula(text: str) -> str:
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(LATEX))


def _latex_cell(cell: Cell) -> str:
    value = rf"\textbf{{{_latex(cell.value)}}}" if cell.bold else _latex(cell.value)
    notes = list(filter(None, [cell.low and f"[{cell.low}, {cell.high}]", cell.remark]))
    return value + (rf" {{\scriptsize {_latex(' '.join(notes))}}}" if notes else "")
