"""What each kind of job does: unpack its arguments, call the package, write the files.

Anything that decides a result belongs in the modules that the job lists, since only those are
fingerprinted. Imports are late because most jobs need neither torch nor matplotlib.
"""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.jobs import Workplace
from pdecast.pipeline.validation import validate
from pdecast.sources.simulate.base import DivergedError, Equation, record
from pdecast.sources.simulate.equations import EQUATIONS
from pdecast.storage.atomic import atomic
from pdecast.trajectories.grid import Sampling
from pdecast.trajectories.splits import select_split
from pdecast.trajectories.store import open_store, write_store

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

    def trajectories() -> Iterator[xr.Dataset]:
        for index in range(*span):
            logger.info("solving %s, trajectory %d", equation, index)
            try:
                yield record(family.run(index, seed, grid), frames, grid)
            except DivergedError as error:
                raise PdecastError(f"{equation}, trajectory {index}: {error}") from error

    _write_once(work.output / STORE, trajectories())


def subsample(
    work: Workplace, *, name: str, shape: list[int], sampling: Sampling, sources: list[str]
) -> None:
    from pdecast.trajectories.subsample import subsample

    _write_once(
        work.output / STORE,
        (
            subsample(shard.isel(trajectory=[n]).load(), tuple(shape), sampling).assign_attrs(
                name=name
            )
            for shard in _open_all(sources)
            for n in range(shard.sizes["trajectory"])
        ),
    )


def train(
    work: Workplace,
    *,
    method: str,
    model: dict[str, Any],
    training: dict[str, Any],
    context: int,
    seed: int,
    sources: list[str],
    device: str,
) -> dict[str, Any]:
    from pdecast.training.bar import progress_bar
    from pdecast.training.device import pick_device
    from pdecast.training.runs import train_run
    from pdecast.training.settings import TrainingSettings

    settings = validate(TrainingSettings, training)
    with progress_bar(f"Training {method}", settings.steps, work.terminal) as on_step:
        return train_run(
            work.output,
            method,
            validate(resolve_name(str(METHODS[method].settings)), model),
            list(_open_all(sources)),
            settings,
            context=context,
            seed=seed,
            device=pick_device(device),
            on_step=on_step,
        )


def evaluate(
    work: Workplace,
    *,
    method: str,
    evaluation: dict[str, Any],
    context: int,
    sources: list[str],
    weights: str | None,
    device: str,
) -> None:
    from pdecast.experiments.evaluation import EvaluationSettings, evaluate

    if weights is None:
        forecaster = resolve_name(METHODS[method].forecaster)()
    else:
        from pdecast.training.device import pick_device
        from pdecast.training.weights import load_forecaster

        _, forecaster = load_forecaster(Path(weights), pick_device(device))
    settings = validate(EvaluationSettings, evaluation)
    errors = {}
    for dataset in _open_all(sources):
        name = dataset.attrs["name"]
        logger.info("evaluating %s on %s", method, name)
        result = evaluate(forecaster, select_split(dataset, settings.split), context, settings)
        errors[name, settings.split] = result.errors
        with atomic(work.output.parent / "samples" / f"{name}.nc") as draft:
            result.sample.to_netcdf(draft)
    table = pd.concat(errors, names=["dataset", "split"]).reset_index(["dataset", "split"])
    table.to_csv(work.output, index=False)


def tabulate(work: Workplace, *, rows: list[dict[str, Any]]) -> None:
    """Each entry of `rows` labels one run's results on one data set, for one experiment."""
    from pdecast.experiments.metrics import COLUMNS, summarise

    labels = pd.DataFrame(rows).astype({"seed": "Int64"})
    summaries = pd.concat(
        summarise(pd.read_csv(work.output.parent / "runs" / run / "errors.csv")).assign(run=run)
        for run in labels["run"].unique()
    )
    table = labels.merge(summaries, on=["run", "dataset"])
    table.to_csv(work.output, columns=list(COLUMNS), index=False, float_format="%.6g")


def describe(work: Workplace, **study: Any) -> None:
    work.output.write_text(json.dumps(study, indent=2))


def report(work: Workplace) -> None:
    from pdecast.report.page import write_report

    write_report(work.output.parent)


def _open_all(folders: list[str]) -> Iterator[xr.Dataset]:
    return (open_store(Path(folder, STORE)) for folder in folders)


def _write_once(path: Path, trajectories: Iterator[xr.Dataset]) -> None:
    # A store is whole if it exists: the last attempt was stopped just before its manifest.
    if not path.exists():
        write_store(path, trajectories)
