"""A study's data sets: the parts that each is made from, and how large it will be."""

import glob
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name

from rich.filesize import decimal

from pdecast.errors import PdecastError
from pdecast.sources.apebench import SCENARIOS
from pdecast.sources.download.catalogue import CATALOGUE, File, read_catalogue
from pdecast.sources.download.fetch import copies_at_hand, copies_in
from pdecast.sources.readers.listing import COLLECTIONS, collection
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.storage.fingerprint import file_version
from pdecast.study.config import Config, Pdebench, expand_path
from pdecast.study.recipes import Downloaded, Generated, Own, Recipe, Simulated
from pdecast.study.schema import Study
from pdecast.trajectories.splits import SPLIT_BY_FILE, fewest_frames, fills_all_splits
from pdecast.trajectories.subsample import check_subsampling
from pdecast.trajectories.summary import Extent

# What is assumed of a user's files until they are assembled.
USUAL_SHAPE, USUAL_FRAMES, USUAL_FIELDS = (128, 128), 200, 4


@dataclass(frozen=True)
class DatasetSpec:
    """At most one kind of part. The keys of the first two are the rules' wildcard `part`."""

    extent: Extent
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The trajectories of each simulation."""
    downloads: dict[str, File] = field(default_factory=dict)
    versions: dict[Path, str] = field(default_factory=dict)
    """The user's files, each with a digest that changes when it does."""


def dataset_spec(name: str, study: Study, config: Config) -> DatasetSpec:
    """From the recipe alone. What cannot work is refused now, and not after hours of work."""
    recipe = study.datasets[name]
    if isinstance(recipe, Own):
        _check_room(name, study, recipe.frames, None)
        paths, shape = _matching_paths(name, recipe), recipe.grid or USUAL_SHAPE
        frames = recipe.frames or USUAL_FRAMES
        extent = Extent(len(paths), frames, USUAL_FIELDS, shape, (False,) * len(shape))
        return DatasetSpec(extent, versions={path: _version(path) for path in paths})

    if isinstance(recipe, Generated):
        _check_room(name, study, recipe.frames, recipe.trajectories)
        fields, shape = len(SCENARIOS[name].fields), SCENARIOS[name].shape
        periodic = (True,) * len(shape)
        return DatasetSpec(Extent(recipe.trajectories, recipe.frames, fields, shape, periodic))

    equation = resolve_name(EQUATIONS[name])
    space = len(equation.fields), recipe.grid, (equation.boundary == "periodic",) * len(recipe.grid)
    if isinstance(recipe, Simulated):
        count, step = recipe.trajectories, recipe.per_shard
        _check_room(name, study, recipe.frames, count)
        spans = {str(first): (first, min(first + step, count)) for first in range(0, count, step)}
        return DatasetSpec(Extent(count, recipe.frames, *space), spans=spans)

    catalogue = CATALOGUE if recipe.stand_in else config.pdebench.catalogue
    files = _chosen_files(name, recipe, catalogue)
    count = sum(_at_most(file.layout.trajectories, recipe.trajectories) for file in files)
    frames = _at_most(min(file.layout.frames for file in files), recipe.frames)
    # Only PDEBench's own files are known.
    if catalogue == CATALOGUE:
        _check_download(name, study, files, frames)
    if mirror := config.pdebench.mirror:
        files = [replace(each, url=f"{mirror.rstrip('/')}/{each.filename}") for each in files]
    return DatasetSpec(Extent(count, frames, *space), downloads={f.filename: f for f in files})


def with_files_at_hand(name: str, recipe: Recipe, options: Pdebench) -> Recipe:
    """A simulation gives way to PDEBench's files only if the user has some. None is fetched."""
    if not (isinstance(recipe, Simulated) and (wanted := recipe.at_hand) and options.folder):
        return recipe
    present = copies_in(options.folder)
    names = [
        file.filename
        for file in read_catalogue(options.catalogue, name)
        if file.filename in present
        and not any(fnmatchcase(file.filename, each) for each in wanted.exclude)
    ]
    if not names:
        return recipe
    return Downloaded(
        grid=recipe.grid, files=tuple(names[: wanted.most_files]),
        trajectories=wanted.trajectories, frames=recipe.frames, split=recipe.split,
    )  # fmt: skip


