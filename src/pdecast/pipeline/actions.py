"""What each kind of job does: unpack its arguments, call the package, write the files.

Anything that decides a result belongs in the modules that the job lists, since only those are
fingerprinted. Imports are late because most jobs need neither torch nor matplotlib.
"""

import json
import logging
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from pdecast.forecasters.methods import METHODS
from pdecast.pipeline.data_actions import open_stores
from pdecast.pipeline.jobs import Workplace
from pdecast.pipeline.validation import validate
from pdecast.storage.atomic import atomic
from pdecast.storage.kept import MANIFEST
from pdecast.trajectories.splits import SplitRule, split

logger = logging.getLogger(__name__)


def train(
    work: Workplace,
    *,
    method: str,
    model: dict[str, Any],
    training: dict[str, Any],
    splits: list[SplitRule],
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
            [
                split(data, rule, context)
                for data, rule in zip(open_stores(sources), splits, strict=True)
            ],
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
    splits: list[SplitRule],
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
    for dataset, rule in zip(open_stores(sources), splits, strict=True):
        name = dataset.attrs["name"]
        logger.info("evaluating %s on %s", method, name)
        result = evaluate(
            forecaster, split(dataset, rule, context)[settings.split], context, settings
        )
        errors[name, settings.split] = result.errors
        with atomic(work.output.parent / "samples" / f"{name}.nc") as draft:
            result.sample.to_netcdf(draft)
    table = pd.concat(errors, names=["dataset", "split"]).reset_index(["dataset", "split"])
    table.to_csv(work.output, index=False)


def tabulate(work: Workplace, *, rows: list[dict[str, Any]]) -> None:
    """Each entry of `rows` labels one run's results on one data set, for one experiment."""
    from pdecast.experiments.metrics import COLUMNS, summarise

    if not rows:  # Only the language-model study was selected.
        work.output.write_text(",".join(COLUMNS) + "\n")
        return
    labels = pd.DataFrame(rows).astype({"seed": "Int64"})
    summaries = pd.concat(
        summarise(
            pd.read_csv(
                work.output.parent / "runs" / run / "errors.csv", converters={"dataset": str}
            )
        ).assign(run=run)
        for run in labels["run"].unique()
    )
    table = labels.merge(summaries, on=["run", "dataset"])
    table.to_csv(work.output, columns=list(COLUMNS), index=False, float_format="%.6g")


def describe(
    work: Workplace,
    *,
    study: dict[str, Any],
    splits: list[SplitRule],
    context: int,
    sources: list[str],
    first_parts: list[str | None],
) -> None:
    """The study's settings, and for each data set what it turned out to hold and what made it."""
    from pdecast.experiments.census import census

    data = {}
    for dataset, rule, *folders in zip(
        open_stores(sources), splits, sources, first_parts, strict=True
    ):
        made = [json.loads(Path(each, MANIFEST).read_text()) for each in folders if each]
        code = [{"modules": each["modules"], "code": each["code"]} for each in made]
        data[dataset.attrs["name"]] = census(dataset, rule, context) | {"made_by": code}
    work.output.write_text(json.dumps(study | {"data": data}, indent=2))


def report(work: Workplace) -> None:
    from pdecast.report.page import write_report

    write_report(work.output.parent)
