"""Searching projects for the links that really lead into cache entries."""

import os
from pathlib import Path

from pdecast.storage.layout import DERIVED, is_entry

RESULTS = "results"
# These hold many files and no study.
SKIPPED = (".git", ".pixi", ".snakemake", ".tools", ".venv", "site-packages")


class LinkSearch:
    def __init__(self) -> None:
        self.reached: set[Path] = set()
        """The cache entries that links lead into, as real paths."""
        self.aliases: set[Path] = set()
        """Links to folders, such as `results/_store`, that those links pass through."""
        self.unreadable: set[Path] = set()
        self._broken: set[tuple[str, ...]] = set()
        self._searched: set[Path] = set()

    def search(self, top: Path, *, broken_too: bool = True) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            if (real := real_path(folder)) in self._searched or is_entry(real):
                continue
            self._searched.add(real)
            for entry in self._entries(real):
                path = folder / entry.name
                if entry.is_symlink():
                    leads_to_ours = self._follow(real / entry.name, broken_too)
                    enters = RESULTS in (path.name, folder.name) and not leads_to_ours
                else:
                    enters = entry.is_dir()
                if enters and path.name not in SKIPPED and path.suffix != ".zarr":
                    pending.append(path)

    def leads_into(self, folder: Path) -> bool:
        """A link that a move has broken counts by the key in it, since moving back mends it."""
        derived = folder.parent.name == DERIVED
        return folder in self.reached or folder.parts[-3 if derived else -1 :] in self._broken

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError:
            self.unreadable.add(folder)
            return []

    def _follow(self, link: Path, broken_too: bool) -> bool:
        text, target = link.readlink(), real_path(link)
        folders = set(filter(is_entry, (target, *target.parents)))
        self.reached |= folders
        if folders:
            route = Path(os.path.normpath(link.parent / text))
            self.aliases.update(filter(os.path.islink, route.parents))
        elif broken_too and not os.path.lexists(target):
            parts = text.parts
            self._broken.update(parts[at : at + n] for at in range(len(parts)) for n in (1, 3))
        return bool(folders)


def real_path(path: Path) -> Path:
    """Unlike `resolve`, it does not stop at a loop of links."""
    return Path(os.path.realpath(path))
