"""Sizes past which input is refused, judged from its header before anything is read."""

from pdecast.errors import PdecastError

MAX_AXIS_LENGTH = 2**24
MAX_VALUES_IN_MEMORY = 2**27


def check_size(what: str, count: int, cure: str, limit: int = MAX_VALUES_IN_MEMORY) -> None:
    if count > limit:
        raise PdecastError(f"{what} has {count:,} values, past the limit of {limit:,}; {cure}")
