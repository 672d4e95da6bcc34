"""How a cache entry is laid out and read, and how a table shows what it was made for."""

import fcntl
import json
import os
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
# Cache entries inside another's, which go wherever that goes: its evaluations, say.
DERIVED = "derived"
# These two also mark a folder as ours, and so as one that `pdecast clean` may offer to delete.
LOCK = ".pdecast-lock"
LINKS = ".pdecast-links"
NOTES = ".pdecast-notes.json"
# Between the name of a folder that was archived and the time at which it was.
ARCHIVED = ".aside-"


def is_entry(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (LOCK, LINKS))


def entry_at(link: str | Path) -> Path:
    """The cache entry whose manifest a rule's output leads to."""
    return Path(link).resolve().parent


def read_json(path: str | Path) -> Any:
    """A manifest, or any other output. One that is yet to be made is empty."""
    return json.loads(Path(path).read_text()) if Path(path).exists() else {}


def is_held(lock: Path) -> bool:
    """Asks without writing, so that it also answers on a disk that is full or read-only."""
    if not lock.exists():
        return False
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    return False


def stamp_file(table: Path) -> Path:
    """It holds a digest of the settings and results that the table was made from."""
    return table.with_name(f".{table.name}.mark")


def is_current(table: Path, stamp: str) -> bool:
    """A table that was copied without its stamp is taken on trust."""
    file = stamp_file(table)
    return table.is_file() and (not file.exists() or file.read_text() == stamp)
