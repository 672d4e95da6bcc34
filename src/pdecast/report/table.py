"""A table as the report shows it, and as CSV and LaTeX."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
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


@dataclass(frozen=True)
class Cell:
    value: str = ""
    low: str = ""
    high: str = ""
    warning: str = ""
    bold: bool = False

    @classmethod
    def of(
        cls,
        value: float,
        low: float = math.nan,
        high: float = math.nan,
        *,
        warning: str = "",
        bold: bool = False,
        form: Callable[[float], str] = three_digits,
    ) -> Self:
        texts = ["" if math.isnan(each) else form(each) for each in (value, low, high)]
        return cls(texts[0], texts[1], texts[2], warning, bold)


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: dict[str, list[Cell]]

    @classmethod
    def of(cls, title: str, cells: Iterable[tuple[str, str, Cell]]) -> Self:
        """From (row, column, cell), in the order in which rows and columns first occur."""
        known = {(row, column): cell for row, column, cell in cells}
        columns = list(dict.fromkeys(column for _, column in known))
        rows = {row: [known.get((row, column), Cell()) for column in columns] for row, _ in known}
        return cls(title, columns, rows)

    def csv_rows(self) -> Iterator[list[str]]:
        """Intervals and warnings get columns of their own, where there are any."""
        parts = {"value": "{}", "low": "{}, low", "high": "{}, high", "warning": "{}, note"}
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
    notes = list(filter(None, [cell.low and f"[{cell.low}, {cell.high}]", cell.warning]))
    return value + (rf" {{\scriptsize {_latex(' '.join(notes))}}}" if notes else "")
