"""Short training runs. As a program, it trains one in the folder that it is given."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from builders import tiny_settings, travelling_waves
from pdecast.forecasters.avit.settings import AvitSettings
from pdecast.forecasters.diffusion.settings import DiffusionSettings
from pdecast.forecasters.fno.settings import FnoSettings
from pdecast.forecasters.icnpde_fit.settings import IcnpdeFitSettings
from pdecast.forecasters.methods import METHODS
from pdecast.forecasters.unet.settings import UnetSettings
from pdecast.training.runs import TrainingRun, train_run
from pdecast.training.settings import TrainingSettings
from pdecast.trajectories.splits import split

SHORT = TrainingSettings(
    steps=6, batch_size=2, accumulate=2, learning_rate=1e-2, validate_every=2, validation_windows=4
)
CPU = torch.device("cpu")
# Each trainable method, with its drop path or noise.
TINY = {
    "icnpde": tiny_settings(),
    "icnpde_fit": IcnpdeFitSettings(width=4, unroll=2, tries_terms=False),
    "avit": AvitSettings(
        width=8, blocks=2, heads=2, patch_kernels=(2, 2), drop_path=0.5, layer_scale=1.0
    ),
    "unet": UnetSettings(width=2, levels=1),
    "fno": FnoSettings(width=4, blocks=1, modes=4),
    "diffusion": DiffusionSettings(width=4, levels=2, noise_steps=11),
}


def short_run(settings=SHORT, datasets=None, **changes):
    datasets = datasets or [travelling_waves(), travelling_waves(cells=12, name="coarse")]
    usual = {"method": METHODS["icnpde"], "model": tiny_settings(), "context": 4, "seed": 0}
    splits = [split(each, "published", 4) for each in datasets]
    return TrainingRun(**usual | changes, datasets=splits, training=settings)


def long_run():
    """Several epochs, with drop path."""
    return short_run(replace(SHORT, steps=60, batch_size=8, validate_every=7, snapshots=(0.5,)))


def divisible_run():
    """With drop path. A step leaves one data set's layers unused, and ranks get unequal shares."""
    datasets = [travelling_waves(cells=n, name=f"waves{n}") for n in (8, 12, 16, 20)]
    settings = replace(
        SHORT, steps=8, batch_size=5, accumulate=3, validation_windows=7, learning_rate=1e-3
    )
    return short_run(settings, datasets)


def batch_norm_run():
    return replace(divisible_run(), method=METHODS["unet"], model=TINY["unet"])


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
