"""The jobs that make a study's data sets: their parts, then one store for each."""

import glob
import math
import re
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from pdecast.errors import PdecastError
from pdecast.pipeline.config import Config, expand_path
from pdecast.pipeline.data_actions import STORE
from pdecast.pipeline.jobs import Job
from pdecast.pipeline.recipes import Downloaded, Own, Simulated
from pdecast.pipeline.study import Study
from pdecast.pipeline.validation import plain
from pdecast.registry import module_of
from pdecast.sources.download.catalogue import CATALOGUE, File, read_catalogue
from pdecast.sources.download.convert import RECIPE_VERSION, SPLIT_BY_FILE
from pdecast.sources.download.fetch import copies_at_hand
from pdecast.sources.readers.formats import READERS
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.storage.fingerprint import stamp
from pdecast.storage.kept import MANIFEST
from pdecast.trajectories.splits import fewest_frames, fills_all_splits
from pdecast.trajectories.subsample import check_subsampling

ACTIONS = "pdecast.pipeline.data_actions"
STORING = "pdecast.trajectories.store"
CONVERTING = "pdecast.sources.download.convert"


class Unwatched(dict[str, Any]):
    """Part of a job that may change without rerunning it: Snakemake compares jobs by `repr`."""

    def __repr__(self) -> str:
        return "unwatched"


