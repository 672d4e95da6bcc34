"""Getting a checked copy of one file, and letting go of it again."""

import hashlib
import logging
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from pdecast.errors import PdecastError
from pdecast.sources.download.catalogue import File

logger = logging.getLogger(__name__)

# wget resumes, follows redirects, and waits a second longer before each retry.
WGET = (
    "wget", "--continue", "--tries=20", "--waitretry=60", "--timeout=120", "--retry-connrefused",
    "--retry-on-http-error=429,500,502,503,504", "--progress=dot:giga", "--no-hsts",
)  # fmt: skip


@contextmanager
def raw_file(file: File, raw_dir: Path, *, folder: Path | None, keep: bool) -> Iterator[Path]:
    """Yield a copy whose MD5 is right: the user's own in `folder`, one kept before, or a new one.

    Only a new one is ever removed, and only once the caller has finished with it.
    """
    kept, incoming = raw_dir / file.filename, incoming_path(file, raw_dir)
    incoming.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{incoming}.lock"):
        if at_hand := copies_at_hand(raw_dir, folder).get(file.filename):
            if _md5(at_hand) != file.md5:
                raise PdecastError(
                    f"{at_hand} is not the listed file, whose MD5 is {file.md5}. It is damaged, "
                    "incomplete or of an older release, and was left as it is"
                )
            yield at_hand
            return
        if not (incoming.exists() and _md5(incoming) == file.md5):
            fetch(file, incoming)
        yield incoming.replace(kept) if keep else incoming
        incoming.unlink(missing_ok=True)


def incoming_path(file: File, raw_dir: Path) -> Path:
    return raw_dir / "incoming" / file.filename


def copies_at_hand(raw_dir: Path, folder: Path | None) -> dict[str, Path]:
    return {path.name: path for path in raw_dir.glob("*")} | (copies_in(folder) if folder else {})


def copies_in(folder: Path) -> dict[str, Path]:
    """By name. PDEBench's own script sorts files into subfolders, so those are searched too."""
    walk = folder.walk(follow_symlinks=True)
    return {name: parent / name for parent, _, names in walk for name in names}


def fetch(file: File, target: Path) -> None:
    """`target` appears only whole and checked. What a failed transfer got is resumed next time."""
    if not shutil.which(WGET[0]):
        raise PdecastError("downloads need wget, which ./run provides")
    partial = target.with_name(f"{target.name}.part")
    # A second attempt, from nothing, in case it was the resumed part that was bad.
    for _ in range(2):
        if status := subprocess.run(
            [*WGET, f"--output-document={partial}", "--", file.url]
        ).returncode:
            raise PdecastError(
                f"could not fetch {file.filename} (wget's status is {status}); a rerun resumes"
            )
        if (found := _md5(partial)) == file.md5:
            partial.replace(target)
            return
        logger.warning("%s arrived with MD5 %s", file.filename, found)
        partial.unlink()
    raise PdecastError(f"{file.filename} arrived twice with the wrong MD5: {found}, not {file.md5}")


def _md5(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
