"""Write a forecast and its plot: both or neither, and over nothing but an earlier forecast."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import xarray as xr

from pdecast.api.forecasting import Prediction
from pdecast.errors import PdecastError, plain_message
from pdecast.storage.atomic import atomic
from pdecast.trajectories.contract import FORECAST_MARK


@dataclass(frozen=True)
class Destination:
    out: Path
    plot: Path | None = None

    def check(self, source: Path) -> None:
        """Refuse, before any work is done, what would fail or destroy something."""
        _check(self.out, "--out", (".nc", ".zarr"), source)
        if self.plot:
            _check(self.plot, "--plot", (".png", ".gif"), source)
            if self.plot.resolve().is_relative_to(self.out.resolve()):
                raise PdecastError(f"--plot {self.plot} is inside --out {self.out}")

    def write(self, prediction: Prediction) -> None:
        forecast = prediction.dataset
        try:
            with ExitStack() as drafts:
                draft = drafts.enter_context(atomic(self.out))
                if self.out.suffix == ".zarr":
                    forecast.to_zarr(draft, consolidated=False)
                else:
                    forecast.to_netcdf(draft, engine="netcdf4")
                if self.plot:
                    from pdecast.api.plots import plot

                    path, method = drafts.enter_context(atomic(self.plot)), forecast.attrs["method"]
                    plot(prediction.context, prediction.values[0], method, path)
                if self.out.is_dir():
                    # A folder cannot be replaced in one step. This one goes with the scratch space.
                    self.out.rename(draft.with_suffix(".earlier"))
        except (OSError, RuntimeError, ValueError) as error:
            targets = " and ".join(str(each) for each in (self.out, self.plot) if each)
            reason = f"cannot write {targets}: {' '.join(str(error).split())}"
            raise PdecastError(plain_message(error) or reason) from error


def default_out(source: Path) -> Path:
    """In the current folder, unless that is inside the input."""
    source, here = source.resolve(), Path()
    folder = source.parent if here.resolve().is_relative_to(source) else here
    return folder / f"{source.stem}_forecast.nc"


def _check(target: Path, option: str, suffixes: tuple[str, ...], source: Path) -> None:
    real, real_source = target.resolve(), source.resolve()
    if (
        real.is_relative_to(real_source)
        or real_source.is_relative_to(real)
        or (target.exists() and target.samefile(source))
    ):
        raise PdecastError(f"{option} {target} would overwrite or alter the input, {source}")
    if target.suffix not in suffixes:
        raise PdecastError(f"{option} must end in {' or '.join(suffixes)}, unlike {target}")
    if target.exists(follow_symlinks=False) and not _is_ours(target):
        raise PdecastError(
            f"{target} exists and is no earlier forecast, so it is not replaced; change {option}"
        )


def _is_ours(path: Path) -> bool:
    try:
        if path.suffix in (".png", ".gif"):
            from PIL import Image

            with Image.open(path) as image:
                return image.info.get("comment") in (FORECAST_MARK, FORECAST_MARK.encode())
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
