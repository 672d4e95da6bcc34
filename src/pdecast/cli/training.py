"""`pdecast train`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pdecast.cli.files import Reading, parse_slice
from pdecast.errors import PdecastError

AS_STORED = Reading()


def train(
    files: list[Path],
    /,
    *,
    out: Path,
    start: Annotated[Path | None, Parameter(name="--from")] = None,
    method: str | None = None,
    preset: str | None = None,
    minutes: float = 5,
    learning_rate: float | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    frames: Annotated[str, Parameter(allow_leading_hyphen=True)] = ":",
    join: Literal["trajectories", "time"] | None = None,
    reading: Reading = AS_STORED,
) -> None:
    """Train a model on your own files. Run it again to resume, or with more minutes to go on.

    Parameters
    ----------
    files
        Runs on one grid, with the same fields.
    out
        The run's folder, which is new or holds this very run.
    start
        A run to fine-tune. Fields that it does not know get new layers. By default the weights of
        icnpde_fit that come with pdecast.
    method
        One of icnpde_fit, which is the default, icnpde, avit, unet, fno and diffusion.
    preset
        Start from new weights of this size: small, as other methods do by default, or paper.
    minutes
        For the whole command, and over all its attempts.
    learning_rate
        By default the one that a search found for the method.
    device
        auto takes a GPU when there is one.
    frames
        The frames to use, as a Python slice such as 100: or :-32. By default all.
    join
        Whether files that follow each other in time are one run (time) or several (trajectories).
    """
    from pdecast.pipeline.file_training import Lesson, train_on_files
    from pdecast.pipeline.own_files import OwnFiles

    span = parse_slice(frames)
    if min(reading.every, span.step or 1) < 1:
        raise PdecastError("--every, and a step in --frames, must be at least 1")
    source = OwnFiles(
        name="the data",
        choices=reading.choices,
        skip=span.start or 0,
        stop=span.stop,
        every=reading.every * (span.step or 1),
        frames=None,
        shape=None,
        join=join,
        in_config=False,
    )
    lesson = Lesson(start, method, preset, minutes, learning_rate, device)
    print(train_on_files(source, files, out, lesson, sys.stderr))