class DataPlan:
    def __init__(self, study: Study, config: Config, results: Path) -> None:
        self.study, self.config, self.results = study, config, results
        self.shards: dict[str, dict[str, Job]] = {}
        self.downloads: dict[str, dict[str, Job]] = {}
        self.stores: dict[str, Job] = {}
        for name, recipe in study.datasets.items():
            match recipe:
                case Simulated():
                    self._check_room(name, recipe.frames, recipe.trajectories)
                    self.shards[name] = self._shards(name, recipe)
                    store = self._assembly(name, recipe.grid, recipe.physics.sampling)
                case Downloaded():
                    self.downloads[name] = self._downloads(name, recipe)
                    store = self._assembly(name, recipe.grid, "cell_means", recipe.frames)
                case Own():
                    self._check_room(name, recipe.frames, None)
                    store = self._import(name, recipe)
            links = {results / "data" / f"{name}.zarr": STORE}
            self.stores[name] = store.kept(config.data_dir / name, links)

    def parts(self, name: str) -> dict[str, Job]:
        return self.shards.get(name) or self.downloads.get(name, {})

    def estimate(self) -> str | None:
        """What is still to be fetched, and how much disk it will take."""
        pending = {
            job.folder: (File(**job.places["file"]), job.settings)
            for jobs in self.downloads.values()
            for job in jobs.values()
            if not (job.settings["stand_in"] or Path(str(job.folder), MANIFEST).exists())
        }
        if not pending:
            return None
        at_hand = copies_at_hand(self.config.data_dir / "raw", self.config.pdebench.folder)
        sizes = sorted(
            file.estimated_bytes for file, _ in pending.values() if file.filename not in at_hand
        )
        if not sizes:
            return None
        # Each file's store, and then the data set's.
        stored = 2 * sum(_stored_bytes(file, settings) for file, settings in pending.values())
        raw = sum(
            sizes if self.config.pdebench.keep_raw else sizes[-self.config.pdebench.at_once :]
        )
        return (
            f"PDEBench: {len(sizes)} files to fetch, about {decimal(sum(sizes))}. In "
            f"{self.config.data_dir} they need up to {decimal(raw)} raw "
            f"and {decimal(stored)} converted."
        )

    def _shards(self, name: str, recipe: Simulated[Any]) -> dict[str, Job]:
        settings = {
            "equation": name,
            "physics": plain(recipe.physics),
            "seed": recipe.seed,
            "shape": list(recipe.solver_grid),
            "interval": recipe.interval,
            "frames": recipe.frames,
        }
        template = self._job("simulate", settings, [module_of(EQUATIONS[name]), STORING])
        jobs = {}
        for first in range(0, recipe.trajectories, recipe.per_shard):
            span = [first, min(first + recipe.per_shard, recipe.trajectories)]
            job = replace(template, settings=settings | {"span": span})
            jobs[str(first)] = job.kept(self.config.data_dir / "parts" / f"{name}-{first}")
        return jobs

    def _downloads(self, name: str, recipe: Downloaded) -> dict[str, Job]:
        """Keyed by MD5 and not by name, so a file that is published twice is fetched once."""
        options = self.config.pdebench
        settings = {
            "shape": list(recipe.grid),
            "trajectories": recipe.trajectories,
            "stand_in": recipe.stand_in,
        }
        modules = [CONVERTING, module_of(READERS["PDEBench"]), STORING]
        template = Job.create(f"{ACTIONS}:download", {}, modules, RECIPE_VERSION)
        catalogue = CATALOGUE if recipe.stand_in else options.catalogue
        files = _chosen_files(name, recipe, catalogue)
        if catalogue == CATALOGUE:
            self._check_download(name, recipe, files)
        jobs = {}
        for file in files:
            mirrored = (
                f"{options.mirror.rstrip('/')}/{file.filename}" if options.mirror else file.url
            )
            places = {
                "file": asdict(replace(file, url=mirrored)),
                "raw_dir": str(self.config.data_dir / "raw"),
                "folder": options.folder and str(options.folder),
                "keep_raw": options.keep_raw,
            }
            job = replace(template, settings=settings | {"md5": file.md5}, places=places)
            jobs[file.filename] = job.kept(self.config.data_dir / "parts" / name)
        parts = {filename: job.folder for filename, job in jobs.items()}
        dataset = Unwatched(name=name, frames=recipe.frames, parts=parts)
        return {
            filename: replace(job, places=job.places | {"dataset": dataset})
            for filename, job in jobs.items()
        }

    def _check_download(self, name: str, recipe: Downloaded, files: list[File]) -> None:
        """Find out now, and not after hours of transfer. Only PDEBench's own files are known."""
        layouts = {file.layout for file in files}
        for layout in layouts:
            try:
                check_subsampling(layout.grid, recipe.grid, "cell_means")
            except PdecastError as error:
                raise PdecastError(f"datasets.{name}.grid: {error}") from None
        frames = min(layout.frames for layout in layouts)
        per_file = min(layout.trajectories for layout in layouts)
        per_file = min(per_file, recipe.trajectories or per_file)
        if self.study.split_of(name) == "published":
            items = len(files) if name == SPLIT_BY_FILE else per_file
        else:
            # The Burgers files share their starts.
            items = per_file * (1 if name == "burgers" else len({file.md5 for file in files}))
        self._check_room(name, min(frames, recipe.frames or frames), items)

    def _check_room(self, name: str, frames: int | None, items: int | None) -> None:
        study = self.study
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

    def _assembly(
        self, name: str, grid: tuple[int, ...], sampling: str, frames: int | None = None
    ) -> Job:
        downloaded = name in self.downloads
        return self._job(
            "assemble",
            {"name": name, "shape": list(grid), "sampling": sampling, "frames": frames},
            ["pdecast.trajectories.subsample", STORING, *[CONVERTING] * downloaded],
            sources=[part.folder for part in self.parts(name).values()],
            downloaded=downloaded,
        )

    def _import(self, name: str, recipe: Own) -> Job:
        paths = _matching_paths(name, recipe)
        settings = plain(replace(recipe, files="", split="auto"))
        return self._job(
            "import_files",
            {"name": name, "recipe": settings, "versions": list(map(_version, paths))},
            ["pdecast.pipeline.own_files", *sorted(set(map(module_of, READERS.values()))), STORING],
            paths=list(map(str, paths)),
        )

    def _job(self, action: str, settings: dict[str, Any], modules: list[str], **places: Any) -> Job:
        return Job.create(
            f"{ACTIONS}:{action}", settings, modules, self.study.recipe_version.data, **places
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


def _stored_bytes(file: File, settings: dict[str, Any]) -> int:
    trajectories = min(file.layout.trajectories, settings["trajectories"] or math.inf)
    return int(
        4 * trajectories * file.layout.frames * file.layout.fields * math.prod(settings["shape"])
    )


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
    """Changes when the file, or any in the folder, does."""
    # One file of a PyClaw series stands for all of them.
    series = re.fullmatch(r"(.*\.)[tqb]\d{4}|(.*)\d{4}\.hdf", path.name)
    siblings = path.parent.glob(f"{glob.escape(series[1] or series[2])}*") if series else [path]
    return stamp(path.rglob("*") if path.is_dir() else siblings)
