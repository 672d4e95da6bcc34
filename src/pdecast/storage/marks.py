"""Beside each of a study's tables lies a mark, which says what plan the table was made for."""

from pathlib import Path


def mark_of(table: Path) -> Path:
    return table.with_name(f".{table.name}.mark")


def is_current(table: Path, wanted: str) -> bool:
    """A table that was copied without its mark is taken on trust."""
    mark = mark_of(table)
    return table.is_file() and (not mark.exists() or mark.read_text() == wanted)