def download_estimate(pending: Iterable[tuple[File, Downloaded]], config: Config) -> str | None:
    """What is still to be fetched, and how much disk it will take."""
    distinct = {file.md5: (file, recipe) for file, recipe in pending if not recipe.stand_in}
    options, files = config.pdebench, distinct.values()
    at_hand = copies_at_hand(config.data_dir / "raw", options.folder) if files else {}
    sizes = sorted(file.estimated_bytes for file, _ in files if file.filename not in at_hand)
    if not sizes:
        return None
    # Each file's store, and then the data set's.
    stored = 2 * sum(_stored_bytes(*each) for each in files)
    raw = sum(sizes if options.keep_raw else sizes[-options.at_once :])
    return (
        f"PDEBench: {len(sizes)} files to fetch, about {decimal(sum(sizes))}. In "
        f"{config.data_dir} they need up to {decimal(raw)} raw and {decimal(stored)} converted."
    )


def _check_download(name: str, study: Study, files: list[File], frames: int) -> None:
    recipe, layouts = study.datasets[name], {file.layout for file in files}
    for layout in layouts:
        try:
            check_subsampling(layout.grid, recipe.grid, "cell_means")
        except PdecastError as error:
            raise PdecastError(f"datasets.{name}.grid: {error}") from None
    per_file = _at_most(min(layout.trajectories for layout in layouts), recipe.trajectories)
    if study.split_of(name) == "published":
        items = len(files) if name == SPLIT_BY_FILE else per_file
    else:
        # The Burgers files share their starts.
        items = per_file * (1 if name == "burgers" else len({file.md5 for file in files}))
    _check_room(name, study, frames, items)


def _check_room(name: str, study: Study, frames: int | None, items: int | None) -> None:
    rule = study.split_of(name)
    needed = fewest_frames(rule, study.context + min(study.evaluation.horizons))
    if frames is not None and frames < needed:
        raise PdecastError(
            f"datasets.{name}.frames: context, evaluation.horizons and split need at least "
            f"{needed}, and there are {frames}"
        )
    if items is not None and not fills_all_splits(rule, items):
        raise PdecastError(
            f"datasets.{name}: too few trajectories or files to fill three splits ({rule})"
        )


def _chosen_files(name: str, recipe: Downloaded, catalogue: Path) -> list[File]:
    listed = read_catalogue(catalogue, name)

    def matching(key: str, patterns: tuple[str, ...]) -> set[File]:
        matches = [[f for f in listed if fnmatchcase(f.filename, each)] for each in patterns]
        if [] in matches:
            pattern = patterns[matches.index([])]
            raise PdecastError(f"datasets.{name}.{key}: {pattern!r} matches nothing in {catalogue}")
        return {file for files in matches for file in files}

    wanted = matching("files", recipe.files) - matching("exclude", recipe.exclude)
    if not wanted:
        raise PdecastError(f"datasets.{name}.exclude: no file is left")
    return [file for file in listed if file in wanted]


def _stored_bytes(file: File, recipe: Downloaded) -> int:
    trajectories = _at_most(file.layout.trajectories, recipe.trajectories)
    return 4 * trajectories * file.layout.frames * file.layout.fields * math.prod(recipe.grid)


def _at_most(count: int, limit: int | None) -> int:
    return min(count, limit or count)


def _matching_paths(name: str, recipe: Own) -> list[Path]:
    paths: list[Path] = []
    for pattern in [recipe.files] if isinstance(recipe.files, str) else recipe.files:
        try:
            path = expand_path(pattern)
        except ValueError as error:
            raise PdecastError(f"own_datasets.{name}.files: {error}") from None
        # A name may itself hold brackets.
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not found:
            raise PdecastError(f"own_datasets.{name}.files: nothing matches {pattern!r}")
        paths += found
    return list(dict.fromkeys(paths))


def _version(path: Path) -> str:
    """Changes when the file does, or any in the folder, or any that it lists."""
    if path.suffix in COLLECTIONS:
        return file_version([path, *collection(path)])
    # One file of a PyClaw series stands for all of them.
    series = re.fullmatch(r"(.*\.)[tqb]\d{4}|(.*)\d{4}\.hdf", path.name)
    siblings = path.parent.glob(f"{glob.escape(series[1] or series[2])}*") if series else [path]
    return file_version(path.rglob("*") if path.is_dir() else siblings)
