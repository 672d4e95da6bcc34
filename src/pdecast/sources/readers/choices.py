"""What a user can tell us about a file, and the sizes past which one is refused unread."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pdecast.errors import PdecastError

MAX_AXIS_LENGTH = 2**24
MAX_VALUES_IN_MEMORY = 2**27


@dataclass(frozen=True)
class Choices:
    fields: Sequence[str] = ()
    """The fields to keep. A vector's name stands for all of its components."""
    time_axis: str | int | None = None
    """The time axis, by name or by its position in the stored arrays."""
    axes: Sequence[str] = ()
    """A name for each axis of the stored arrays: "time", "trajectory", "field" or a space axis."""
    dt: float | None = None
    """The time between frames."""
    dx: Sequence[float] = ()
    """The grid spacing: one for all space axes, or one for each."""
    periodic: Sequence[str] = ()
    """The periodic axes, or "all" or "none"."""
    given: Sequence[str] = ()
    """The fields that are inputs. They may have been saved for longer than the others."""
    shape: Sequence[int] = ()
    """The grid that snapshots had before they were flattened to one axis."""

    @classmethod
    def parse(
        cls,
        fields: str | Sequence[str] | None = None,
        time_axis: str | int | None = None,
        axes: str | Sequence[str] | None = None,
        dt: float | None = None,
        dx: str | float | Sequence[float] | None = None,
        periodic: str | Sequence[str] | None = None,
        given: str | Sequence[str] | None = None,
        shape: str | Sequence[int] | None = None,
    ) -> Self:
        """Take choices as they are typed, where a list may be one text with commas in it."""
        if isinstance(time_axis, str) and time_axis.removeprefix("-").isdecimal():
            time_axis = int(time_axis)
        try:
            spacings = [float(each) for each in _listed(dx)]
        except ValueError:
            raise PdecastError(f"--dx takes numbers, such as 0.1,0.2, not {dx!r}") from None
        try:
            grid = [int(str(each)) for each in _listed(shape)]
        except ValueError:
            raise PdecastError(f"--shape takes lengths, such as 20,24, not {shape!r}") from None
        inputs = _listed(given)
        kept = [*chosen, *inputs] if (chosen := _listed(fields)) else []
        return cls(kept, time_axis, _listed(axes), dt, spacings, _listed(periodic), inputs, grid)

    def __post_init__(self) -> None:
        for option, spacings in (("--dt", [self.dt]), ("--dx", self.dx)):
            if not all(each is None or 0 < each < math.inf for each in spacings):
                raise PdecastError(f"{option} must be a positive number")
        if self.shape and (len(self.shape) not in (2, 3) or min(self.shape) < 2):
            raise PdecastError("--shape takes two or three lengths of 2 or more, such as 20,24")
        if len(set(self.axes)) < len(self.axes):
            raise PdecastError(f"--axes {','.join(self.axes)} uses a name twice")

    def among(self, stored: Iterable[str], others: Iterable[str] = ()) -> list[str]:
        """The stored arrays that hold the chosen fields.

        A choice may also be held by one of the `others`, which can only be static.
        """
        names = list(stored)
        known, holders = [*names, *others], []
        for field in self.fields:
            matches = [name for name in known if holds(name, field)]
            if not matches:
                raise PdecastError(f"there is no field {field!r}; choose from {', '.join(names)}")
            holders.append(max(matches, key=len))
        chosen = [name for name in dict.fromkeys(holders) if name in names]
        if holders and not chosen:
            raise PdecastError(
                f"{holders[0]} has no time axis; add one of {', '.join(names)} to --fields"
            )
        return chosen or names

    def keeps(self, name: str, component: str) -> bool:
        return not self.fields or name in self.fields or component in self.fields

    def gives(self, name: str) -> bool:
        return any(holds(name, field) for field in self.given)

    def time_position(self, ndim: int) -> int | None:
        """Where the user says that time is, if they gave a position."""
        if self.axes and len(self.axes) != ndim:
            raise PdecastError(
                f"--axes has {len(self.axes)} names, but the fields have {ndim} axes"
            )
        if not isinstance(self.time_axis, int):
            return None
        if not -ndim <= self.time_axis < ndim:
            raise PdecastError(f"--time-axis must be from 0 to {ndim - 1}, not {self.time_axis}")
        return self.time_axis % ndim


def holds(name: str, field: str) -> bool:
    """Whether a field is this one or a component of it: `velocity` holds `velocity_x`."""
    return f"{field}_".startswith(f"{name}_")


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [each.strip() for each in given.split(",") if each.strip()]
    if isinstance(given, Iterable):
        return list(given)
    return [] if given is None else [given]


def check_bytes(path: Path, limit: int, cure: str) -> None:
    """For a file that can only be read whole."""
    if (size := path.stat().st_size) > limit:
        raise PdecastError(f"{path} has {size:,} bytes, past the limit of {limit:,}; {cure}")


def check_size(what: str, count: int, cure: str, limit: int = MAX_VALUES_IN_MEMORY) -> None:
    if count > limit:
        raise PdecastError(f"{what} has {count:,} values, past the limit of {limit:,}; {cure}")
