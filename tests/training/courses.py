"""Short training runs. As a program, it trains one in the folder that it is given."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from builders import tiny_settings, travelling_waves
from pdecast.forecasters.methods import METHODS
from pdecast.training.runs import Course, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import split

SHORT = TrainingSettings(
    steps=6, batch_size=2, accumulate=2, learning_rate=1e-2, validate_every=2, validation_windows=4
)
CPU = torch.device("cpu")


def course(settings=SHORT, datasets=None, **changes):
    datasets = datasets or [travelling_waves(), travelling_waves(cells=12, name="coarse")]
    usual = {"method": METHODS["icnpde"], "model": tiny_settings(), "context": 4, "seed": 0}
    splits = [split(each, "published", 4) for each in datasets]
    return Course(**usual | changes, datasets=splits, training=settings)


def long_course():
    """Several epochs, with drop path."""
    return course(replace(SHORT, steps=60, batch_size=8, validate_every=7, snapshots=(0.5,)))


def divisible_course():
    """No drop path. A step leaves one data set's layers unused, and ranks get unequal shares."""
    model = tiny_settings()
    model = replace(model, hypernetwork=replace(model.hypernetwork, drop_path=0))
    datasets = [travelling_waves(cells=n, name=f"waves{n}") for n in (8, 12, 16)]
    settings = replace(SHORT, steps=8, batch_size=5, validation_windows=7, learning_rate=1e-3)
    return course(settings, datasets, model=model)


def weights_of(run):
    return load_file(run / "weights.safetensors")


def same_weights(one, other):
    first, second = weights_of(one), weights_of(other)
    return all(torch.equal(first[name], second[name]) for name in first)


def announce(progress):
    if os.environ.get("RANK", "0") == "0":
        print(progress.step, flush=True)


if __name__ == "__main__":
    name, folder, seconds = sys.argv[1:]
    train_run(
        Path(folder), globals()[name](), CPU, checkpoint_seconds=float(seconds), on_step=announce
    )
