"""Which files a folder, a pattern or a list stands for."""

import glob
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from pdecast.errors import PdecastError
from pdecast.sources.readers.formats import TEXT_SUFFIXES, format_of
from pdecast.sources.readers.lazy import reading
from pdecast.sources.readers.numbering import family, in_natural_order

COLLECTIONS = (".pvd", ".series")


def matches(sources: Sequence[Path]) -> list[Path]:
    """The paths that are named, each once. A name that exists is never taken for a pattern."""
    if not sources:
        raise PdecastError("no file is named")
    found = []
    for source in sources:
        with reading(source):
            is_pattern = glob.has_magic(str(source)) and not source.exists()
            if not (is_pattern or source.exists()):
                raise PdecastError(f"{source} does not exist")
        paths = glob.glob(str(source), recursive=True) if is_pattern else [source]  # noqa: PTH207
        if not paths:
            raise PdecastError(f"no file matches {source}")
        found += in_natural_order(list(map(Path, paths))) if is_pattern else [source]
    return list({os.path.abspath(path): path for path in found}.values())  # noqa: PTH100


def entries(paths: Sequence[Path]) -> list[Path]:
    """These, with each plain folder's contents in its place.

    Folders beside data files, such as `plots`, are not looked into.
    """
    files = [path for path in paths if not _is_plain_folder(path)]
    if len(files) == len(paths) or families(files):
        return files
    inside = []
    for folder in filter(_is_plain_folder, paths):
        with reading(folder):
            shown = [each for each in folder.iterdir() if not each.name.startswith(".")]
        # A link to a folder above would lead round for ever.
        real = [each for each in shown if not folder.resolve().is_relative_to(each.resolve())]
        inside += entries(in_natural_order([each for each in real if each.exists()]))
    return inside


def families(files: Sequence[Path]) -> dict[str, list[Path]]:
    """The data files by the pattern of their names, the largest series first."""
    # A `.pvtu` stands for its `.vtu` pieces.
    pieces = {each.suffix.replace(".p", ".") for each in files if each.suffix.startswith(".pvt")}
    shown = (each for each in files if not each.name.startswith(".") and each.suffix not in pieces)
    found = grouped(shown, family)
    readable = {
        pattern: members
        for pattern, members in found.items()
        if any(format_of(members[place]) for place in (0, len(members) // 2, -1))
    }
    suffixes = Counter(Path(pattern).suffix for pattern in readable)

    def rank(pattern: str) -> tuple[int, bool, int]:
        suffix = Path(pattern).suffix
        return -len(readable[pattern]), suffix in TEXT_SUFFIXES, -suffixes[suffix]

    return {pattern: readable[pattern] for pattern in sorted(readable, key=rank)}


def grouped[Item, Key: Hashable](
    items: Iterable[Item], key: Callable[[Item], Key]
) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def collection(path: Path) -> dict[Path, float]:
    """The files that a ParaView collection lists, with their times."""
    with reading(path):
        if path.suffix == ".pvd":
            sets = [each.attrib for each in ElementTree.parse(path).iter("DataSet")]
            name, time = "file", "timestep"
        else:
            sets, name, time = json.loads(path.read_bytes())["files"], "name", "time"
        listed = {path.parent / each[name]: float(each.get(time, n)) for n, each in enumerate(sets)}
    if not listed:
        raise PdecastError(f"{path} lists no files")
    if len({each.get("part") for each in sets}) > 1:
        raise PdecastError(f"{path} has several parts at each time; name the files of one")
    return listed


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and format_of(path) is None
