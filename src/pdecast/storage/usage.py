"""Showing which cache entries are unused. What cannot be shown to be counts as used.

A folder's notes only say which projects to search. The links that are found there decide.
"""

import os
from collections.abc import Iterator
from os.path import lexists
from pathlib import Path
from typing import Any

from pdecast.storage.layout import (
    ARCHIVED,
    DERIVED,
    LINKS,
    LOCK,
    MANIFEST,
    NOTES,
    is_entry,
    is_held,
    read_json,
)
from pdecast.storage.links import RESULTS, SKIPPED, LinkSearch, real_path
from pdecast.storage.notes import Note, noted_links, noted_origins

STORE = "_store"
PROJECT_MARKS = ("Snakefile", "config.yaml", ".snakemake")


class Usage:
    """Of the cache entries under `root`."""

    def __init__(self, root: Path) -> None:
        self._shown = {real_path(folder): folder for folder in _entries_under(root)}
        self._notes = {folder: _readable_notes(folder) for folder in self._shown}
        self._links, self._results = LinkSearch(), set[Path]()
        self._search(root)

        held = {folder for folder in self._shown if is_held(folder / LOCK)}
        linked = self._links.reached | set(filter(self._links.leads_into, self._shown))
        used = self._with_needs(held | linked)
        doubts = {each: why for each in self._shown.keys() - used if (why := self._doubt(each))}
        unused = self._shown.keys() - self._with_needs(used | doubts.keys())

        self.unused = sorted(self._shown[f] for f in unused if unused.isdisjoint(f.parents))
        self.doubts = {self._shown[folder]: doubts[folder] for folder in sorted(doubts)}
        """Why a folder to which no link was found is spared all the same."""

    def _search(self, root: Path) -> None:
        self._links.search(root)
        for start in (Path(os.path.normpath(root.absolute())), real_path(root), Path.cwd()):
            projects = (each for each in (start, *start.parents) if lexists(each / RESULTS))
            if project := next(projects, None):
                self._search_project(project / RESULTS)
        for folder, notes in self._notes.items():
            for link in (link for note in notes for link in self._places(folder, note)):
                if (results := _results_above(link)) and lexists(results):
                    self._search_project(results)
                elif lexists(link):
                    self._links.search(_around(link))
        # A copy of a project has its links, and no folder has a note of it.
        for outer in {results.parent.parent for results in self._results}:
            for results in outer.glob(f"*/{RESULTS}"):
                self._links.search(results, broken_too=False)

    def _search_project(self, results: Path) -> None:
        if results not in self._results:
            self._results.add(results)
            self._links.search(results.parent)
            self._links.search(results)

    def _places(self, folder: Path, note: Note) -> Iterator[Path]:
        """Where the link may be now, if the folder or the project has moved."""
        yield from filter(None, [note.absolute, note.seen_from(folder)])
        for alias in list(self._links.aliases):
            if folder.is_relative_to(real := real_path(alias)):
                yield note.seen_from(alias / folder.relative_to(real))

    def _doubt(self, folder: Path) -> str | None:
        # Studies link to keys, and never to what was archived.
        if any(ARCHIVED in each.name for each in (folder, *filter(is_entry, folder.parents))):
            return None
        if not self._notes[folder]:
            return "nothing says which study it is for"
        return next(filter(None, (self._doubt_of(folder, n) for n in self._notes[folder])), None)

    def _doubt_of(self, folder: Path, note: Note) -> str | None:
        places = list(self._places(folder, note))
        for link in places:
            results = self._searched_results(link, certain=link == note.absolute)
            if not (results or lexists(link)):
                continue
            home = real_path(results.parent if results else _around(link))
            for closed in self._links.unreadable:
                if closed.is_relative_to(home):
                    return f"{closed} cannot be read"
            if results and not lexists(link):
                # A study has no link to an unfinished folder, and drops those that a move broke.
                moved = real_path(link) != note.seen_from(folder)
                study = results / link.relative_to(results).parts[0]
                if lexists(study) and (moved or _is_half_done(folder)):
                    return f"{study} may still need it"
            return None
        return f"the study that linked to it from {places[0].parent} has moved or is gone"

    def _searched_results(self, link: Path, *, certain: bool) -> Path | None:
        """After a move, a relative note can lead into a `results` that is no project's."""
        homes = (
            home
            for results in self._results
            if certain or any(lexists(results.with_name(mark)) for mark in PROJECT_MARKS)
            for home in (results, real_path(results))
            if link.is_relative_to(home) and lexists(real_path(home))
        )
        nearest = _results_above(link)
        return next((h for h in homes if not nearest or h.is_relative_to(nearest)), None)

    def _with_needs(self, folders: set[Path]) -> set[Path]:
        """With the folders that they lie in, and those that they were made from."""
        needed, pending = set[Path](), list(folders)
        while pending:
            if (folder := pending.pop()) not in needed:
                needed.add(folder)
                pending += [*filter(is_entry, folder.parents), *self._origins(folder)]
        return needed

    def _origins(self, folder: Path) -> list[Path]:
        try:
            names = noted_origins(folder)
        except (OSError, ValueError):
            names = None
        if names is None:
            return self._likely_origins(folder)
        beside = filter(is_entry, map(folder.with_name, names))
        return [*beside, *(each for each in self._shown if each.name in names)]

    def _likely_origins(self, folder: Path) -> list[Path]:
        """Without notes, a run is known by its outcome, and parts by their data set's name."""
        manifest = _manifest(folder)
        outcomes, name = manifest.get("origins", []), manifest.get("settings", {}).get("name")
        keyed = [each for each in self._shown if ARCHIVED not in each.name]
        if known := list(filter(None, outcomes)):
            return [each for each in keyed if _manifest(each).get("outcome") in known]
        parts = [
            each
            for each in keyed
            if each.parent == folder.with_name("parts")
            and each.name.startswith(f"{name}-")
            and _manifest(each).get("finished", "") <= manifest.get("finished", "")
        ]
        return parts if sum(map(self._links.leads_into, parts)) < len(outcomes) else []


