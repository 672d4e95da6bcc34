"""The files of PDEBench's five families.

Addresses and checksums in `pdebench-files.csv` are from PDEBench (Takamoto et al., 2022;
github.com/pdebench/PDEBench, `pdebench_data_urls.csv`), less its nine single test problems.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pdecast.errors import PdecastError

CATALOGUE = Path(__file__).with_name("pdebench-files.csv")
COLUMNS = ("family", "filename", "url", "md5")


@dataclass(frozen=True)
class FileContents:
    """What a published file holds. It serves estimates and early checks, not reading."""

    trajectories: int
    frames: int
    fields: int
    grid: tuple[int, ...]
    gigabytes: float


LAYOUTS = {
    "burgers": FileContents(10_000, 201, 1, (1024,), 8.2),
    "shallow_water": FileContents(1000, 101, 1, (128, 128), 6.6),
    "diffusion_reaction": FileContents(1000, 101, 2, (128, 128), 13.2),
    "incompressible_ns": FileContents(4, 1000, 3, (512, 512), 9),
    "compressible_ns": FileContents(10_000, 21, 4, (128, 128), 55),
}
INVISCID = FileContents(1000, 21, 4, (512, 512), 88)


@dataclass(frozen=True)
class File:
    family: str
    filename: str
    url: str
    md5: str
    size_bytes: int | None = None

    @property
    def layout(self) -> FileContents:
        return INVISCID if "_periodic_512_" in self.filename else LAYOUTS[self.family]

    @property
    def estimated_bytes(self) -> int:
        return self.size_bytes or int(1e9 * self.layout.gigabytes)


def read_catalogue(path: Path, family: str) -> list[File]:
    """A family's files, in the order of their names."""
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise PdecastError(f"cannot read the catalogue {path}: {error}") from None
    if not set(COLUMNS) <= set(table):
        raise PdecastError(f"{path} needs the comma-separated columns {', '.join(COLUMNS)}")
    files = []
    for row in table.map(str.strip).query("family == @family").to_dict("records"):
        name, md5, size = row["filename"], row["md5"].lower(), row.get("size_bytes", "")
        if not (re.fullmatch(r"\w[\w.+-]*", name) and re.fullmatch("[0-9a-f]{32}", md5)):
            raise PdecastError(f"{path}: {name!r} needs a plain file name and a 32-digit MD5")
        files.append(File(family, name, row["url"], md5, int(size) if size.isdecimal() else None))
    return sorted(files, key=lambda file: file.filename)
