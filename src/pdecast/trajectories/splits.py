"""Training, validation and test splits: 80/10/10, by whole trajectories."""

from typing import Literal

import numpy as np
import xarray as xr

from pdecast.errors import PdecastError

Split = Literal["train", "validation", "test"]

MIN_STARTS = 3


def select_split(dataset: xr.Dataset, split: Split) -> xr.Dataset:
    """Trajectories from one start stay together, since they resemble each other at first."""
    starts = np.unique(dataset["start"])
    if len(starts) < MIN_STARTS:
        raise PdecastError(f"{len(starts)} distinct starts cannot fill three splits")
    tenth = max(1, round(len(starts) / 10))
    chosen = {
        "train": starts[: -2 * tenth],
        "validation": starts[-2 * tenth : -tenth],
        "test": starts[-tenth:],
    }[split]
    numbered = dataset.assign_coords(trajectory=np.arange(dataset.sizes["trajectory"]))
    return numbered.isel(trajectory=np.flatnonzero(np.isin(dataset["start"], chosen)))
