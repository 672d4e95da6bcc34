"""Train a small IC-NPDE alike with each fast path and without, and print the validation errors."""

import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import cyclopts
import pandas as pd
import torch

from pdecast.experiments.speed.icnpde import CONTEXT
from pdecast.forecasters.icnpde.settings import IcnpdeSettings
from pdecast.forecasters.methods import METHODS
from pdecast.training.runs import TrainingRun, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import split
from pdecast.trajectories.store import open_store

OURS = METHODS["icnpde"].validate(IcnpdeSettings.presets["small"] | {"pushforward": 0})
VARIANTS = {
    "uncompiled": replace(OURS, compile=False),
    "ours": OURS,
    "mixed": replace(OURS, precision="mixed"),
}


def main(*stores: Path, steps: int = 400, seeds: int = 2) -> None:
    """Compare the paths on a CPU.

    Parameters
    ----------
    stores
        Data sets, such as results/laptop/data/euler.zarr. Each is trained on alone.
    steps
        Optimiser steps, each on 4 samples.
    seeds
        How many runs of each path to make.
    """
    training = TrainingSettings(
        steps=steps, batch_size=4, accumulate=1, learning_rate=5e-3, validate_every=steps
    )
    rows = []
    for store, seed, (variant, model) in product(stores, range(seeds), VARIANTS.items()):
        run = TrainingRun(
            method=METHODS["icnpde"], model=model, training=training, context=CONTEXT, seed=seed,
            datasets=[split(open_store(store), "auto", CONTEXT)],
        )  # fmt: skip
        with tempfile.TemporaryDirectory() as folder:
            summary = train_run(Path(folder), run, torch.device("cpu"))
        rows.append((store.stem, seed, variant, summary["best_error"], summary["seconds"]))
    table = pd.DataFrame(rows, columns=["dataset", "seed", "variant", "error", "seconds"])
    print(table.to_string(index=False, float_format="{:.5g}".format))


if __name__ == "__main__":
    cyclopts.run(main)
