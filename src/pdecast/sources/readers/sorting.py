"""Sort files into those of each run, and the strays that lie among them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pdecast.errors import PdecastError
from pdecast.sources.readers.beside import coordinates_among
from pdecast.sources.readers.choices import Choices
from pdecast.sources.readers.formats import (
    TEXT_SUFFIXES,
    arranged,
    as_stored,
    format_of,
    known_format,
)
from pdecast.sources.readers.lazy import reading
from pdecast.sources.readers.listing import COLLECTIONS, entries, families, grouped
from pdecast.sources.readers.names import role_of
from pdecast.sources.readers.numbering import common_name, family, in_natural_order
from pdecast.sources.readers.snapshots import is_snapshot
from pdecast.trajectories.contract import FORECAST_MARK

# Any of PyClaw's files stands for its whole series.
type Content = Literal["frame", "run", "whole series", "forecast"]
type Families = dict[str, list[Path]]

MOST_SHOWN = 5


def sorted_out(paths: Sequence[Path], choices: Choices) -> tuple[list[list[Path]], list[str]]:
    """The files that make up each run or stretch of one, and a note on other data files.

    Files of coordinates come last in each run that lies in or under their folder.
    """
    files = entries(paths)
    if listed := [[file] for file in files if file.suffix in COLLECTIONS]:
        return listed, []
    if len(beside := coordinates_among(files)) == len(files):
        beside = {}
    files = [file for file in files if file not in beside]
    if not (found := families(files)):
        named = paths[0] if len(paths) == 1 else f"the list from {paths[0]} on"
        raise PdecastError(f"{named} holds no file in a format that is read")
    content, wanted = _wanted(found, choices)
    _check_unreadable(files, found, {Path(pattern).suffix for pattern in wanted})
    members = {file for pattern in wanted for file in found[pattern]}
    chosen = [file for file in files if file in members]
    # Names without numbers say nothing of their order, so a list of them keeps its own.
    if len(chosen) > len(wanted):
        chosen = in_natural_order(chosen)

    folders = list(grouped(chosen, lambda file: file.parent).values())
    if content == "whole series":
        return [folder[:1] for folder in folders], []
    # `u.npy` and `v.npy` are no frames if `t.npy` lies beside them, or they are the chosen fields.
    are_whole = len(chosen) == len(wanted) and (
        any(role_of(each.stem) == "time" for each in beside)
        or any(each.stem in choices.fields for each in chosen)
    )
    if content == "frame" and not are_whole:
        runs = folders if len(folders) < len(chosen) else [chosen]
    else:
        runs = [[file] for file in chosen]
    runs = [[*run, *(each for each in beside if each.parent in run[0].parents)] for run in runs]
    return runs, _left_out({pattern: found[pattern] for pattern in found if pattern not in wanted})


def files_read(paths: Sequence[Path]) -> list[Path]:
    """All of them, if it takes the user's choices to tell."""
    with suppress(PdecastError):
        return [file for run in sorted_out(paths, Choices())[0] for file in run]
    return list(paths)


def _wanted(found: Families, choices: Choices) -> tuple[Content, list[str]]:
    """The largest family of data files, and those that go with it."""
    if claws := [p for p, files in found.items() if str(format_of(files[0])).startswith("PyClaw")]:
        return "whole series", claws
    if set(choices.fields) <= {common_name(files) for files in found.values()}:
        choices = replace(choices, fields=(), given=())
    contents: dict[str, Content] = {}
    failures = []
    for pattern, files in found.items():
        suffix, suffixes = Path(pattern).suffix, {Path(each).suffix for each in contents}
        # Tables beside data of another kind are its logs and settings.
        if (
            suffix in TEXT_SUFFIXES
            and suffix not in suffixes
            and set(contents.values()) - {"forecast"}
        ):
            continue
        try:
            contents[pattern] = _content(files[0], choices)
        except PdecastError as error:
            if len(files) > 1 or suffix not in TEXT_SUFFIXES:
                raise
            failures.append(error)
    if not contents:
        raise failures[0]
    largest = min(contents, key=lambda pattern: contents[pattern] == "forecast")
    wanted = [pattern for pattern in contents if contents[pattern] == contents[largest]]
    if contents[largest] == "frame":
        alike = [each for each in wanted if Path(each).suffix == Path(largest).suffix]
        wanted = [each for each in wanted if len(found[each]) > 1] or alike
    return contents[largest], wanted


def _content(path: Path, choices: Choices) -> Content:
    kind = known_format(path)
    # A stray file need not have the chosen fields.
    try:
        stored = as_stored(path, kind, choices)
    except PdecastError:
        stored = as_stored(path, kind, Choices())
    if FORECAST_MARK in stored.attrs:
        return "forecast"
    with reading(path), suppress(PdecastError):
        if is_snapshot(stored, path, kind, choices):
            return "frame"
        if arranged(stored, path, kind, choices).sizes["time"] == 1:
            return "frame"
    return "run"


def _check_unreadable(files: Sequence[Path], found: Families, suffixes: set[str]) -> None:
    """What is named like the data and cannot be read is no stray, but a fault."""
    for file in files:
        is_alike = file.suffix in suffixes - {"", *TEXT_SUFFIXES} and not file.name.startswith(".")
        if is_alike and family(file) not in found:
            known_format(file)


def _left_out(others: Families) -> list[str]:
    names = [pattern if len(files) > 1 else files[0].name for pattern, files in others.items()]
    shown = ", ".join(names[:MOST_SHOWN] + ["..."] * (len(names) > MOST_SHOWN))
    return [f"left out, as no part of the series: {shown}"] if names else []
