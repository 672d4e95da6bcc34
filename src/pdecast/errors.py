"""The errors that are shown to users as a plain message, without a traceback."""

import errno
import os
from collections.abc import Iterator

MAKE_ROOM, ELSEWHERE = "make room and run again", "use a folder that you can write to"
CURES = {
    errno.ENOSPC: MAKE_ROOM,
    errno.EDQUOT: MAKE_ROOM,
    errno.EFBIG: "raise the limit on file sizes, `ulimit -f`, or use another disk",
    errno.EROFS: ELSEWHERE,
    errno.EACCES: f"change the permissions, or {ELSEWHERE}",
}


class PdecastError(Exception):
    """Something that the user can put right. The message names the cause and, if any, the cure."""


def plain_message(error: BaseException) -> str | None:
    """One line for what the user can put right. None for a bug, which needs its traceback."""
    if isinstance(error, PdecastError):
        return str(error)
    if fault := disk_fault(error):
        place = f"{fault.filename}: " if fault.filename else ""
        return f"{place}{fault.strerror}; {CURES[fault.errno or 0]}"
    if isinstance(error, FileNotFoundError) and "No usable temporary directory" in str(error):
        return f"{error.strerror}; make room there, or set TMPDIR"
    return None


def disk_fault(error: BaseException) -> OSError | None:
    """The full or unwritable disk behind `error`, however a library has wrapped or renamed it."""
    for each in _behind(error):
        for code in CURES:
            reason = os.strerror(code)
            if isinstance(each, OSError) and each.errno == code:
                return OSError(code, reason, each.filename)
            # HDF5 and Rust libraries only quote the system. A refusal need not be the disk's.
            if code != errno.EACCES and reason in str(each):
                return OSError(code, reason)
    return None


def _behind(error: BaseException) -> Iterator[BaseException]:
    yield error
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for each in filter(None, [*members, error.__cause__ or error.__context__]):
        yield from _behind(each)
