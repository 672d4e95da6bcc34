"""Write a result and its plot: both or neither, and over nothing but an earlier result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from pdecast.api.prediction import Prediction
from pdecast.errors import PdecastError, plain_message
from pdecast.sources.readers.listing import matches
from pdecast.sources.readers.numbering import common_name
from pdecast.sources.readers.sorting import files_read
from pdecast.storage.atomic import atomic
from pdecast.trajectories.contract import FORECAST_MARK

BACKTEST_COLUMNS = ["model", "origin", "lead", "error", "expected_error", "chosen"]


@dataclass(frozen=True)
class Destination:
    out: Path
    plot: Path | None = None

    def check(self, sources: Sequence[Path]) -> None:
        """Refuse, before any work is done, what would fail or destroy something."""
        check_target(self.out, "--out", (".nc", ".zarr"), sources)
        if self.plot:
            check_target(self.plot, "--plot", (".png", ".gif"), sources)
            if self.plot.resolve().is_relative_to(self.out.resolve()):
                raise PdecastError(f"--plot {self.plot} is inside --out {self.out}")

    def write(self, prediction: Prediction) -> None:
        forecast = prediction.dataset
        with writing(self.out, self.plot) as draft_of:
            draft = draft_of(self.out)
            if self.out.suffix == ".zarr":
                forecast.to_zarr(draft, consolidated=False)
            else:
                forecast.to_netcdf(draft, engine="netcdf4")
            if self.plot:
                from pdecast.api.plots import plot

                method = forecast.attrs["method"]
                plot(prediction.context, prediction.values[0], method, draft_of(self.plot))
            if self.out.is_dir():
                # A folder cannot be replaced in one step. This one goes with the scratch space.
                self.out.rename(draft.with_suffix(".earlier"))


@contextmanager
def writing(*targets: Path | None) -> Iterator[Callable[[Path], Path]]:
    """Yields what gives a target's draft. The drafts replace their targets if all goes well."""
    try:
        with ExitStack() as drafts:
            yield lambda target: drafts.enter_context(atomic(target))
    except (OSError, RuntimeError, ValueError) as error:
        names = " and ".join(str(each) for each in targets if each)
        reason = f"cannot write {names}: {' '.join(str(error).split())}"
        raise PdecastError(plain_message(error) or reason) from error


def default_out(sources: Sequence[Path]) -> Path:
    """In the current folder, unless that is inside an input."""
    inputs, folder = _inputs(sources), Path()
    for source in filter(Path.is_dir, inputs):
        if folder.resolve().is_relative_to(source.resolve()):
            folder = source.resolve().parent
    return folder / f"{common_name(inputs)}_forecast.nc"


def _inputs(sources: Sequence[Path]) -> list[Path]:
    """Without the strays that a pattern catches, such as the last run's forecast."""
    paths = matches(sources)
    return paths if len(paths) == 1 or all(map(Path.is_dir, paths)) else files_read(paths)


def check_target(
    target: Path,
    option: str,
    suffixes: tuple[str, ...],
    sources: Sequence[Path],
    result: str = "forecast",
) -> None:
    real, exists = target.resolve(), target.exists()
    for source in _inputs(sources):
        real_source = source.resolve()
        if (
            real.is_relative_to(real_source)
            or real_source.is_relative_to(real)
            or (exists and target.samefile(source))
        ):
            raise PdecastError(f"{option} {target} would overwrite or alter the input, {source}")
    if target.suffix not in suffixes:
        raise PdecastError(f"{option} must end in {' or '.join(suffixes)}, unlike {target}")
    if target.exists(follow_symlinks=False) and not _is_ours(target):
        raise PdecastError(
            f"{target} exists and is no earlier {result}, so it is not replaced; change {option}"
        )


def _is_ours(path: Path) -> bool:
    try:
        if path.suffix in (".png", ".gif"):
            from PIL import Image

            with Image.open(path) as image:
                return image.info.get("comment") in (FORECAST_MARK, FORECAST_MARK.encode())
        if path.suffix == ".csv":
            with path.open(encoding="utf-8") as table:
                return table.readline(100).rstrip() == ",".join(BACKTEST_COLUMNS)
        if path.suffix == ".json":
            from pdecast.api.equation import is_equation

            return is_equation(path)
        is_zarr = path.suffix == ".zarr"
        options: dict = (
            {"engine": "zarr", "consolidated": False} if is_zarr else {"engine": "netcdf4"}
        )
        with xr.open_dataset(path.resolve(), decode_cf=False, **options) as earlier:
            # A folder may have been given other files to keep since.
            entries = {each.name for each in path.iterdir()} if is_zarr else set()
            return FORECAST_MARK in earlier.attrs and entries <= {"zarr.json", *earlier.variables}
    except (OSError, ValueError, KeyError):
        return False
