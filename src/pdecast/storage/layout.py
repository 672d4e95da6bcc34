"""How a kept folder is laid out, and so how one is known."""

import fcntl
import os
from pathlib import Path

MANIFEST = "manifest.json"
# Kept folders inside another's, which go wherever that goes: its evaluations, say.
DERIVED = "derived"
# These two also mark a folder as ours, and so as one that `pdecast clean` may offer to delete.
LOCK = ".pdecast-lock"
LINKS = ".pdecast-links"
NOTES = ".pdecast-notes.json"
# Between the name of a folder that was set aside and the time at which it was.
ASIDE = ".aside-"


def is_kept(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (LOCK, LINKS))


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
