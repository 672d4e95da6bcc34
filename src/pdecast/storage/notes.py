"""What a cache entry remembers: which links were made to it, and what it was made from.

Other projects may share the folder, and their links can be found in no other way.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pdecast.storage.atomic import atomic, write_json
from pdecast.storage.layout import LINKS, NOTES, read_json


@dataclass(frozen=True)
class Note:
    """Where a link was made."""

    relative: str
    """From the folder. It holds when the two move together."""
    absolute: Path | None = None
    """It holds when the folder alone moves. Release 0.1.0 did not write it."""

    def seen_from(self, folder: Path) -> Path:
        return Path(os.path.normpath(folder / self.relative))


def noted_links(folder: Path) -> list[Note]:
    paired = read_json(folder / NOTES).get("links", {})
    lines = (folder / LINKS).read_text().splitlines() if (folder / LINKS).exists() else []
    return [
        *(Note(relative, Path(absolute)) for absolute, relative in paired.items()),
        *map(Note, sorted(set(lines) - set(paired.values()))),
    ]


def noted_origins(folder: Path) -> list[str] | None:
    """The names of the folders that it was made from, if those were noted."""
    return read_json(folder / NOTES).get("origins")


def note(folder: Path, links: Iterable[Path], origins: Iterable[Path] | None = None) -> None:
    """Earlier notes stay, since a project that cannot be found may only have moved."""
    earlier = noted_links(folder)
    paired = {str(each.absolute): each.relative for each in earlier if each.absolute}
    paired |= {str(link.absolute()): relative_path(link, folder) for link in links}
    names = noted_origins(folder) if origins is None else [each.name for each in origins]
    write_json(folder / NOTES, {"links": paired, "origins": names})
    lines = {*paired.values(), *(each.relative for each in earlier if not each.absolute)}
    with atomic(folder / LINKS) as draft:
        draft.write_text("\n".join(sorted(lines)))


def relative_path(path: Path, start: Path) -> str:
    return os.path.relpath(path.parent.resolve() / path.name, start.resolve())
