"""The report's figures and tables, as they go into the page and into files beside it."""

import base64
import csv
import gzip
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from matplotlib.figure import Figure
from PIL import Image

from pdecast.progress import doing
from pdecast.report.captions import CAPTIONS, INTERVALS_IN_TABLES
from pdecast.report.estimate import Source
from pdecast.report.movies import Movie
from pdecast.report.table import Table
from pdecast.storage.atomic import atomic

FOLDERS = FIGURES, TABLES = "figures", "tables"
FORMATS = {".csv": "CSV", ".tex": "LaTeX", ".pdf": "PDF"}
INDEX = "captions.csv"
DPI, MILLISECONDS_PER_FRAME = 140, 200


@dataclass(frozen=True)
class Download:
    format: str
    file: str
    content: str
    """Compressed by gzip, in base 64."""


@dataclass(frozen=True)
class Picture:
    url: str
    inches: tuple[float, float]

    @classmethod
    def of(cls, figure: Figure, dpi: int = DPI) -> Self:
        image = io.BytesIO()
        figure.savefig(image, format="webp", dpi=dpi, pil_kwargs={"quality": 70})
        return cls(_webp_url(image.getvalue()), (figure.get_figwidth(), figure.get_figheight()))


@dataclass(frozen=True)
class Exhibit:
    anchor: str
    about: str
    caption: str
    downloads: list[Download]
    picture: Picture | None = None
    table: Table | None = None

    @property
    def file(self) -> str:
        return self.downloads[0].file


class Gallery:
    """An exhibit is named by its section, its kind, and whatever tells it from others of that kind.

    Its `notes` add to the caption what is true of this one alone. Each folder has an index of its
    files and their captions. The next report replaces those files and no others.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.written: dict[Path, str] = {}
        self.anchors: dict[tuple[str, ...], str] = {}

    def __enter__(self) -> Self:
        for name in FOLDERS:
            _remove_listed(self.folder / name)
        return self

    def __exit__(self, *error: object) -> None:
        for home in (self.folder / name for name in FOLDERS):
            home.mkdir(exist_ok=True)
            files = (path for path in self.written if path.is_relative_to(home))
            rows = ([path.relative_to(home).as_posix(), self.written[path]] for path in files)
            _write(home / INDEX, _csv([["file", "caption"], *rows]))

    def anchor(self, *names: str) -> str:
        """The id, in the page, of the part with these names."""
        if names not in self.anchors:
            anchor = "-".join(map(_plain, names))
            while anchor in self.anchors.values():
                anchor += "_"
            self.anchors[names] = anchor
        return self.anchors[names]

    def find(self, source: Source) -> str | None:
        """The anchor of that exhibit, if it has been made."""
        return self.anchors.get((source.section, source.kind, *source.detail))

    def figure(self, figure: Figure, *names: str, notes: Iterable[str] = ()) -> Exhibit:
        picture = Picture.of(figure)
        # Laying it out again would double the time.
        figure.set_layout_engine("none")
        return self._exhibit(FIGURES, {".pdf": _pdf(figure)}, names, notes, picture=picture)

    def figure_file(self, figure: Figure, *names: str, notes: Iterable[str] = ()) -> Exhibit:
        """One that the page shows in another form."""
        return self._exhibit(FIGURES, {".pdf": _pdf(figure)}, names, notes)

    def gif(self, movie: Movie, section: str, *detail: str) -> None:
        first, *rest = movie.labelled_frames()
        gif, pause = io.BytesIO(), MILLISECONDS_PER_FRAME
        first.save(gif, "gif", save_all=True, append_images=rest, duration=pause, loop=0)
        path = self._claim(FIGURES, ".gif", (section, "movie", *detail), CAPTIONS["movie"])
        _write(path, gif.getvalue())

    def table(self, table: Table, *names: str, notes: Iterable[str] = ()) -> Exhibit | None:
        if not table.rows:
            return None
        files = {".csv": _csv(table.csv_rows()), ".tex": table.latex().encode()}
        notes = [*notes, *([INTERVALS_IN_TABLES] if table.has_intervals else [])]
        return self._exhibit(TABLES, files, names, notes, table=table)

    def _claim(self, home: str, suffix: str, names: Sequence[str], caption: str) -> Path:
        section, kind, *detail = names
        stem = "-".join([kind, *map(_plain, detail or ["all"])])
        path = self.folder / home / _plain(section) / f"{stem}{suffix}"
        while path in self.written:
            path = path.with_stem(f"{path.stem}_")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.written[path] = caption
        doing(f"drawing {section}")
        return path

    def _exhibit(
        self,
        home: str,
        by_suffix: dict[str, bytes],
        names: Sequence[str],
        notes: Iterable[str],
        **shown: Any,
    ) -> Exhibit:
        caption, downloads = " ".join([CAPTIONS[names[1]], *dict.fromkeys(notes)]), []
        for suffix, content in by_suffix.items():
            _write(path := self._claim(home, suffix, names, caption), content)
            packed = base64.b64encode(gzip.compress(content, mtime=0)).decode()
            file = path.relative_to(self.folder).as_posix()
            downloads.append(Download(FORMATS[suffix], file, packed))
        return Exhibit(self.anchor(*names), ", ".join(names[2:]), caption, downloads, **shown)


def lossless_url(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "webp", lossless=True, method=1)
    return _webp_url(content.getvalue())


def _plain(name: str) -> str:
    """Safe in a shell and in LaTeX's includegraphics, and on a disk that ignores case."""
    return re.sub(r"\W+", "_", name.lower())[:50]


def _webp_url(content: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(content).decode()}"


def _pdf(figure: Figure) -> bytes:
    pdf = io.BytesIO()
    figure.savefig(pdf, format="pdf", dpi=300, metadata={"CreationDate": None})
    return pdf.getvalue()


def _csv(rows: Iterable[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    # Without the byte-order mark, Excel garbles all that is not ASCII.
    return text.getvalue().encode("utf-8-sig")


def _write(path: Path, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def _remove_listed(home: Path) -> None:
    if (home / INDEX).exists():
        with (home / INDEX).open(newline="", encoding="utf-8-sig") as file:
            listed = {home / row["file"] for row in csv.DictReader(file)}
        for path in listed.intersection(home.glob("*/*")):
            path.unlink()
