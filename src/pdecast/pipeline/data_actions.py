"""What the jobs that make data sets do."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import xarray as xr

from pdecast.errors import PdecastError
from pdecast.pipeline.recipes import Own
from pdecast.pipeline.running import Workplace
from pdecast.pipeline.validation import validate
from pdecast.sources.download.agreement import Agreement
from pdecast.sources.download.catalogue import File
from pdecast.sources.download.convert import file_streams, with_published_split
from pdecast.sources.download.fetch import incoming_path, raw_file
from pdecast.sources.readers.choices import Choices
from pdecast.sources.simulate.base import DivergedError, Equation, record
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.trajectories.grid import Sampling
from pdecast.trajectories.store import open_store, write_streams
from pdecast.trajectories.streams import Stream, streams_of
from pdecast.trajectories.subsample import subsample

logger = logging.getLogger(__name__)

STORE = "trajectories.zarr"


def simulate(
    work: Workplace,
    *,
    equation: str,
    physics: dict[str, Any],
    shape: list[int],
    interval: float,
    frames: int,
    seed: int,
    span: list[int],
) -> None:
    family: Equation = validate(resolve_name(EQUATIONS[equation]), physics)
    grid = family.grid(tuple(shape), interval)

    def streams() -> Iterator[Stream]:
        for index in range(*span):
            logger.info("solving %s, trajectory %d", equation, index)
            try:
                yield from streams_of(record(family.run(index, seed, grid), frames, grid))
            except DivergedError as error:
                raise PdecastError(f"{equation}, trajectory {index}: {error}") from error

    _write_once(work, streams())


def download(
    work: Workplace,
    *,
    md5: str,
    shape: list[int],
    trajectories: int | None,
    stand_in: bool,
    file: dict[str, Any],
    raw_dir: str,
    folder: str | None,
    keep_raw: bool,
    dataset: dict[str, Any],
) -> None:
    """Fetch, convert and remove in one job, so that running jobs bound the raw files on disk.

    A file that disagrees with the others of its `dataset` keeps its store. That stops their jobs
    before they fetch, and spares a second transfer if the cure is to leave out another file.
    """
    stores = {name: Path(part, STORE) for name, part in dataset["parts"].items()}
    agreement = Agreement(dataset["name"], stores, dataset["frames"])
    agreement.check()
    if (work.output / STORE).exists() and not incoming_path(File(**file), Path(raw_dir)).exists():
        return

    offer: Any = nullcontext(File(**file))
    if stand_in:
        from pdecast.sources.download.stand_in import serve_stand_in

        offer = serve_stand_in(File(**file), trajectories or 10, cells=2 * shape[0])

    own = Path(folder) if folder else None
    with offer as listed, raw_file(listed, Path(raw_dir), folder=own, keep=keep_raw) as path:
        _write_once(work, file_streams(path, tuple(shape), trajectories))
    agreement.check()


def assemble(
    work: Workplace,
    *,
    name: str,
    shape: list[int],
    sampling: Sampling,
    frames: int | None,
    downloaded: bool,
    sources: list[str],
) -> None:
    parts = [part.isel(time=slice(frames)) for part in open_stores(sources)]
    if downloaded:
        parts = with_published_split(parts, name)

    def convert(stretch: xr.Dataset) -> xr.Dataset:
        return subsample(stretch, tuple(shape), sampling).assign_attrs(name=name)

    _write_once(work, chain.from_iterable(streams_of(p, convert, p.attrs["name"]) for p in parts))


def import_files(
    work: Workplace, *, name: str, recipe: dict[str, Any], versions: list[str], paths: list[str]
) -> None:
    from pdecast.pipeline.own_files import OwnFiles

    own: Own = validate(Own, recipe)
    periodic = ("none", "all")[own.periodic] if isinstance(own.periodic, bool) else own.periodic
    choices = Choices.parse(own.fields, own.time_axis, own.axes, own.dt, own.dx, periodic)
    files = OwnFiles(
        name=name,
        choices=choices,
        skip=own.skip,
        every=own.every,
        frames=own.frames,
        shape=own.grid,
        join=own.join,
    )
    _write_once(work, files.streams(list(map(Path, paths))))


def open_stores(folders: list[str]) -> list[xr.Dataset]:
    return [open_store(Path(folder, STORE)) for folder in folders]


def _write_once(work: Workplace, streams: Iterable[Stream]) -> None:
    # A store is whole if it exists: the last attempt was stopped just before its manifest.
    if not (work.output / STORE).exists():
        write_streams(work.output / STORE, streams)
