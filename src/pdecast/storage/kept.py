"""Expensive results, each kept in a folder named by its key and only ever linked to.

A folder is finished once it has a manifest. Snakemake knows only links to manifests, so what it
deletes before a rerun is a link.
"""

import fcntl
import os
import shutil
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from itertools import filterfalse
from pathlib import Path
from typing import Any

from filelock import FileLock

from pdecast.storage.atomic import atomic, write_json

MANIFEST = "manifest.json"
# Kept folders inside another's, which go wherever that goes: its evaluations, say.
DERIVED = "derived"
# These two also mark a folder as ours, and so as one that `pdecast clean` may offer to delete.
LOCK = ".pdecast-lock"
LINKS = ".pdecast-links"


def keep(
    folder: Path,
    make: Callable[[], dict[str, Any]],
    link: Path,
    further_links: Mapping[str, str] | None = None,
) -> None:
    """Finish `folder` with `make`, which returns the manifest, unless it is finished; link to it.

    `link` leads to the manifest, and each of `further_links` to the file that it names.
    Another job that wants the same folder waits, and then finds it finished.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        if not (folder / MANIFEST).exists():
            for left_by_a_kill in list(folder.rglob(".partial-*")):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
            write_json(folder / MANIFEST, make() | {"finished": datetime.now(UTC).isoformat()})
        links = {Path(place): name for place, name in (further_links or {}).items()}
        for place, name in (links | {link: MANIFEST}).items():
            link_to(folder / name, place)
        _note_links(folder, {link, *links, *filterfalse(_lost_its_project, _noted_links(folder))})


def reserve(folder: Path, link: Path) -> None:
    """Link to a folder that is not finished yet, so that it counts as used between its jobs."""
    folder.mkdir(parents=True, exist_ok=True)
    link_to(folder, link)
    _note_links(folder, {link, *_noted_links(folder)})


def link_to(target: Path, place: Path) -> None:
    with atomic(place) as draft:
        # Relative, so that a project can move together with its results.
        draft.symlink_to(_relative(target, place.parent))


def drop_dangling_links(results: Path) -> None:
    """Remove links to manifests that are gone. Snakemake would stop at them, not remake them."""
    for link in results.rglob("*.json"):
        if link.is_symlink() and not link.exists():
            link.unlink(missing_ok=True)


def set_aside(folder: Path) -> Path | None:
    """Rename a finished folder, so that the next job with its key starts afresh."""
    if not (folder / MANIFEST).exists():
        return None
    aside = folder.rename(f"{folder}.aside-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
    # Other studies' links lead to the key, and so to whatever is made there next.
    folder.mkdir()
    _note_links(folder, _noted_links(aside))
    return aside


def unused_folders(root: Path) -> list[Path]:
    """The kept folders under `root` that no study links to and no job is working in."""
    unused = []
    for parent, folders, files in root.walk():
        if LINKS in files or LOCK in files:
            if _is_unused(parent):
                unused.append(parent)
            folders[:] = [DERIVED] if DERIVED in folders and parent not in unused else []
    return sorted(unused)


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


def _is_unused(folder: Path) -> bool:
    return not is_held(folder / LOCK) and not any(
        folder.resolve() in (link.resolve(), link.resolve().parent) or _lost_its_project(link)
        for link in _noted_links(folder)
    )


def _lost_its_project(link: Path) -> bool:
    """A project that has moved away from its `data_dir` may well still need what is there."""
    return any(parent.name == "results" and not parent.exists() for parent in link.parents)


def _noted_links(folder: Path) -> set[Path]:
    """Studies in other projects may share the folder, so it remembers who linked to it."""
    notes = folder / LINKS
    lines = notes.read_text().splitlines() if notes.exists() else []
    return {Path(os.path.normpath(folder.resolve() / line)) for line in lines}


def _note_links(folder: Path, links: set[Path]) -> None:
    with atomic(folder / LINKS) as draft:
        draft.write_text("\n".join(sorted({_relative(link, folder) for link in links})))


def _relative(path: Path, start: Path) -> str:
    return os.path.relpath(path.parent.resolve() / path.name, start.resolve())
