"""The command as users run it, start-up included, beside that of an earlier release."""

import compileall
import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import xarray as xr

import pdecast
from pdecast.errors import PdecastError
from pdecast.experiments.speed import inputs
from pdecast.experiments.speed.inputs import CONTEXT, Input
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import Seconds, TimedCase
from pdecast.scores import nrmse

logger = logging.getLogger(__name__)

COMMANDS: dict[str, dict[str, int]] = {"inspect": {}, "explain": {}, "backtest": {"windows": 2}}
RELEASED = ("inspect", "explain")
# The operating system's own count of a child's peak starts from its parent's.
PROGRAM = """
import atexit, pathlib, re
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.findall(r"VmHWM:\\s*(\\d+)", status.read_text())[0]))
from pdecast.cli import main
main()
"""


def forecast_lawless(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    return _forecasts("forecast_lawless", inputs.of_no_equation(settings.side), settings)


def forecast_flows(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    return _forecasts("forecast_flows", inputs.of_flows(settings.side), settings)


def commands(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    """The other features on a small and a large file, also through Python once it has imported."""
    with _versions(settings.release) as versions, TemporaryDirectory() as folder:
        for name, make in inputs.of_patterns(settings.side):
            run, file = make(3 * CONTEXT), Path(folder) / f"{name}.nc"
            run.to_netcdf(file, engine="netcdf4")
            for command, options in COMMANDS.items():
                flags = [f"--{key}={value}" for key, value in options.items()]
                variants: dict[str, Callable[[], object]] = {
                    version: partial(_command, source, command, file, *flags)
                    for version, source in versions.items()
                    if version == "ours" or command in RELEASED
                }
                variants["python"] = call = partial(getattr(pdecast, command), file, **options)
                yield TimedCase(command, _size(name, run), variants, call, most_rounds=1)


def _size(name: str, run: xr.Dataset) -> str:
    frames, *cells = next(iter(run.values())).shape
    return f"{name}={'x'.join(map(str, (frames, len(run), *cells)))}"


def _forecasts(benchmark: str, cases: list[Input], settings: SpeedSettings) -> Iterator[TimedCase]:
    with _versions(settings.release) as versions:
        for name, make in cases:
            with TemporaryDirectory() as folder:
                run = make(CONTEXT + settings.rollout_steps)
                yield _forecast(benchmark, name, run, versions, Path(folder))


def _forecast(
    benchmark: str, name: str, run: xr.Dataset, versions: dict[str, Path], folder: Path
) -> TimedCase:
    """The file holds the context alone. The error is that of the last frame."""
    file, out, errors = folder / "run.nc", folder / "forecast.nc", dict[str, float]()
    run.isel(time=slice(CONTEXT)).to_netcdf(file, engine="netcdf4")
    steps, truth = run.sizes["time"] - CONTEXT, run.isel(time=-1).to_dataarray().values

    def forecast(version: str) -> Seconds:
        taken = _command(versions[version], "forecast", file, "--steps", steps, "--out", out)
        with xr.open_dataset(out, engine="netcdf4") as result:
            last = np.stack([result[field][-1].values for field in run])
        out.unlink()
        errors[version] = nrmse(last[None, None], truth[None, None]).item()
        return taken

    variants: dict[str, Callable[[], object]] = {each: partial(forecast, each) for each in versions}
    warm_up = partial(forecast, "ours")  # It brings the libraries into the page cache.
    size = f"{_size(name, run.isel(time=slice(CONTEXT)))};steps={steps}"
    return TimedCase(benchmark, size, variants, warm_up, most_rounds=1, errors=errors)


def _command(source: Path, *arguments: object) -> Seconds:
    threads = dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(torch.get_num_threads())
    )
    environment = os.environ | threads | {"PYTHONPATH": str(source)}
    command = [sys.executable, "-P", "-c", PROGRAM, *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise PdecastError(f"{arguments[0]} from {source} failed: {done.stderr[-300:]}")
    return Seconds(time.perf_counter() - began, 1024 * int(done.stdout.split()[-1]) / 1e6)


@contextmanager
def _versions(release: str) -> Iterator[dict[str, Path]]:
    """The folders to import from. The release comes out of this checkout's history."""
    ours = Path(pdecast.__file__).parents[1]
    with TemporaryDirectory() as folder:
        archive = Path(folder) / "release.zip"
        try:
            export = ["git", "archive", "--output", str(archive), "--end-of-options", release]
            subprocess.run(export, cwd=ours, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError):
            logger.warning("the commands have no baseline: %s is not in a checkout here", release)
            yield {"ours": ours}
            return
        shutil.unpack_archive(archive, folder)
        compileall.compile_dir(folder, quiet=2)
        yield {"baseline": Path(folder), "ours": ours}
