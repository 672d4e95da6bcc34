"""The numbers in the names and titles of a series' files, which give their order and times."""

import os
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import xarray as xr

# A minus is a sign in `t_-0.5`, and a hyphen in `step-10`. Some write 0.5 as `0p5`.
DECIMAL = re.compile(r"((?:(?<![^_=/])-|(?<=\bt)-)?\d+(?:[.p]\d+)?(?:[eE][+-]?\d\d?(?!\d))?)")
WHOLE = re.compile(r"(\d+)")
DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.]?(\d\d)[-_.]?(\d\d)|[-_.]?(\d\d))"
    r"(?:[-_T .]?(\d\d)(?:[-_:]?(\d\d))?(?:[-_:]?(\d\d))?)?(?!\d)"
)
TIME_LABEL = re.compile(r"(?i)(?<![a-z])(t|time)[-_= ]?$")
TIME_IN_TITLE = re.compile(
    r"\b(?:t|[Tt]ime|TIME|SOLUTIONTIME) *[=:] *([-+]?\d++\.?+\d*+(?:[eE][-+]?\d+)?+)(?![-:/]|,\d)"
)


def time_in_title(text: str) -> dict[str, float]:
    """As an attribute, from a title or comment such as `# t = 0.5`."""
    return {"time": float(match[1])} if (match := TIME_IN_TITLE.search(text)) else {}


def family(path: Path) -> str:
    """The pattern that the files of one series share, such as `step_*.npy`."""
    return re.sub(r"\*(\.\*)+", "*", DECIMAL.sub("*", path.name))


def in_natural_order(paths: Sequence[Path]) -> list[Path]:
    """`step_2` before `step_10`, and `t_0.25` before `t_0.5`."""
    return [path for _, path in sorted(zip(_split(paths), paths, strict=True))]


def times_in_names(paths: Sequence[Path]) -> xr.Variable | None:
    """The date or the number that counts these files, which are in natural order."""
    if (dates := _dates(paths)) is not None:
        return dates
    split = _split(paths)
    if len({len(parts) for parts in split}) > 1:
        return None
    numbers = np.array([parts[1::2] for parts in split], float)
    counting = np.flatnonzero((np.diff(numbers, axis=0) > 0).all(axis=0))
    timely = [each for each in counting if TIME_LABEL.search(str(split[0][2 * each]))]
    return xr.Variable("time", numbers[:, [*timely, *counting][0]]) if counting.size else None


def common_name(paths: Sequence[Path]) -> str:
    """`wake` for `wake_001.nc` and its series or, where the names have no word, their folder's."""
    if len(paths) == 1:
        return paths[0].resolve().stem
    shared = os.path.commonprefix([path.stem for path in paths])  # noqa: RUF071
    folder = Path(os.path.commonpath([path.absolute() for path in paths]))
    return shared.rstrip("0123456789-_=. ") or folder.resolve().name or "series"


def _split(paths: Sequence[Path]) -> list[list[str | float]]:
    """Each path as text and numbers in turn."""
    decimal = _split_by(DECIMAL, paths)
    return _split_by(WHOLE, paths) if _dots_are_separators(decimal) else decimal


def _split_by(number: re.Pattern[str], paths: Sequence[Path]) -> list[list[str | float]]:
    return [
        [float(part.replace("p", ".")) if place % 2 else part for place, part in enumerate(parts)]
        for parts in (number.split(path.as_posix()) for path in paths)
    ]


def _dots_are_separators(split: list[list[str | float]]) -> bool:
    """As in `out2.0009.vtk`, or in `run_2.1` beside `run_2.10`."""
    if len(set(map(tuple, split))) < len(split):
        return True
    columns = list(zip(*split, strict=False))
    for before, numbers in zip(columns[::2], columns[1::2], strict=False):
        wholes = {int(each) for each in numbers}
        if len(wholes) == 1 < len(set(numbers)) and not TIME_LABEL.search(str(before[0])):
            return wholes != {0} or str(before[0])[-1:].isalpha()
    return False


def _dates(paths: Sequence[Path]) -> xr.Variable | None:
    dates = []
    for path in paths:
        if not (match := DATE.search(path.name)):
            return None
        year, month, day, lone_month, *clock = (int(each or 0) for each in match.groups())
        try:
            midnight = datetime(year, month or lone_month, 1 if lone_month else day)
        except ValueError:
            return None
        dates.append(midnight + timedelta(hours=clock[0], minutes=clock[1], seconds=clock[2]))
    # 200001, 200002, ... may as well count a solver's steps.
    if match and match[4] and dates[0].year == dates[-1].year and "-" not in match[0]:
        return None
    hours = np.array([(date - dates[0]) / timedelta(hours=1) for date in dates])
    if (np.diff(hours) <= 0).any():
        return None
    unit, count = ("hours", hours) if (hours % 24).any() else ("days", hours / 24)
    return xr.Variable("time", count, {"units": f"{unit} since {dates[0]}"})
