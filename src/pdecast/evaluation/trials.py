"""A trial: one forecaster on one data set in one way. A large one is cut into shards."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from pdecast.evaluation.rollouts import JOURNAL, SAMPLE, EvaluationSettings, evaluate
from pdecast.forecasters.loading import load_forecaster, new_forecaster
from pdecast.forecasters.methods import Method
from pdecast.storage.atomic import atomic
from pdecast.storage.layout import entry_at, read_json
from pdecast.trajectories import splits
from pdecast.trajectories.store import open_entry

logger = logging.getLogger(__name__)

ERRORS = "errors.csv"


def run_shard(
    folder: Path,
    device: str,
    *,
    store: str,
    weights: Sequence[str],
    forecaster: Method,
    changes: Mapping[str, Any],
    evaluation: EvaluationSettings,
    metrics: Mapping[str, str],
    shard: tuple[int, int],
    split: splits.SplitRule,
    context: int,
) -> dict[str, Any]:
    """Writes its errors and its sample into `folder`, and returns what they cost."""
    if weights:
        from pdecast.training.device import describe, pick_device

        chosen = pick_device(device)
        model, device = load_forecaster(entry_at(weights[0]), chosen, changes)[1], describe(chosen)
    else:
        model, device = new_forecaster(forecaster, changes), "cpu"
    dataset = open_entry(store)
    parts = splits.split(dataset, split, context)
    scored = (
        splits.filled_up(parts["test"], dataset)
        if evaluation.split == "any"
        else parts[evaluation.split]
    )
    own = {name: resolve_name(reference) for name, reference in metrics.items()}
    logger.info("evaluating %s into %s", forecaster.name, folder)
    result = evaluate(
        model, scored, context, evaluation,
        donors=parts["train"], metrics=own, shard=shard, folder=folder,
    )  # fmt: skip
    with atomic(folder / ERRORS) as draft:
        result.errors.to_csv(draft, index=False)
    (folder / JOURNAL).unlink()
    return {"device": device, "seconds": result.seconds, "rollouts": result.rollouts}


def join_shards(
    labels: Mapping[str, str], links: Sequence[str]
) -> tuple[pd.DataFrame, float, Path]:
    """A trial's labelled errors, its processor time per rollout, and its sample."""
    made = {entry_at(link): read_json(link) for link in links}
    # A data set with repeats has fewer trajectories than were planned for.
    shards = [folder for folder in made if made[folder]["rollouts"]]
    errors = pd.concat((pd.read_csv(each / ERRORS) for each in shards), ignore_index=True)
    seconds, rollouts = (sum(m[key] for m in made.values()) for key in ("seconds", "rollouts"))
    return pd.DataFrame(labels, errors.index).join(errors), seconds / rollouts, shards[0] / SAMPLE
