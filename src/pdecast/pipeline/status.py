"""How far a study's training runs have come, read from their folders."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pdecast.errors import PdecastError
from pdecast.storage.atomic import write_json
from pdecast.storage.kept import LOCK, MANIFEST, is_being_made
from pdecast.training.progress import STATUS

ROSTER = "runs.json"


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


def write_roster(results: Path, folders: Mapping[str, Path]) -> None:
    """A run is linked to only once it is finished, so the workflow lists them all as it starts."""
    places = {name: os.path.relpath(f.resolve(), results.resolve()) for name, f in folders.items()}
    write_json(results / ROSTER, places)


def statuses(folder: Path) -> list[RunStatus]:
    """Of the study in `folder`, or of those just under it, or else of the runs that it holds."""
    folders: dict[str, Path] = {}
    for roster in [*folder.glob(ROSTER), *sorted(folder.glob(f"*/{ROSTER}"))]:
        study = "" if roster.parent == folder else f"{roster.parent.name}/"
        listed = json.loads(roster.read_text())
        folders |= {study + name: roster.parent / place for name, place in listed.items()}
    if not folders:
        found = [*folder.glob(STATUS), *sorted(folder.glob(f"*/{STATUS}"))]
        folders = {path.parent.resolve().name: path.parent for path in found}
    if not folders:
        raise PdecastError(f"{folder} holds no training runs; give it results/<study>")
    return [status for name, each in folders.items() for status in _statuses(name, each)]


def _statuses(name: str, folder: Path) -> Iterator[RunStatus]:
    """A search for a learning rate has a run in a subfolder for each."""
    paths = [*folder.glob(STATUS), *sorted(folder.glob(f"rate-*/{STATUS}"))]
    finished = (folder / MANIFEST).exists()
    running = not finished and (folder / LOCK).exists() and is_being_made(folder)
    if not paths:
        yield RunStatus(name, "finished" if finished else "running" if running else "waiting")
    for path in paths:
        progress = json.loads(path.read_text())
        label = name if path.parent == folder else f"{name}, {path.parent.name}"
        done = finished or (path.parent / "summary.json").exists()
        yield RunStatus(
            label, "finished" if done else "running" if running else "stopped", **progress
        )
