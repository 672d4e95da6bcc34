"""What the jobs of a run do: unpack their arguments, call the package, write the files.

Anything that decides a result belongs in the modules that the job lists, since only those are
fingerprinted. Imports are late because many jobs need no torch.
"""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from pdecast.errors import PdecastError
from pdecast.experiments import evaluation as scoring
from pdecast.forecasters.methods import Method
from pdecast.pipeline.data_actions import open_stores
from pdecast.pipeline.running import Workplace
from pdecast.pipeline.validation import validate
from pdecast.registry import module_of
from pdecast.storage.atomic import atomic
from pdecast.storage.fingerprint import fingerprint
from pdecast.storage.kept import MANIFEST, link_to
from pdecast.trajectories.splits import Split, SplitRule, split

if TYPE_CHECKING:
    from pdecast.training.runs import Course

logger = logging.getLogger(__name__)

COST = "seconds_per_rollout"


def train(
    work: Workplace, *, search: str | None, pretrained: str | None, **learning: Any
) -> dict[str, Any]:
    if search:
        found = json.loads(Path(search, MANIFEST).read_text())["learning_rate"]
        learning["training"] = learning["training"] | {"learning_rate": found}
    return _trainer(work, "Training")(work.output, _course(pretrained=pretrained, **learning))


def tune(work: Workplace, *, rates: list[float], **learning: Any) -> dict[str, Any]:
    from pdecast.training.tuning import best_rate

    return best_rate(work.output, _course(**learning), rates, _trainer(work, "Tuning"))


def evaluate(
    work: Workplace,
    *,
    evaluation: dict[str, Any],
    changes: dict[str, Any],
    shard: list[int],
    weights: str | None,
    **task: Any,
) -> dict[str, Any]:
    method, (splits,), context = _task(**task)
    if weights is None:
        forecaster, device = resolve_name(method.forecaster)(**changes), "cpu"
    else:
        from pdecast.forecasters.weights import load_forecaster
        from pdecast.training.device import describe, pick_device

        chosen = pick_device(work.machine.device)
        forecaster, device = load_forecaster(Path(weights), chosen, changes)[1], describe(chosen)
    settings = validate(scoring.EvaluationSettings, evaluation)
    logger.info("evaluating %s into %s", method.name, work.output)
    result = scoring.evaluate(
        forecaster,
        splits[settings.split],
        context,
        settings,
        donors=splits["train"],
        shard=(shard[0], shard[1]),
        folder=work.output,
    )
    with atomic(work.output / "errors.csv") as draft:
        result.errors.to_csv(draft, index=False)
    (work.output / scoring.JOURNAL).unlink()
    return {"device": device, "seconds": result.seconds, "rollouts": result.rollouts}


def gather(work: Workplace, *, trials: list[dict[str, Any]]) -> None:
    """Join a run's trials under their labels, and link to the first sample of each data set."""
    tables, costs = [], []
    for trial in trials:
        labels = {key: value for key, value in trial.items() if key != "shards"}
        made = {Path(f): json.loads(Path(f, MANIFEST).read_text()) for f in trial["shards"]}
        # A data set with repeats has fewer trajectories than were planned for.
        shards = [folder for folder in made if made[folder]["rollouts"]]
        errors = pd.concat((pd.read_csv(f / "errors.csv") for f in shards), ignore_index=True)
        tables.append(pd.DataFrame(labels, errors.index).join(errors))
        seconds, rollouts = (sum(m[key] for m in made.values()) for key in ("seconds", "rollouts"))
        costs.append(labels | {COST: seconds / rollouts})
        sample = work.output.parent / "samples" / trial["experiment"] / f"{trial['dataset']}.nc"
        if not sample.exists():
            link_to(shards[0] / scoring.SAMPLE, sample)
    pd.DataFrame(costs).to_csv(work.output.with_name("costs.csv"), index=False)
    pd.concat(tables).to_csv(work.output, index=False)


def embed(
    work: Workplace, *, embedding: dict[str, Any], held_out: Split, weights: str, **task: Any
) -> dict[str, Any]:
    from pdecast.experiments.embedding import EmbeddingSettings, embed
    from pdecast.forecasters.weights import load_forecaster, snapshots
    from pdecast.training.device import describe, pick_device

    run, device = Path(weights), pick_device(work.machine.device)
    _, (splits,), context = _task(**task)
    paths = snapshots(run) | {json.loads((run / MANIFEST).read_text())["best_step"]: run}
    stages = ((step, load_forecaster(paths[step], device)[1]) for step in sorted(paths))
    table = embed(stages, splits, held_out, context, validate(EmbeddingSettings, embedding))
    with atomic(work.output / "embedding.csv") as draft:
        table.to_csv(draft, index=False)
    return {"device": describe(device)}


def _task(
    *,
    method: str,
    classes: dict[str, Any],
    sources: list[str],
    splits: list[SplitRule],
    context: int,
    own_code: list[str] | None = None,
) -> tuple[Method, list[dict[Split, xr.Dataset]], int]:
    if own_code and fingerprint([module_of(own_code[0])]) != own_code[1]:
        raise PdecastError(f"{method} was edited after the workflow started; run it again")
    stores = zip(open_stores(sources), splits, strict=True)
    return Method(**classes), [split(data, rule, context) for data, rule in stores], context


def _course(
    *,
    model: dict[str, Any],
    training: dict[str, Any],
    seed: int,
    pretrained: str | None = None,
    **task: Any,
) -> "Course":
    from pdecast.training.runs import Course
    from pdecast.training.settings import TrainingSettings

    method, datasets, context = _task(**task)
    return Course(
        method=method,
        model=validate(resolve_name(str(method.settings)), model),
        datasets=datasets,
        training=validate(TrainingSettings, training),
        context=context,
        seed=seed,
        pretrained=Path(pretrained) if pretrained else None,
    )


def _trainer(work: Workplace, verb: str) -> Callable[[Path, "Course"], dict[str, Any]]:
    from pdecast.training.bar import progress_bar
    from pdecast.training.device import pick_device
    from pdecast.training.runs import train_run

    device, pause = pick_device(work.machine.device), work.machine.checkpoint_seconds

    def train_in(folder: Path, course: "Course") -> dict[str, Any]:
        title = f"{verb} {course.method.name}"
        with progress_bar(title, work.terminal) as on_step:
            return train_run(folder, course, device, checkpoint_seconds=pause, on_step=on_step)

    return train_in
