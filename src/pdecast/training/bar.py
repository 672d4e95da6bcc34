"""The progress bar of a training run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich import progress as rich
from rich.console import Console

from pdecast.training.progress import Progress


@contextmanager
def progress_bar(title: str, terminal: TextIO) -> Iterator[Callable[[Progress], None]]:
    """Yields the function to call after each step."""
    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
        rich.TextColumn("{task.fields[best]}"),
        console=Console(file=terminal),
        refresh_per_second=1,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(title, total=None, best="")

        def on_step(progress: Progress) -> None:
            best = f"best validation error {progress.best_error:.3g}" if progress.curve else ""
            bar.update(task, completed=progress.step, total=progress.steps, best=best)

        yield on_step
