"""What a data set holds, and how far its splits overlap."""

from typing import Any

import numpy as np
import xarray as xr

from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.splits import SplitRule, settled, split


def census(dataset: xr.Dataset, rule: SplitRule, context: int) -> dict[str, Any]:
    parts, grid = split(dataset, rule, context), grid_of(dataset)

    def test_also_in_training(label: str) -> int:
        return int(np.isin(parts["test"][label], parts["train"][label]).sum())

    return {
        "fields": grid.fields,
        "grid": grid.shape,
        "boundaries": [axis.boundary for axis in grid.axes],
        "interval": grid.interval,
        "frames": dataset.sizes["time"],
        "trajectories": dataset.sizes["trajectory"],
        "distinct_trajectories": len(np.unique(dataset["content_id"])),
        "distinct_starts": len(np.unique(dataset["start_id"])),
        "split": settled(rule, dataset),
        "split_trajectories": [part.sizes["trajectory"] for part in parts.values()],
        "split_frames": [part.sizes["time"] for part in parts.values()],
        "test_repeats_in_training": test_also_in_training("content_id"),
        "test_starts_in_training": test_also_in_training("start_id"),
    }
