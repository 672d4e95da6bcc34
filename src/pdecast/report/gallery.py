"""The report's figures and tables, as they go into the page and into files beside it."""

import base64
import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from matplotlib.figure import Figure
from PIL import Image

from pdecast.report.captions import CAPTIONS
from pdecast.report.table import Table
from pdecast.storage.atomic import atomic

FOLDERS = FIGURES, TABLES = "figures", "tables"
INDEX = "captions.csv"
DPI, MILLISECONDS_PER_FRAME = 160, 200


@dataclass(frozen=True)
class Exhibit:
    about: str
    caption: str
    file: str
    image: str = ""
    """A data URL."""
    inches: float = 0
    table: Table | None = None


class Gallery:
    """An exhibit is named by its section, its kind, and whatever tells it from others of that kind.

    Each folder has an index of its files and their captions. The next report replaces those files
    and no others.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: dict[Path, str] = {}

    def __enter__(self) -> Self:
        for name in FOLDERS:
            _remove_listed(self.folder / name)
        return self

    def __exit__(self, *error: object) -> None:
        for home in (self.folder / name for name in FOLDERS):
            home.mkdir(exist_ok=True)
            files = (path for path in self.written if path.is_relative_to(home))
            rows = ([path.relative_to(home).as_posix(), self.written[path]] for path in files)
            _write_csv(home / INDEX, [["file", "caption"], *rows])

    def figure(self, figure: Figure, section: str, kind: str, *detail: str) -> Exhibit:
        image, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(image, format="webp", dpi=DPI, pil_kwargs={"quality": 80})
        # Laying it out again would double the time.
        figure.set_layout_engine("none")
        path = self._claim(FIGURES, ".pdf", section, kind, detail)
        figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
        _write(path, pdf.getvalue())
        url = _data_url("webp", image.getvalue())
        return self._exhibit(path, kind, detail, image=url, inches=figure.get_figwidth())

    def movie(self, frames: Sequence[Image.Image], section: str, *detail: str) -> Exhibit:
        path = self._claim(FIGURES, ".gif", section, "movie", detail)
        first, *rest = frames
        gif, pause = io.BytesIO(), MILLISECONDS_PER_FRAME
        first.save(gif, "gif", save_all=True, append_images=rest, duration=pause, loop=0)
        _write(path, gif.getvalue())
        url, inches = _data_url("gif", gif.getvalue()), first.info["inches"]
        return self._exhibit(path, "movie", detail, image=url, inches=inches)

    def table(self, table: Table, section: str, kind: str, *detail: str) -> Exhibit | None:
        if not table.rows:
            return None
        latex = self._claim(TABLES, ".tex", section, kind, detail)
        _write(latex, table.latex().encode())
        path = self._claim(TABLES, ".csv", section, kind, detail)
        _write_csv(path, table.csv_rows())
        return self._exhibit(path, kind, detail, table=table)

    def _claim(
        self, home: str, suffix: str, section: str, kind: str, detail: Sequence[str]
    ) -> Path:
        stem = "-".join([kind, *map(_plain, detail or ["all"])])
        path = self.folder / home / _plain(section) / f"{stem}{suffix}"
        while path in self.written:
            path = path.with_stem(f"{path.stem}_")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.written[path] = CAPTIONS[kind]
        return path

    def _exhibit(self, path: Path, kind: str, detail: Sequence[str], **content: Any) -> Exhibit:
        file = path.relative_to(self.folder).as_posix()
        return Exhibit(", ".join(detail), CAPTIONS[kind], file, **content)


def _plain(name: str) -> str:
    """Safe in a shell and in LaTeX's includegraphics, and on a disk that ignores case."""
    return re.sub(r"\W+", "_", name.lower())[:50]


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def _write_csv(path: Path, rows: Iterable[Sequence[str]]) -> None:
    # Without the byte-order mark, Excel garbles all that is not ASCII.
    with atomic(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _remove_listed(home: Path) -> None:
    if (home / INDEX).exists():
        with (home / INDEX).open(newline="", encoding="utf-8-sig") as file:
            listed = {home / row["file"] for row in csv.DictReader(file)}
        for path in listed.intersection(home.glob("*/*")):
            path.unlink()
