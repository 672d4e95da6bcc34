"""Running the benchmarks, into the rows of `speed.csv`."""

import logging
from collections.abc import Iterator
from dataclasses import asdict
from importlib.util import find_spec

import pandas as pd
import torch

from pdecast.experiments.speed import icnpde
from pdecast.experiments.speed.settings import Benchmark, SpeedSettings
from pdecast.experiments.speed.timing import TimedCase, time_case
from pdecast.forecasters.llm.hub import ModelUnavailableError

logger = logging.getLogger(__name__)

COLUMNS = ["benchmark", "device", "size", "variant", "seconds", "peak_mb", "speedup"]
LIBRARIES = {"llm_rollout": ("transformers",), "loader": ("zarr", "h5py")}


def measure(settings: SpeedSettings, device: torch.device) -> pd.DataFrame:
    """A benchmark that lacks its model or its libraries is left out, with a warning.

    Rows are also logged as they come, so that a later failure does not lose them.
    """
    rows = []
    for benchmark in settings.benchmarks:
        if missing := [name for name in LIBRARIES.get(benchmark, ()) if not find_spec(name)]:
            logger.warning("%s is left out: it needs %s", benchmark, " and ".join(missing))
            continue
        try:
            for case in _cases(benchmark, settings, device):
                place = {"benchmark": case.benchmark, "device": device.type, "size": case.size}
                for timing in time_case(case, settings.rounds, device):
                    rows.append(place | asdict(timing))
                    logger.info("%s", ", ".join(map(str, rows[-1].values())))
        except ModelUnavailableError as error:
            logger.warning("%s is left out: %s", benchmark, error)
    return pd.DataFrame(rows, columns=COLUMNS)


def _cases(
    benchmark: Benchmark, settings: SpeedSettings, device: torch.device
) -> Iterator[TimedCase]:
    if benchmark == "llm_rollout":
        from pdecast.experiments.speed.llm import llm_rollout

        yield from llm_rollout(settings, device)
    elif benchmark == "loader":
        from pdecast.experiments.speed.loader import loader

        yield from loader(settings, device)
    else:
        yield from getattr(icnpde, benchmark)(settings, device)
