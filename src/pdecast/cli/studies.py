"""The commands that work on a study's folders."""

import shlex
import sys
from pathlib import Path

from pdecast.errors import PdecastError


def init(folder: Path, /) -> None:
    """Set up a folder in which to run studies, with no checkout of pdecast.

    Parameters
    ----------
    folder
        It may exist, but none of its files is replaced.
    """
    from pdecast.runner.project import create_project

    print(f"Wrote {', '.join(create_project(folder))}")
    print(f"Next: cd {shlex.quote(str(folder.absolute()))} && ./run study")


def report(folder: Path, /, *, models: str | None = None) -> None:
    """Build report.html, figures/ and tables/ from the stages of a study that have finished.

    The page needs no other file: its buttons save each table and figure.

    Parameters
    ----------
    folder
        The study's results, such as results/laptop.
    models
        The methods to show beside the trivial ones, such as icnpde,avit. By default those that
        report_models named when the study last ran, or else all.
    """
    from pdecast.report.page import write_report
    from pdecast.report.results import Results

    results = Results(folder, [name.strip() for name in models.split(",")] if models else None)
    print(write_report(results))
    if results.unfinished:
        print(f"Not finished, and so left out: {', '.join(results.unfinished)}", file=sys.stderr)


def status(folder: Path, /) -> None:
    """Show each training run's progress, latest validation error and time left.

    Parameters
    ----------
    folder
        A study's results, such as results/paper.
    """
    from datetime import timedelta

    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from pdecast.runner.status import statuses

    numbers = (Column(name, justify="right") for name in ("step", "", "validation", "time left"))
    table = Table(Column("run", overflow="fold"), "state", *numbers, box=None)
    for run in statuses(folder):
        cells = (
            run.name,
            run.state,
            f"{run.step:,}/{run.steps:,}" if run.steps else "",
            f"{run.step / run.steps:.0%}" if run.steps else "",
            "" if run.error is None else f"{run.error:.3g}",
            "" if run.seconds_left is None else str(timedelta(seconds=round(run.seconds_left))),
        )
        table.add_row(*map(Text, cells))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def clean(folder: Path, /, *, yes: bool = False) -> None:
    """Delete the data sets and training runs that no study uses any more.

    Parameters
    ----------
    folder
        Where to look: results, or the data_dir or runs_dir of config.yaml.
    yes
        Delete without asking.
    """
    from rich.filesize import decimal
    from rich.prompt import Confirm

    from pdecast.storage.cache import delete
    from pdecast.storage.layout import MANIFEST
    from pdecast.storage.usage import Usage

    if not folder.is_dir():
        raise PdecastError(f"{folder} is not a folder")
    usage = Usage(folder)
    unused = usage.unused
    for each, reason in usage.doubts.items():
        print(f"Spared {each}: {reason}", file=sys.stderr)
    if not unused:
        print(f"Nothing under {folder} {'is known to be' if usage.doubts else 'is'} unused.")
        return
    for each in unused:
        size = sum(file.lstat().st_size for file in each.rglob("*"))
        print(f"{decimal(size):>10}  {each}{'' if (each / MANIFEST).exists() else ' (unfinished)'}")
    if not (yes or (sys.stdin.isatty() and Confirm.ask("Delete these?", default=False))):
        print("Nothing was deleted; --yes deletes without asking.")
        return
    # A study may have started while the question was open.
    for each in set(unused).intersection(Usage(folder).unused):
        delete(each.resolve())