def _entries_under(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """Links are followed only where the store, or a part of it, has moved behind one."""
    seen = set() if seen is None else seen
    if real_path(folder) in seen or not os.access(folder, os.R_OK | os.X_OK) or not folder.is_dir():
        return
    seen.add(real_path(folder))
    if is_entry(folder):
        if _is_copy_of_a_link(folder):
            return
        yield folder
    for inner in [folder / DERIVED] if is_entry(folder) else sorted(folder.iterdir()):
        moved = (STORE in inner.absolute().parts or inner.name == RESULTS) and not is_entry(inner)
        if (moved or not inner.is_symlink()) and inner.name not in SKIPPED:
            yield from _entries_under(inner, seen)


def _is_copy_of_a_link(folder: Path) -> bool:
    """`cp -rL` turns a study's link to a run into a folder, which is the user's own."""
    place = folder.absolute().parts[-2:]
    return any(Path(note.relative).parts[-2:] == place for note in _readable_notes(folder))


def _is_half_done(folder: Path) -> bool:
    contents = {path.name for path in folder.iterdir()} - {LOCK, LINKS, NOTES}
    return bool(contents) and MANIFEST not in contents


def _results_above(link: Path) -> Path | None:
    return next((each for each in link.parents if each.name == RESULTS), None)


def _around(link: Path) -> Path:
    """The folder that holds a link's study and its fellows, where it is not called `results`."""
    return next((each.parent for each in link.parents if lexists(each / "logs")), link.parent)


def _readable_notes(folder: Path) -> list[Note]:
    try:
        return noted_links(folder)
    except (OSError, ValueError):
        return []


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / MANIFEST)
    except (OSError, ValueError):
        return {}
