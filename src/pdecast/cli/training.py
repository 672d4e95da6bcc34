"""`pdecast train`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pdecast.cli.options import ReadingOptions, parse_slice

AS_STORED = ReadingOptions()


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
    reading: ReadingOptions = AS_STORED,
) -> None:
    """Train a model on your own files. Run it again to resume, or with more minutes to go on.

    Parameters
    ----------
    files
        Runs on one grid, with the same fields, or the files of one run. Folders and patterns count.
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
        Whether the files are one run (time) or several (trajectories). By default their times
        decide.
    """
    from pdecast.api.training import train

    result = train(
        files, out, start=start, method=method, preset=preset, minutes=minutes,
        learning_rate=learning_rate, device=device, join=join,
        **reading.keywords | {"frames": parse_slice(frames)},
    )  # fmt: skip
    print(result)
    print(f"\nWrote {out}; give it to `pdecast forecast` with --checkpoint")
