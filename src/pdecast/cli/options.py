"""The options that the commands on a user's own file share."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from pdecast.errors import PdecastError

File = Annotated[
    list[Path],
    Parameter(
        help="A file or a store. For one file per frame: a folder, a pattern or several files."
    ),
]
AsJson = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
MoreTerms = Annotated[
    str | None,
    Parameter(
        allow_leading_hyphen=True,
        help='More candidate terms for the equation, such as `"u_x/x, sin(x)*u"`.',
    ),
]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    every: int = 1
    """Use every n-th frame."""
    fields: str | None = None
    """The fields to use, such as u,v. By default all."""
    time_axis: str | None = None
    """The time axis, by name or by position from 0."""
    axes: str | None = None
    """A name for each stored axis, such as trajectory,time,x,field."""
    shape: str | None = None
    """The grid of snapshots that were flattened to one axis, such as 20,24."""
    dt: float | None = None
    """The time between stored frames, in place of the file's times."""
    dx: str | None = None
    """The grid spacing, or one per axis, in place of the file's coordinates."""
    periodic: str | None = None
    """The periodic axes, such as x,y, or all, or none. By default they are detected."""

    @property
    def keywords(self) -> Any:
        """For the Python API."""
        typed = {key: value for key, value in asdict(self).items() if value is not None}
        return typed | {"frames": parse_slice(typed["frames"]) if typed.get("frames") else None}


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Input(ReadingOptions):
    frames: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """The context, as a Python slice such as 33:49. By default the last 16 frames, and
    earlier ones too for a method that gains from them."""
    trajectory: int | None = None
    """Which of several trajectories to use. By default the first."""
    given: str | None = None
    """Fields that are inputs, such as a,b. They are read at the forecast's times too."""
    join: Literal["time", "trajectories"] | None = None
    """Whether several files are one run or several. By default their times decide."""


DEFAULTS = Input()


def parse_slice(text: str) -> slice:
    try:
        start, stop, *step = (int(part) if part.strip() else None for part in text.split(":"))
        return slice(start, stop, *step)
    except (ValueError, TypeError):
        raise PdecastError(f"--frames takes a slice such as 33:49 or -16:, not {text!r}") from None


def json_text(data: dict[str, Any]) -> str:
    return json.dumps(data, indent=2)
