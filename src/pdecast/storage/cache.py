"""The cache of expensive results: each is a folder named by its key, and is only ever linked to.

An entry is finished once it has a manifest. Snakemake knows only links to manifests, so what it
deletes before a rerun is a link.
"""

import shutil
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from pdecast.storage.atomic import atomic, write_json
from pdecast.storage.layout import ARCHIVED, LINKS, LOCK, MANIFEST, NOTES
from pdecast.storage.notes import note, relative_path


def get_or_make(
    folder: Path,
    make: Callable[[], dict[str, Any]],
    link: Path,
    further_links: Mapping[Path, str] | None = None,
    origins: Iterable[Path] | None = None,
) -> None:
    """Finish `folder` with `make`, which returns the manifest, unless it is finished; link to it.

    `link` leads to the manifest, and each of `further_links` to the file that it names.
    Another job that wants the same folder waits, and then finds it finished.
    The `origins`, which it is made from, count as used for as long as it does.
    """
    folder.mkdir(parents=True, exist_ok=True)
    links = {**(further_links or {}), link: MANIFEST}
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


def archive(folder: Path) -> Path | None:
    """Rename a finished folder, so that the next job with its key starts afresh."""
    if not (folder / MANIFEST).exists():
        return None
    archived = _rename_as_archived(folder)
    # Other studies' links lead to the key, and so to whatever is made there next.
    folder.mkdir()
    for notes in filter(Path.exists, (archived / LINKS, archived / NOTES)):
        shutil.copy(notes, folder)
    return archived


def delete(folder: Path) -> None:
    """Renamed first, so that what an interruption leaves is never taken for a result."""
    archived = folder if ARCHIVED in folder.name else _rename_as_archived(folder)
    # Its lock and notes go last, so that what is left is offered again.
    for inner in archived.iterdir():
        if inner.is_dir() and not inner.is_symlink():
            shutil.rmtree(inner)
    shutil.rmtree(archived)


def _rename_as_archived(folder: Path) -> Path:
    return folder.rename(f"{folder}{ARCHIVED}{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
