"""Running the benchmarks, into the rows of `speed.csv`."""

import logging
from dataclasses import asdict
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import NamedTuple

import pandas as pd
import torch

from pdecast.experiments.speed.settings import Benchmark, SpeedSettings
from pdecast.experiments.speed.timing import time_case
from pdecast.forecasters.llm.hub import ModelUnavailableError
from pdecast.hardware import processor
from pdecast.training.device import describe

logger = logging.getLogger(__name__)

COLUMNS = ["benchmark", "device", "size", "variant", "seconds", "peak_mb", "speedup", "nrmse"]


class Source(NamedTuple):
    module: str
    """In this package. Its function of the benchmark's name yields the cases."""
    libraries: tuple[str, ...] = ()


SOURCES: dict[Benchmark, Source] = {
    "forecast_lawless": Source("commands", ("netCDF4", "cyclopts")),
    "forecast_flows": Source("commands", ("netCDF4", "cyclopts", "dedalus", "clawpack")),
    "commands": Source("commands", ("netCDF4", "cyclopts")),
    "solve_euler": Source("euler", ("clawpack",)),
    "solve_shear": Source("shear", ("dedalus",)),
    "solve_reaction": Source("reaction", ("pde", "threadpoolctl")),
    "find_equation": Source("finding", ("pysindy", "threadpoolctl")),
    "train_step": Source("icnpde"),
    "train_step_avx2": Source("avx2", ("threadpoolctl",)),
    "train_model": Source("icnpde"),
    "rollout": Source("icnpde"),
    "growth": Source("icnpde"),
    "llm_rollout": Source("llm", ("transformers",)),
    "loader": Source("loader", ("zarr", "h5py")),
}


def measure(settings: SpeedSettings, device: torch.device) -> pd.DataFrame:
    """A benchmark that lacks its model or its libraries is left out, with a warning.

    Rows are also logged as they come, so that a later failure does not lose them.
    """
    rows = []
    for benchmark in settings.benchmarks:
        module, libraries = SOURCES[benchmark]
        if missing := [name for name in libraries if not find_spec(name)]:
            logger.warning("%s is left out: it needs %s", benchmark, " and ".join(missing))
            continue
        try:
            for case in resolve_name(f"{__package__}.{module}:{benchmark}")(settings, device):
                place = {"benchmark": case.benchmark, "device": device.type, "size": case.size}
                for timing in time_case(case, settings.rounds, device):
                    rows.append(place | asdict(timing))
                    logger.info("%s", ", ".join(map(str, rows[-1].values())))
        except ModelUnavailableError as error:
            logger.warning("%s is left out: %s", benchmark, error)
    hardware = describe(device) if device.type == "cuda" else processor()
    return pd.DataFrame(rows, columns=COLUMNS).assign(processor=hardware)
