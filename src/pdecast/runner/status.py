"""How far a study's training runs have come, read from their folders."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pdecast.errors import PdecastError
from pdecast.storage.cache import reserve
from pdecast.storage.layout import LOCK, MANIFEST, is_held
from pdecast.training.progress import OWN_RUN_LOCK, STATUS, SUMMARY

# Under a study's results, a link to the folder of each run, from the moment that it is planned.
RUN_INDEX = "training"


@dataclass(frozen=True)
class RunStatus:
    name: str
    state: Literal["waiting", "running", "stopped", "finished"]
    step: int = 0
    steps: int | None = None
    seconds: float = 0
    error: float | None = None
    """That of the latest validation."""

    @property
    def seconds_left(self) -> float | None:
        """Of training, at the pace so far. Time in a queue comes on top."""
        if self.state == "finished" or not (self.step and self.steps):
            return None
        return self.seconds * (self.steps - self.step) / self.step


def statuses(folder: Path) -> list[RunStatus]:
    """Of the study in `folder`, or of those just under it, or else of the runs that it holds."""
    folders = {link.name: link for link in sorted(folder.glob(f"{RUN_INDEX}/[!.]*"))}
    nested = sorted(folder.glob(f"*/{RUN_INDEX}/[!.]*"))
    folders |= {f"{link.parts[-3]}/{link.name}": link for link in nested}
    if not folders:
        found = [*folder.glob(STATUS), *sorted(folder.glob(f"*/{STATUS}"))]
        folders = {path.parent.resolve().name: path.parent for path in found}
    if not folders:
        raise PdecastError(f"{folder} holds no training runs; give it results/<study>")
    return [status for name, each in folders.items() for status in _statuses(name, each)]


def _statuses(name: str, folder: Path) -> Iterator[RunStatus]:
    paths = status_files(folder)
    finished = (folder / MANIFEST).exists()
    running = not finished and any(is_held(folder / lock) for lock in (LOCK, OWN_RUN_LOCK))
    if not paths:
        yield RunStatus(name, "finished" if finished else "running" if running else "waiting")
    for path in paths:
        progress = json.loads(path.read_text())
        label = name if path.parent == folder else f"{name}, {path.parent.name}"
        done = finished or (path.parent / SUMMARY).exists()
        yield RunStatus(
            label, "finished" if done else "running" if running else "stopped", **progress
        )


def status_files(folder: Path) -> list[Path]:
    """A search for a learning rate has a run in a subfolder for each."""
    return [*folder.glob(STATUS), *sorted(folder.glob(f"rate-*/{STATUS}"))]


def write_run_index(results: Path, folders: Mapping[str, Path]) -> None:
    """A run that is no longer asked for stays on it if it is half done, so that it is kept."""
    for link in results.glob(f"{RUN_INDEX}/*"):
        if link.name in folders:
            continue  # It is replaced in one step, so that `statuses` never misses it.
        if link.is_symlink() and ((link / MANIFEST).exists() or not status_files(link)):
            link.unlink()
    for name, folder in folders.items():
        reserve(folder, results / RUN_INDEX / name)
