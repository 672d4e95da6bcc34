"""A link to the folder of each of a study's runs, from the moment that it is planned."""

from collections.abc import Mapping
from pathlib import Path

from pdecast.storage.kept import MANIFEST, reserve
from pdecast.training.progress import STATUS

ROSTER = "training"


def status_files(folder: Path) -> list[Path]:
    """A search for a learning rate has a run in a subfolder for each."""
    return [*folder.glob(STATUS), *sorted(folder.glob(f"rate-*/{STATUS}"))]


def write_roster(results: Path, folders: Mapping[str, Path]) -> None:
    """A run that is no longer asked for stays on it if it is half done, so that it is kept."""
    for link in results.glob(f"{ROSTER}/*"):
        if link.is_symlink() and ((link / MANIFEST).exists() or not status_files(link)):
            link.unlink()
    for name, folder in folders.items():
        reserve(folder, results / ROSTER / name)
