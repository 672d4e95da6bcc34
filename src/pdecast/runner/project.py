"""A folder in which studies run outside the repository: what `pdecast init` writes."""

import base64
import hashlib
import io
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from pdecast.errors import PdecastError, plain_message
from pdecast.storage.atomic import atomic
from pdecast.storage.fingerprint import HOME, PACKAGE

SNAKEFILE = HOME / "Snakefile"
WORKFLOW = ("Snakefile", "config.yaml", "envs", "pixi.toml", "run", "slurm", "workflow")
COPIED = (
    "config.yaml",
    "envs/conda-pypi-map.json",
    "slurm/config.yaml",
    "workflow/profiles/local/config.yaml",
)
SHORT_SNAKEFILE = """\
from pdecast.runner.project import SNAKEFILE


include: SNAKEFILE


# An included file's default target does not carry over.
workflow.default_target = "report"
"""


def create_project(folder: Path) -> list[str]:
    """Returns the files' names. If any is the user's already, or cannot be written, none is."""
    wheel = f"envs/pdecast-{metadata.version('pdecast')}-py3-none-any.whl"
    texts = {name: (HOME / name).read_text("utf-8") for name in (*COPIED, "pixi.toml", "run")}
    texts |= {
        "pixi.toml": _manifest(texts["pixi.toml"], wheel),
        "run": re.sub(r"#   \./run test.*\n", "", texts["run"]),
        "Snakefile": SHORT_SNAKEFILE,
    }
    files = {name: text.encode() for name, text in texts.items()} | {wheel: _wheel()}
    taken = [name for name in files if (folder / name).exists(follow_symlinks=False)]
    # An attempt that was killed leaves some of the files, each as it would be written now.
    resumable = len(taken) < len(files) and all(_holds(folder / n, files[n]) for n in taken)
    if taken and not resumable:
        raise PdecastError(f"{folder} already has {', '.join(taken)}; choose another folder")
    try:
        _write_all_or_none({folder / name: files[name] for name in files if name not in taken})
    except OSError as error:
        reason = plain_message(error) or f"cannot write to {folder}: {error.strerror}"
        raise PdecastError(reason) from None
    return sorted(files)


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _write_all_or_none(files: dict[Path, bytes]) -> None:
    new_folders = {parent for path in files for parent in path.parents if not parent.exists()}
    try:
        for path, content in files.items():
            with atomic(path) as draft:
                draft.write_bytes(content)
                if content.startswith(b"#!"):
                    draft.chmod(0o755)
    except OSError:
        for path in filter(Path.exists, files):
            path.unlink()
        for folder in sorted(filter(Path.exists, new_folders), reverse=True):
            folder.rmdir()
        raise


def _manifest(ours: str, wheel: str) -> str:
    """With the wheel in place of the checkout, and without the tasks that test it."""
    package = f'pdecast = {{ path = "{wheel}", extras = ["baselines", "embedding", "llm"] }}'
    kept = ours.partition("\ntest = ")[0] + "\n"
    return re.sub(r"^pdecast = .*", package, kept, flags=re.MULTILINE)


def _wheel() -> bytes:
    """This very pdecast, packed again, since whatever it was installed from may be gone."""
    installed = metadata.distribution("pdecast")
    about = f"pdecast-{installed.version}.dist-info"
    files = {f"pdecast/{name}": path.read_bytes() for name, path in _packaged()}
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{about}/{name}"] = str(installed.read_text(name)).encode()
    record = [f"{name},sha256={_hash(each)},{len(each)}" for name, each in files.items()]
    files[f"{about}/RECORD"] = "\n".join([*record, f"{about}/RECORD,,"]).encode()
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, content in files.items():
            # Without a date, so that every attempt gives the same bytes.
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def _packaged() -> Iterator[tuple[str, Path]]:
    for root, top in [(PACKAGE, PACKAGE), *((HOME, HOME / name) for name in WORKFLOW)]:
        for path in (top, *top.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                yield path.relative_to(root).as_posix(), path


def _hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
