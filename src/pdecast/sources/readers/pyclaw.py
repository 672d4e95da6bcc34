"""PyClaw's and Clawpack's output, which is a file or two per frame.

The files do not name their variables, so these are `q0`, `q1` and so on. The auxiliary
arrays `aux0`, `aux1`, ... are static fields.
"""

import math
import re
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.sources.readers.choices import MAX_AXIS_LENGTH, Choices, check_size
from pdecast.sources.readers.coordinates import not_a_box
from pdecast.sources.readers.hdf5_access import open_hdf5, texts
from pdecast.sources.readers.lazy import Index, reading, stacked


def read_ascii(path: Path, choices: Choices) -> xr.Dataset:
    clocks = _series(path, r"(.*)\.[tqb](\d{4,})", r"(.*)\.t(\d{4,})")
    frames, auxiliary = (
        [clock.with_suffix(clock.suffix.replace("t", letter)) for clock in clocks]
        for letter in "qa"
    )
    headers = [_first_words(clock, 7) for clock in clocks]
    for frame, header in zip(frames, headers, strict=True):
        _check_one_patch(frame, int(header[2]))
        if header[6:] not in ([], ["ascii"]):
            raise PdecastError(f"{frame} is Clawpack's binary output; write ascii or hdf5 instead")
    num_eqn, _, num_aux, ndim = map(int, headers[0][1:5])
    header_lines = 2 + 3 * ndim
    cells, lower, delta = np.array(_first_words(frames[0], header_lines)[2:], float).reshape(
        3, ndim
    )
    shape = [int(count) for count in cells]

    # Fields are read one after the other, and each would parse the context's frames again.
    @lru_cache(maxsize=64)
    def parsed(file: Path, variables: int) -> np.ndarray:
        with reading(file):
            text = file.read_text()
            words = text.split("\n", header_lines)[-1].split()
            if len(words) != variables * math.prod(shape) or not text.rstrip(" ").endswith("\n"):
                raise PdecastError(f"{file} is truncated, or on another grid than the first")
            return np.array(words, float).reshape(variables, *shape, order="F")

    axes = {a: _centres(*each) for a, *each in zip("xyz", shape, lower, delta, strict=False)}

    def series(files: list[Path], variables: int) -> xr.Variable:
        sizes = _sizes(files, variables, axes)
        return stacked(sizes, float, lambda frame, key: parsed(files[frame], variables)[key])

    q, aux = series(frames, num_eqn), series([*filter(Path.exists, auxiliary)], num_aux)
    return _trajectory([float(header[0]) for header in headers], axes, q, aux)


def read_hdf5(path: Path, choices: Choices) -> xr.Dataset:
    pattern = r"(.*?)(\d{4,})\.hdf"
    frames = _series(path, pattern, pattern)
    times, auxiliary = [], []
    for frame in frames:
        with reading(frame), open_hdf5(frame) as file:
            _check_one_patch(frame, len(file))
            (patch,) = file.values()
            times.append(patch.attrs["t"])
            if "aux" in patch:
                auxiliary.append(frame)
            if frame == frames[0]:
                first = dict(patch.attrs)

    axes = {
        axis: _centres(*(first[f"{axis}.{key}"] for key in ("num_cells", "lower", "delta")))
        for axis in texts(first["dimensions"])
    }

    def series(name: str, files: list[Path], variables: int) -> xr.Variable:
        def read_frame(frame: int, key: Index) -> np.ndarray:
            with open_hdf5(files[frame]) as file:
                (patch,) = file.values()
                return patch[name][key]

        return stacked(_sizes(files, variables, axes), float, read_frame)

    q, aux = (
        series("q", frames, first["num_eqn"]),
        series("aux", auxiliary, first.get("num_aux", 0)),
    )
    return _trajectory(times, axes, q, aux)


def _series(path: Path, given: str, wanted: str) -> list[Path]:
    """The numbered files in a folder, or those that are in one series with a file."""
    folder = path if path.is_dir() else path.parent
    matches = [m for each in folder.iterdir() if (m := re.fullmatch(wanted, each.name))]
    if not path.is_dir():
        if not (own := re.fullmatch(given, path.name)):
            return [path]
        matches = [match for match in matches if match[1] == own[1]]
    prefixes = sorted({match[1] for match in matches})
    if not prefixes:
        raise PdecastError(f"the files with the times of {path}, such as fort.t0000, are missing")
    if len(prefixes) > 1:
        raise PdecastError(f"{folder} mixes the series {', '.join(prefixes)}; name a file of one")
    return [folder / match[0] for match in sorted(matches, key=lambda match: int(match[2]))]


def _first_words(path: Path, lines: int) -> list[str]:
    with path.open() as file:
        return [line.split()[0] for line in islice(file, lines) if line.strip()]


def _check_one_patch(frame: Path, patches: int) -> None:
    if patches != 1:
        raise not_a_box(f"{frame} has {patches} patches")


def _centres(cells: int, lower: float, delta: float) -> np.ndarray:
    check_size("an axis", cells, "save a coarser copy", MAX_AXIS_LENGTH)
    return lower + delta * (np.arange(cells) + 0.5)


def _sizes(files: list[Path], variables: int, axes: dict[str, np.ndarray]) -> dict[str, int]:
    return {"time": len(files), "variable": variables, **{a: len(x) for a, x in axes.items()}}


def _trajectory(
    times: list[float], axes: dict[str, np.ndarray], q: xr.Variable, aux: xr.Variable
) -> xr.Dataset:
    """`aux` is over the frames that it was written with: none, the first, or all."""
    fields, notes = {f"q{i}": q[:, i] for i in range(q.sizes["variable"])}, []
    written = aux.sizes["time"]
    if written > 1:
        check_size("a frame of aux", aux[0].size, "write it with the first frame only")
    for i in range(aux.sizes["variable"]) if written else ():
        if written == 1 or aux[0, i].equals(aux[1, i]):
            fields[f"aux{i}"] = aux[0, i]
        else:
            notes.append(f"aux{i} is left out, since it changes in time")
    return xr.Dataset(fields, {"time": times, **axes}, {"assumed": notes})
