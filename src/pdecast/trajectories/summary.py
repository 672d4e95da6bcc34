"""How large a data set is, what it holds, and how far its splits overlap."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pdecast.trajectories.contract import grid_of
from pdecast.trajectories.grid import Axis, Grid
from pdecast.trajectories.splits import SplitRule, settled, split


@dataclass(frozen=True)
class Extent:
    trajectories: int
    frames: int
    fields: int
    shape: tuple[int, ...]
    periodic: tuple[bool, ...]

    @classmethod
    def of(cls, dataset: xr.Dataset) -> "Extent":
        grid, sizes = grid_of(dataset), dataset.sizes
        return cls(sizes["trajectory"], sizes["time"], len(grid.fields), grid.shape, grid.periodic)

    def grid(self, dataset: str) -> Grid:
        """One like the data set's, in units of cells and frames."""
        axes = tuple(
            Axis(name, np.arange(cells, dtype=float), "periodic" if wraps else "wall")
            for name, cells, wraps in zip("xyz", self.shape, self.periodic, strict=False)
        )
        return Grid(axes, 1.0, tuple(f"u{n}" for n in range(self.fields)), dataset)

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


def summarise_dataset(dataset: xr.Dataset, rule: SplitRule, context: int) -> dict[str, Any]:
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
