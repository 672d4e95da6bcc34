"""Expensive results, each kept in a folder named by its key and only ever linked to.

A folder is finished once it has a manifest. Snakemake knows only links to manifests, so what it
deletes before a rerun is a link.
"""

import shutil
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from pdecast.storage.atomic import atomic, write_json
from pdecast.storage.layout import ASIDE, DERIVED, LINKS, LOCK, MANIFEST, NOTES, is_held
from pdecast.storage.notes import note, relative_path
from pdecast.storage.usage import Usage

__all__ = [
    "DERIVED", "LOCK", "MANIFEST", "delete", "drop_dangling_links", "is_held", "keep", "link_to",
    "reserve", "set_aside", "unused_folders",
]  # fmt: skip


def keep(
    folder: Path,
    make: Callable[[], dict[str, Any]],
    link: Path,
    further_links: Mapping[str, str] | None = None,
    origins: Iterable[Path] | None = None,
) -> None:
    """Finish `folder` with `make`, which returns the manifest, unless it is finished; link to it.

    `link` leads to the manifest, and each of `further_links` to the file that it names.
    Another job that wants the same folder waits, and then finds it finished.
    The `origins`, which it is made from, count as used for as long as it does.
    """
    folder.mkdir(parents=True, exist_ok=True)
    links = {Path(place): name for place, name in (further_links or {}).items()} | {link: MANIFEST}
    with FileLock(folder / LOCK):
        note(folder, links, origins)
        if not (folder / MANIFEST).exists():
            for left_by_a_kill in list(folder.rglob(".partial-*")):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
            write_json(folder / MANIFEST, make() | {"finished": datetime.now(UTC).isoformat()})
        for place, name in links.items():
            link_to(folder / name, place)


def reserve(folder: Path, link: Path) -> None:
    """Link to a folder that is not finished yet, so that it counts as used between its jobs."""
    folder.mkdir(parents=True, exist_ok=True)
    link_to(folder, link)
    note(folder, [link])


def link_to(target: Path, place: Path) -> None:
    with atomic(place) as draft:
        # Relative, so that a project can move together with its results.
        draft.symlink_to(relative_path(target, place.parent))


def drop_dangling_links(results: Path) -> None:
    """Remove links to manifests that are gone. Snakemake would stop at them, not remake them."""
    for link in results.rglob("*.json"):
        if link.is_symlink() and not link.exists():
            link.unlink(missing_ok=True)


def set_aside(folder: Path) -> Path | None:
    """Rename a finished folder, so that the next job with its key starts afresh."""
    if not (folder / MANIFEST).exists():
        return None
    aside = _rename_aside(folder)
    # Other studies' links lead to the key, and so to whatever is made there next.
    folder.mkdir()
    for notes in filter(Path.exists, (aside / LINKS, aside / NOTES)):
        shutil.copy(notes, folder)
    return aside


def unused_folders(root: Path) -> list[Path]:
    """The kept folders under `root` that can be shown to serve no study and no job."""
    return Usage(root).unused


def delete(folder: Path) -> None:
    """Renamed first, so that what an interruption leaves is never taken for a result."""
    aside = folder if ASIDE in folder.name else _rename_aside(folder)
    # Its marks go last, so that what is left is offered again.
    for inner in aside.iterdir():
        if inner.is_dir() and not inner.is_symlink():
            shutil.rmtree(inner)
    shutil.rmtree(aside)


def _rename_aside(folder: Path) -> Path:
    return folder.rename(f"{folder}{ASIDE}{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
