"""Writing that survives a kill: files that appear whole or not at all, and journals."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pdecast.errors import PdecastError, disk_fault

SCRATCH = ".partial-"
PROBE_BYTES = 2**20
JOURNAL_SUFFIX = ".jsonl"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file, folder or link to; on success it becomes `target`.

    An existing file is replaced. An existing folder with anything in it is an error.
    """
    with _blaming(target), _scratch_beside(target) as scratch:
        draft = Path(scratch, target.name)
        try:
            yield draft
        except (PermissionError, RuntimeError):
            # For a full disk, NetCDF says "HDF error" or "Permission denied". Python says why.
            if target.suffix == ".nc":
                with draft.open("ab") as file:
                    file.write(bytes(PROBE_BYTES))
            raise
        if draft.is_file() and not draft.is_symlink():
            # Or a node that loses power could leave the new name on an empty file.
            with draft.open("rb") as file:
                os.fsync(file.fileno())
        draft.replace(target)


def write_json(target: Path, content: Any) -> None:
    with atomic(target) as draft:
        draft.write_text(json.dumps(content, indent=2))


def _scratch_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    target.parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=target.parent, prefix=SCRATCH)


@contextmanager
def _blaming(target: Path) -> Iterator[None]:
    """A failed write names no file, or else a scratch one that is gone when the user looks."""
    try:
        yield
    except PdecastError:
        raise
    except Exception as error:
        fault = disk_fault(error)
        if not fault or (fault.filename and SCRATCH not in str(fault.filename)):
            raise
        raise OSError(fault.errno, fault.strerror, str(target)) from error


@dataclass(frozen=True)
class Journal:
    """A line of JSON for each finished piece of work, so that a rerun carries on."""

    path: Path

    def resume(self) -> list[Any]:
        """The lines so far. Half a line, which a kill can leave, is removed."""
        with self.path.open("a+b") as file:
            file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
        return self.read()

    def read(self) -> list[Any]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def append(self, lines: Iterable[Any]) -> None:
        with self.path.open("a") as file:
            for line in lines:
                print(json.dumps(line, default=lambda array: array.tolist()), file=file)
